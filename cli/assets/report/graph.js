// The control-flow graph of one function, with what a step changed in it.

const ZOOM_STEP = 1.3;
const MIN_ZOOM = 0.001;
const SHORT_CONDITIONS = { true: "T", false: "F" };

function svg(tag, attributes, ...children) {
  const element = document.createElementNS(byId("edges").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, ...children);
}

class GraphPane {
  /** `point(block)` shows a block's lines. */
  constructor(point) {
    Object.assign(this, { point, element: byId("graph"), canvas: byId("canvas"), zoom: 1, blocks: [] });
    byId("function").onchange = () => {
      this.chosen = this.functions[byId("function").selectedIndex].key;
      this.draw(this.functions[byId("function").selectedIndex]);
    };
    byId("zoom-in").onclick = () => this.zoomBy(ZOOM_STEP);
    byId("zoom-out").onclick = () => this.zoomBy(1 / ZOOM_STEP);
    byId("zoom-fit").onclick = () => this.fit();
    this.canvas.addEventListener("keydown", (event) => {
      const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (by === undefined) return;
      event.preventDefault();
      this.move(by, () => true);
    });
    this.canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      this.zoomBy(Math.exp(-event.deltaY / 300));
    });
    this.canvas.addEventListener("pointermove", ({ buttons, pointerType, movementX, movementY, target }) => {
      if (buttons === 1 && pointerType === "mouse" && target !== this.canvas) this.canvas.scrollBy(-movementX, -movementY);
    });
  }

  /** `lines` are those of the old and of the new listing. */
  show(history, functions, lines) {
    if (history !== this.history) Object.assign(this, { shown: undefined, chosen: undefined, selected: undefined });
    Object.assign(this, { history, functions, lines });
    const label = ({ name, id, blocks, changed, tone }) => {
      const size = counted(blocks.filter((block) => block.tone !== "removed").length, "block");
      const about = { "": size, changed: `${size}, ${number(changed)} marked`, added: `new, ${size}`, removed: "removed" }[tone];
      return `${name?.split("(")[0] || id} · ${about}`;
    };
    fill(byId("function"), functions.map((it) => el("option", {}, label(it))));
    const find = (key) => functions.find((it) => it.key === key);
    const last = find(this.shown?.key);
    // Until the reader chooses a function, the graph follows the changes.
    const next = find(this.chosen) ?? (last?.tone ? last : functions.find(({ tone }) => tone)) ?? last ?? functions[0];
    byId("function").selectedIndex = functions.indexOf(next);
    this.draw(next);
  }

  isInSight({ x, y }) {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.canvas;
    const [left, top] = [x * this.zoom - scrollLeft, y * this.zoom - scrollTop];
    return left >= 0 && top >= 0 && left + CELL.width * this.zoom <= clientWidth && top + CELL.height * this.zoom <= clientHeight;
  }

  draw(shown) {
    const byKey = new Map(shown.blocks.map((block) => [block.key, block]));
    const staying = shown.key === this.shown?.key ? this.blocks.filter((block) => byKey.has(block.key) && this.isInSight(block)) : [];
    const anchor = staying.find(({ key }) => key === this.selected) ?? staying[0];
    const { scrollLeft, scrollTop } = this.canvas;
    this.size = layOutGraph(shown.blocks, this.history.cellsOf(shown.key));
    Object.assign(this, { shown, blocks: shown.blocks.toSorted((a, b) => a.row - b.row || a.column - b.column) });
    fill(byId("blocks"), this.blocks.map((block) => (block.element = this.drawBlock(block))));
    fill(byId("paths"), this.blocks.flatMap((block) => this.drawEdges(block, byKey)));
    this.resize();
    const first = byKey.get(this.selected) ?? this.blocks.find(({ tone }) => tone) ?? this.blocks[0];
    if (anchor) {
      const moved = byKey.get(anchor.key);
      this.canvas.scrollTo(scrollLeft + (moved.x - anchor.x) * this.zoom, scrollTop + (moved.y - anchor.y) * this.zoom);
    } else {
      this.canvas.scrollTo(0, 0);
      this.reveal(first);
    }
    this.select(byKey.get(this.selected));
    this.point(first);
  }

  drawBlock(block) {
    const { lines: [start, end], x, y, tone, added, removed, continueTarget } = block;
    const lines = this.lines[tone === "removed" ? 0 : 1];
    const terminator = lines[end - 1].match(/\bOp(\w+)/)?.[1].replace("Conditional", " if") ?? "";
    const counts = [added > 0 && el("span.good", {}, `+${added}`), removed > 0 && el("span.bad", {}, `−${removed}`)];
    const onclick = () => this.choose(block);
    const style = `left: ${x}px; top: ${y}px; width: ${CELL.width}px; height: ${CELL.height}px`;
    return el(
      `div.block.${tone}`,
      { style, onclick },
      el("p", {}, el("b.grow", {}, lines[start].trim().split(" ")[0]), { added: "new", removed: "removed" }[tone] ?? counts),
      el("p.dim", {}, el("span.grow.clip", {}, continueTarget === undefined ? terminator : "Loop"), counted(end - start, "line")),
    );
  }

  drawEdges(block, byKey) {
    return [...Map.groupBy(block.edges, ({ target }) => target).values()].map((same) => {
      const { points, target, tone, isBack } = same[0];
      const words = same.map(({ condition }) => SHORT_CONDITIONS[condition] ?? condition).join(", ");
      // The cases of a switch all leave at one point, so they are told apart where they arrive.
      const [x, y] = Object.hasOwn(SHORT_CONDITIONS, same[0].condition) ? [points[0][0], points[0][1] + 10] : [points.at(-1)[0], points.at(-1)[1] - 3];
      const edge = svg(
        "g",
        { class: `edge ${tone} ${isBack ? "back" : ""}`, "data-from": block.id, "data-to": byKey.get(target).id },
        svg("path", { d: `M${points.join("L")}` }),
        words && svg("text", { x: x + 6, y }, words.length > 14 ? `${words.slice(0, 13)}…` : words),
      );
      return Object.assign(edge, { ends: [block.key, target] });
    });
  }

  select(block) {
    this.selected = block?.key;
    for (const other of this.blocks) other.element.ariaCurrent = other === block;
    for (const edge of byId("paths").children) edge.classList.toggle("chosen", edge.ends.includes(this.selected));
  }

  choose(block) {
    this.select(block);
    this.reveal(block);
    this.point(block);
  }

  reveal(block) {
    if (this.isInSight(block)) return;
    block.element.scrollIntoView({ block: "center", inline: "nearest" });
  }

  centre(x, y) {
    this.canvas.scrollTo(x * this.zoom - this.canvas.clientWidth / 2, y * this.zoom - this.canvas.clientHeight / 2);
  }

  /** Goes to the next block that passes a test: from the chosen one, or else from what is in sight. */
  move(by, test) {
    const blocks = by > 0 ? this.blocks : this.blocks.toReversed();
    const at = blocks.findIndex((block) => block.key === this.selected && this.isInSight(block));
    const { scrollTop, clientHeight } = this.canvas;
    const isAhead = ({ y }) => (by > 0 ? y * this.zoom >= scrollTop : y * this.zoom < scrollTop + clientHeight);
    const next = (at < 0 ? blocks.filter(isAhead) : blocks.slice(at + 1)).find(test);
    if (next) this.choose(next);
  }

  resize() {
    const { width, height } = this.size;
    Object.assign(byId("extent").style, { width: `${width * this.zoom}px`, height: `${height * this.zoom}px` });
    Object.assign(byId("sheet").style, { width: `${width}px`, height: `${height}px`, scale: this.zoom });
    byId("sheet").style.setProperty("--zoom", this.zoom);
    byId("sheet").classList.toggle("far", this.zoom < 0.45);
  }

  zoomBy(factor) {
    if (this.element.hidden) return;
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.canvas;
    const chosen = this.blocks.find((block) => block.key === this.selected && this.isInSight(block));
    const middle = chosen ? [chosen.x + CELL.width / 2, chosen.y] : [scrollLeft + clientWidth / 2, scrollTop + clientHeight / 2].map((at) => at / this.zoom);
    this.zoom = Math.min(Math.max(this.zoom * factor, MIN_ZOOM), 2);
    this.resize();
    this.centre(...middle);
  }

  fit() {
    if (this.element.hidden) return;
    const whole = Math.min(this.canvas.clientWidth / this.size.width, this.canvas.clientHeight / this.size.height, 1);
    this.zoomBy((this.zoom === 1 ? whole : 1) / this.zoom);
    if (Math.abs(this.zoom - 1) < 1e-6) this.zoom = 1;
  }
}

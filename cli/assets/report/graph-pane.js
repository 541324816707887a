// The pane that draws the control-flow graph of one function, marked with what a step changed in it.
//
// Blocks are HTML elements, and edges are SVG paths under them. Both are on `#sheet`, which is scaled
// for the zoom. `#extent` has the scaled size, which gives `#canvas` its scroll bars.

import { byId, counted, el, fill, formatNumber } from "../shell/dom.js";
import { groupsIn, syntaxOf } from "../shell/highlight.js";
import { labelOf } from "./graph-history.js";
import { BLOCK_HEIGHT, BLOCK_WIDTH, layOutGraph } from "./graph-layout.js";
import { assignKeys } from "./model.js";
/** @import { ComparedFunction, GraphHistory } from "./graph-history.js" */
/** @import { PlacedBlock } from "./graph-layout.js" */

const ZOOM_STEP = 1.3;
const MIN_ZOOM = 0.001;
const MAX_ZOOM = 2;
/** Below this zoom the text of a block cannot be read, so only its colour is drawn. */
const MIN_READABLE_ZOOM = 0.45;
const MAX_EDGE_LABEL = 14;
/** No character of an edge's label is wider than about this, in pixels. */
const LABEL_CHARACTER_WIDTH = 6;
const SHORT_CONDITIONS = { true: "T", false: "F" };

/** Creates an SVG element. The namespace is taken from the markup, so that the page holds no URL. */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS(byId("edges").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  fill(element, ...children);
  return element;
}

/** glslang puts a function's signature after its name. */
const shortName = ({ name, id }) => name?.split("(")[0] || id;

/** A function's line in the menu, such as "main · 9 blocks, 2 marked". */
function functionLabel(item) {
  const { blocks, markedBlocks, tone } = item;
  const size = counted(blocks.filter((block) => block.tone !== "removed").length, "block");
  const details = {
    "": size,
    changed: `${size}, ${formatNumber(markedBlocks)} marked`,
    added: `new, ${size}`,
    removed: "removed",
  };
  return `${shortName(item)} · ${details[tone]}`;
}

/** The last opcode in the `lines` of a block. NIR's `} else {` is no part of the block before it. */
function terminatorOf(lines, language) {
  const syntax = syntaxOf(language);
  const opcodeOf = (line) => (syntax ? groupsIn(line, syntax.opcode)[0]?.text : line.match(/\bOp\w+/)?.[0]);
  const last = lines.findLast((line) => !/^\s*(?:\}|block )/.test(line) && opcodeOf(line));
  return last ? opcodeOf(last).replace(/^Op(?=[A-Z])/, "").replace("Conditional", " if") : "";
}

/** `lines` are those of the dump that has the block. */
function drawBlock(block, lines, language, onclick) {
  const { x, y, tone, added, removed } = block;
  const [start, end] = block.lines;
  const terminator = terminatorOf(lines.slice(start, end), language);
  const label = labelOf(lines[start], language);
  const kind = block.continueTarget === undefined ? terminator : "Loop";
  const counts = [added > 0 && el("span.good", {}, `+${added}`), removed > 0 && el("span.bad", {}, `−${removed}`)];
  const style = `left: ${x}px; top: ${y}px; width: ${BLOCK_WIDTH}px; height: ${BLOCK_HEIGHT}px`;
  return el(
    `div.block.${tone}`,
    { style, onclick },
    el("p", {}, el("b.grow.clip", { title: label }, label), { added: "new", removed: "removed" }[tone] ?? counts),
    el("p.dim", {}, el("span.grow.clip", {}, kind), counted(end - start, "line")),
  );
}

/**
 * Draws all `edges` from one block to another as one arrow, labelled with all their conditions.
 * `labelWidths` has, for each block, the room above it that the labels of earlier arrows have taken.
 */
function drawArrow(from, to, edges, labelWidths) {
  const { points, tone, isBack, condition } = edges[0];
  let label = edges.map((edge) => SHORT_CONDITIONS[edge.condition] ?? edge.condition).join(", ");
  if (label.length > MAX_EDGE_LABEL) label = `${label.slice(0, MAX_EDGE_LABEL - 1)}…`;
  // The cases of a switch may all leave at one point, so their labels go where they arrive.
  const isAtStart = Object.hasOwn(SHORT_CONDITIONS, condition);
  let [x, y] = isAtStart ? points[0] : points.at(-1);
  if (!isAtStart && label !== "") {
    const taken = labelWidths.get(to) ?? 0;
    labelWidths.set(to, taken + (label.length + 1) * LABEL_CHARACTER_WIDTH);
    x += taken;
  }
  return svg(
    "g",
    { class: `edge ${tone} ${isBack ? "back" : ""}`, "data-from": from.id, "data-to": to.id },
    svg("path", { d: `M${points.join("L")}` }),
    label !== "" && svg("text", { x: x + 4, y: isAtStart ? y + 10 : y - 3 }, label),
  );
}

export class GraphPane {
  element = byId("graph");
  canvas = byId("canvas");
  /** @type {GraphHistory | undefined} */
  #history;
  /** @type {ComparedFunction[]} */
  #functions = [];
  /** The name in links of each of `#functions`. */
  #names = [];
  /** @type {{ before: string[], after: string[], language: string }} */
  #listings;
  /** The keys of the function that is drawn, of the one that the reader picked in the menu, and of the selected block. */
  #drawnKey;
  #pickedKey;
  #selectedKey;
  /**
   * The blocks that are drawn, row by row.
   * @type {PlacedBlock[]}
   */
  #blocks = [];
  /** @type {Map<PlacedBlock, HTMLElement>} */
  #blockElements = new Map();
  /** @type {{ element: Element, from: PlacedBlock, to: PlacedBlock }[]} */
  #arrows = [];
  /** @type {{ width: number, height: number }} */
  #size;
  #zoom = 1;
  /** Called when the reader has gone to another function. */
  onFunctionChange = () => {};

  /** @param {(block: PlacedBlock) => void} showLines Scrolls the listing to a block. */
  constructor(showLines) {
    this.showLines = showLines;
    byId("function").onchange = () => {
      const picked = this.#functions[byId("function").selectedIndex];
      this.#pickedKey = picked.key;
      this.#switchTo(picked);
      this.showLines(this.#mainBlock());
    };
    byId("zoom-in").onclick = () => this.zoomIn();
    byId("zoom-out").onclick = () => this.zoomOut();
    byId("zoom-fit").onclick = () => this.toggleFit();
    this.canvas.addEventListener("keydown", (event) => {
      const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (by === undefined) return;
      event.preventDefault();
      this.#move(by, () => true);
    });
    this.canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      this.#zoomBy(Math.exp(-event.deltaY / 300));
    });
    this.canvas.addEventListener("pointermove", ({ buttons, pointerType, movementX, movementY, target }) => {
      // The target is the canvas itself only on its scroll bars.
      const isDrag = buttons === 1 && pointerType === "mouse" && target !== this.canvas;
      if (isDrag) this.canvas.scrollBy(-movementX, -movementY);
    });
  }

  /**
   * @param {GraphHistory} history
   * @param {ComparedFunction[]} functions
   * @param {{ before: string[], after: string[], language: string }} listings The lines of the two dumps that were compared.
   * @param {string} [functionName] As `functionName` gives it.
   */
  show(history, functions, listings, functionName) {
    // Keys mean nothing outside their history.
    if (history !== this.#history) this.#drawnKey = this.#pickedKey = this.#selectedKey = undefined;
    this.#history = history;
    this.#functions = functions;
    this.#listings = listings;
    const named = functions.map((item) => ({ name: shortName(item) }));
    assignKeys(named, ({ name }) => name);
    this.#names = named.map(({ key }) => key);
    const linked = functions[this.#names.indexOf(functionName)];
    if (linked && linked !== this.#functionToShow()) this.#pickedKey = linked.key;
    fill(
      byId("function"),
      functions.map((item) => el("option", {}, functionLabel(item))),
    );
    this.#draw(this.#functionToShow());
    this.showLines(this.#mainBlock());
  }

  get #drawnIndex() {
    return this.#functions.findIndex(({ key }) => key === this.#drawnKey);
  }

  /** The name in links of the function that is drawn, such as `main`. */
  get functionName() {
    return this.#names[this.#drawnIndex];
  }

  /** Whether a page that has just been opened would draw the same function. */
  get isAtFirstChoice() {
    return this.#drawnIndex === Math.max(this.#functions.findIndex(({ tone }) => tone), 0);
  }

  /** Draws a function that the reader has gone to. A pick in the menu gives way to it. */
  #switchTo(item) {
    if (this.#pickedKey !== undefined) this.#pickedKey = item.key;
    this.#draw(item);
    this.onFunctionChange();
  }

  /** The selected block, or else the first that changed, or else the first. */
  #mainBlock() {
    const blocks = this.#blocks;
    return blocks.find(({ key }) => key === this.#selectedKey) ?? blocks.find(({ tone }) => tone) ?? blocks[0];
  }

  /** Until the reader picks a function, the pane goes to one that changed, and otherwise stays. */
  #functionToShow() {
    const functions = this.#functions;
    const picked = functions.find(({ key }) => key === this.#pickedKey);
    if (picked) return picked;
    const drawn = functions.find(({ key }) => key === this.#drawnKey);
    if (drawn?.tone) return drawn;
    return functions.find(({ tone }) => tone) ?? drawn ?? functions[0];
  }

  /** Draws `shown`. If it is another version of the drawn function, a block in sight keeps its place in the view. */
  #draw(shown) {
    const anchor = this.#anchorFor(shown);
    const { scrollLeft, scrollTop } = this.canvas;
    const { blocks, width, height } = layOutGraph(shown.blocks, this.#history.cellsOf(shown.key));
    const byKey = new Map(blocks.map((block) => [block.key, block]));
    this.#drawnKey = shown.key;
    byId("function").selectedIndex = this.#drawnIndex;
    this.#blocks = blocks.toSorted((a, b) => a.row - b.row || a.column - b.column);
    this.#size = { width, height };
    this.#createElements(byKey);
    this.#applyZoom();

    if (anchor) {
      const moved = byKey.get(anchor.key);
      this.canvas.scrollTo(
        scrollLeft + (moved.x - anchor.x) * this.#zoom,
        scrollTop + (moved.y - anchor.y) * this.#zoom,
      );
    } else {
      this.canvas.scrollTo(0, 0);
      this.#reveal(this.#mainBlock());
    }
    this.#markSelected(byKey.get(this.#selectedKey));
  }

  /** A block in sight that the function `next` has too: the selected one if possible. */
  #anchorFor(next) {
    if (next.key !== this.#drawnKey) return undefined;
    const nextKeys = new Set(next.blocks.map(({ key }) => key));
    const staying = this.#blocks.filter((block) => nextKeys.has(block.key) && this.#isInSight(block));
    return staying.find(({ key }) => key === this.#selectedKey) ?? staying[0];
  }

  #createElements(byKey) {
    this.#blockElements = new Map();
    this.#arrows = [];
    const labelWidths = new Map();
    for (const from of this.#blocks) {
      const lines = from.tone === "removed" ? this.#listings.before : this.#listings.after;
      this.#blockElements.set(
        from,
        drawBlock(from, lines, this.#listings.language, () => this.#choose(from)),
      );
      for (const [target, edges] of Map.groupBy(from.edges, (edge) => edge.target)) {
        const to = byKey.get(target);
        this.#arrows.push({ element: drawArrow(from, to, edges, labelWidths), from, to });
      }
    }
    fill(byId("blocks"), [...this.#blockElements.values()]);
    fill(
      byId("paths"),
      this.#arrows.map(({ element }) => element),
    );
  }

  #isInSight({ x, y }) {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.canvas;
    const left = x * this.#zoom - scrollLeft;
    const top = y * this.#zoom - scrollTop;
    const right = left + BLOCK_WIDTH * this.#zoom;
    const bottom = top + BLOCK_HEIGHT * this.#zoom;
    return left >= 0 && top >= 0 && right <= clientWidth && bottom <= clientHeight;
  }

  #selectedInSight() {
    return this.#blocks.find((block) => block.key === this.#selectedKey && this.#isInSight(block));
  }

  #markSelected(selected) {
    this.#selectedKey = selected?.key;
    for (const [block, element] of this.#blockElements) element.ariaCurrent = String(block === selected);
    for (const { element, from, to } of this.#arrows)
      element.classList.toggle("chosen", from === selected || to === selected);
  }

  #choose(block) {
    this.#markSelected(block);
    this.#reveal(block);
    this.showLines(block);
  }

  #reveal(block) {
    if (!this.#isInSight(block)) this.#blockElements.get(block).scrollIntoView({ block: "center", inline: "nearest" });
  }

  /**
   * Selects the block that holds a line, in whichever function it is, and leaves the listing where it is.
   * @param {number} line
   * @param {boolean} isRemoved The line is one of the old dump.
   */
  selectBlockAt(line, isRemoved) {
    const holdsLine = (block) => {
      const [start, end] = (isRemoved ? block.oldLines : block.newLines) ?? [];
      return start <= line && line < end;
    };
    const owner = this.#functions.find(({ blocks }) => blocks.some(holdsLine));
    if (owner && owner.key !== this.#drawnKey) this.#switchTo(owner);
    const block = this.#blocks.find(holdsLine);
    this.#markSelected(block);
    if (block) this.#reveal(block);
  }

  /** @param {number} by 1 selects the next block that the step changed, in any function, and -1 the previous one. */
  moveToChange(by) {
    const isChanged = ({ tone }) => tone !== "";
    if (this.#move(by, isChanged)) return;
    const [functions, index] = [this.#functions, this.#drawnIndex];
    const ahead = by > 0 ? functions.slice(index + 1) : functions.slice(0, index).reverse();
    const next = ahead.find(({ blocks }) => blocks.some(isChanged));
    if (!next) return;
    this.#switchTo(next);
    this.#choose(this.#blocks.filter(isChanged).at(by > 0 ? 0 : -1));
  }

  /**
   * Selects the next block that `isWanted`: after the selected one if that is in sight, or else from the
   * view on. Returns whether there was one.
   */
  #move(by, isWanted) {
    const blocks = by > 0 ? this.#blocks : this.#blocks.toReversed();
    const selected = this.#selectedInSight();
    const { scrollTop, clientHeight } = this.canvas;
    const isAhead = ({ y }) => (by > 0 ? y * this.#zoom >= scrollTop : y * this.#zoom < scrollTop + clientHeight);
    const candidates = selected ? blocks.slice(blocks.indexOf(selected) + 1) : blocks.filter(isAhead);
    const next = candidates.find(isWanted);
    if (next) this.#choose(next);
    return next !== undefined;
  }

  #applyZoom() {
    const { width, height } = this.#size;
    const zoom = this.#zoom;
    const sheet = byId("sheet");
    Object.assign(byId("extent").style, { width: `${width * zoom}px`, height: `${height * zoom}px` });
    Object.assign(sheet.style, { width: `${width}px`, height: `${height}px`, scale: zoom });
    sheet.style.setProperty("--zoom", String(zoom));
    sheet.classList.toggle("far", zoom < MIN_READABLE_ZOOM);
  }

  /** Zooms, and centres the selected block if that is in sight, or else keeps the middle of the view. */
  #zoomBy(factor) {
    if (!this.element.checkVisibility()) return;
    const { canvas } = this;
    const selected = this.#selectedInSight();
    const x = selected ? selected.x + BLOCK_WIDTH / 2 : (canvas.scrollLeft + canvas.clientWidth / 2) / this.#zoom;
    const y = selected ? selected.y : (canvas.scrollTop + canvas.clientHeight / 2) / this.#zoom;
    this.#zoom = Math.min(Math.max(this.#zoom * factor, MIN_ZOOM), MAX_ZOOM);
    this.#applyZoom();
    canvas.scrollTo(x * this.#zoom - canvas.clientWidth / 2, y * this.#zoom - canvas.clientHeight / 2);
  }

  zoomIn() {
    this.#zoomBy(ZOOM_STEP);
  }

  zoomOut() {
    this.#zoomBy(1 / ZOOM_STEP);
  }

  /** From the true size, zooms out until the whole graph is in sight. From any other zoom, goes to the true size. */
  toggleFit() {
    if (!this.element.checkVisibility()) return;
    const fitting = Math.min(
      this.canvas.clientWidth / this.#size.width,
      this.canvas.clientHeight / this.#size.height,
      1,
    );
    const wanted = this.#zoom === 1 ? fitting : 1;
    this.#zoomBy(wanted / this.#zoom);
    // Rounding must not keep the next call from seeing the true size.
    if (Math.abs(this.#zoom - 1) < 1e-6) this.#zoom = 1;
  }
}

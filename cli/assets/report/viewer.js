// A scene in two panes: a diff, the input beside the IR, or a graph beside its listing.

/** How many rows are above a change that was gone to. */
const ABOVE_CHANGE = CONTEXT_LINES + 1;
/** The room that a source line gets after the code. */
const REMARK_WIDTH = 80;

function stateTitle(step, remark) {
  const words = [step.side.name && `${step.side.name}, `, step.kind === "pass" && "after "];
  return el("span", {}, ...words, el("b", {}, step.title), remark && el("span.dim", {}, `, ${remark}`));
}

class Viewer {
  /** `link(step)` gives the URL of what a step did. */
  constructor(link) {
    this.panes = [new CodePane(), new CodePane()];
    this.graph = new GraphPane((block) => this.showBlock(block));
    this.ids = new IdMarks(this.panes, () => this.sharesIds);
    const shownPanes = () => this.panes.filter(({ element }) => !element.hidden);
    this.finder = new Finder(shownPanes, (query) => this.sight(query, link));
    byId("panes").append(...this.panes.map((pane) => pane.element));
    byId("step-title").after(this.finder.element);
    for (const [from, to] of [this.panes, this.panes.toReversed()]) {
      from.list.element.addEventListener("scroll", () => this.follow(from.list, to.list));
      from.list.element.addEventListener("pointerover", ({ target }) => {
        const line = from.list.items[from.list.indexOf(target)]?.line;
        if (line !== undefined && from.step) showSourceLine(from.step, line);
      });
    }
  }

  /** The answer is the same at every step of a shader, so it is sought once. */
  sight(query, link) {
    if (this.sighted?.shader === this.shader && this.sighted.text === query?.text) return;
    this.sighted = { shader: this.shader, text: query?.text };
    showSightings(this.shader.sides, query, link);
  }

  /** The echo of a followed scroll is ignored, or it would stop a smooth one. */
  follow(from, to) {
    const place = ({ element }) => `${element.scrollLeft} ${element.scrollTop}`;
    if (this.layout !== "diff" || from.followedTo === place(from)) return;
    from.followedTo = undefined;
    to.element.scrollTo(from.element.scrollLeft, from.element.scrollTop);
    to.followedTo = place(to);
    to.render();
  }

  /** The step whose dump the graph would show. The input will do before there is an IR. */
  static graphed({ before, after, side, isAcross }) {
    const step = after ?? (isAcross ? before : side.steps.find(isInput));
    return step && side.texts.anatomies[step.text]?.functions.length > 0 ? step : undefined;
  }

  show(shader, scene, view) {
    const keepsPlace = this.scene?.side === scene?.side && this.layout === "input";
    Object.assign(this, { shader, scene, opened: new Set(), sharesIds: false, lastChange: undefined });
    this.ids.clear();
    byId("step-tools").hidden = byId("panes").hidden = !scene;
    if (!scene) {
      this.layout = undefined;
      byId("source-bar").hidden = true;
      this.sight(undefined);
      return this.say(shader.packed !== undefined ? "Nothing was recorded of this shader." : leftOut("Its passes were", shader));
    }
    const hasDiff = scene.change !== undefined || scene.isAcross === true;
    const hasGraph = Viewer.graphed(scene) !== undefined;
    this.layout = view === "graph" && hasGraph ? "graph" : view !== "input" && hasDiff ? "diff" : "input";
    for (const [layout, isThere] of [["diff", hasDiff], ["input", true], ["graph", hasGraph]]) {
      Object.assign(byId(`view-${layout}`), { disabled: !isThere, ariaPressed: layout === this.layout });
    }
    Object.assign(byId("expand"), { disabled: this.layout !== "diff", ariaPressed: options.showsAllLines });
    Object.assign(byId("match-ids"), { ariaPressed: options.matchesIds });
    this.graph.element.hidden = this.layout !== "graph";
    this.panes[0].element.hidden = this.layout === "graph";
    this.panes[1].element.hidden = false;
    const isRenumbered = this.layout === "diff" && options.matchesIds && scene.change && isRenumbering(scene.change, scene.side.texts);
    this.say(scene.note, isRenumbered && "Only ids changed. Switch off Match ids to see the new numbers.");
    if (this.layout === "graph") this.showGraph();
    else if (this.layout === "input") this.showInput(keepsPlace);
    else this.openDiff();
    const hasOrigins = ({ step, element }) => !element.hidden && step?.side.texts.anatomies[step.text]?.origins.length > 0;
    byId("source-bar").hidden = !this.panes.some(hasOrigins);
    showSourceLine();
    this.finder.refresh();
  }

  focus() {
    [this.graph.canvas, ...this.panes.map(({ list }) => list.element)].find((it) => it.checkVisibility())?.focus();
  }

  say(...notes) {
    fill(byId("step-note"), notes.filter(Boolean).map((note) => el("p.note", {}, note)));
  }

  /** `renamed` is the text to show, if that is the step's dump in other ids. */
  contentOf(step, renamed) {
    if (step.omitted) return { note: leftOut("This dump was", this.shader), title: stateTitle(step) };
    const text = step.side.texts.get(renamed ?? step.text);
    const hasOrigins = step.side.texts.anatomies[step.text]?.origins.length > 0;
    return {
      ...(text.lines?.length === 0 ? { note: "This dump is empty.", lines: [] } : text),
      title: stateTitle(step, renamed !== undefined && renamed !== step.text && "ids matched"),
      widest: widestOf(text.lines ?? []) + (hasOrigins ? REMARK_WIDTH : 0),
      remark: hasOrigins ? sourceRemarks(step) : undefined,
    };
  }

  /** Shows a step's dump, with the failure marked in it. Gives the row of the first mark, or -1. */
  fillPane(pane, step, content, rows = (content.lines ?? []).map((_, line) => ({ line }))) {
    const marks = step?.side.marks.filter((mark) => mark.step === step.index) ?? [];
    const marked = marks.map(({ line, column, is_definition: isDefinition }) => {
      const at = rows.findIndex((row) => row.line === line);
      const text = content.lines?.[line] ?? "";
      // A matched id may be wider than the one that the error names, and so start earlier.
      const start = isDefinition ? text.search(/\S/) : column;
      const length = tokenize(text.slice(start, start + MAX_COLOURED), content.language)[0]?.text.length ?? 0;
      const ranges = column === null ? [] : [{ start, end: start + length, as: "mark" }];
      if (at >= 0) rows[at] = { line, tone: `fault.${rows[at].tone ?? ""}`, marks: () => ranges };
      return at;
    });
    pane.step = step;
    pane.show({ ...content, rows });
    return marked[0] ?? -1;
  }

  /** Brings a row into sight under some others, with its first mark. */
  goToRow(panes, row, above) {
    for (const { list } of panes) list.scrollTo(row, above);
    const leader = panes.findLast((pane) => pane.scrollSideways(row, "mark"));
    for (const { list } of panes) list.element.scrollLeft = leader?.list.element.scrollLeft ?? 0;
  }

  openDiff() {
    const fault = this.showDiff();
    this.goToRow(this.panes, fault >= 0 ? fault : this.changes[0] ?? 0, ABOVE_CHANGE);
    this.lastChange = fault >= 0 ? undefined : { row: this.changes[0], top: this.panes[1].list.top };
  }

  /** Gives the row of the failure's mark, or -1. */
  showDiff() {
    const { before, after, change, side: { texts } } = this.scene;
    const { diff = [], renamed } = change ? editsOf(change, texts) : {};
    const absent = (name) => ({ title: name, note: "No dump." });
    const contents = [before ? this.contentOf(before) : absent("A"), after ? this.contentOf(after, renamed) : absent("B")];
    const isLaidOut = change !== undefined && contents.every(({ lines }) => lines);
    const hasMarks = [before, after].some((step) => step?.side.marks.some((mark) => mark.step === step.index));
    const isOpen = (name) => options.showsAllLines || hasMarks || diff.length === 0 || this.opened.has(name);
    const open = (name) => {
      this.opened.add(name);
      this.showDiff();
    };
    const { left, right, changes = [] } = isLaidOut ? sideBySide(...contents, diff, isOpen, open) : {};
    const widest = Math.max(...contents.map(({ widest = 0 }) => widest));
    Object.assign(this, { changes, sharesIds: !change?.matched || options.matchesIds });
    const faults = [left, right].map((rows, at) => this.fillPane(this.panes[at], [before, after][at], { ...contents[at], widest }, rows));
    return faults[1] >= 0 ? faults[1] : faults[0];
  }

  showInput(keepsPlace) {
    const { panes, scene: { side, after, isAcross, before } } = this;
    const [input, shown] = [side.steps.find(isInput), after ?? (isAcross ? before : undefined)];
    const missing = { title: el("b", {}, "input"), note: "The input was not dumped. The flag DUMPS writes it." };
    panes[1].element.hidden = !shown;
    const fault = this.fillPane(panes[0], input, input && hasDump(input) ? this.contentOf(input) : missing);
    // The input stays where it was while the reader steps through the passes.
    if (!keepsPlace) this.goToRow([panes[0]], Math.max(fault, 0), 8);
    if (!shown) return this.fillPane(panes[1], undefined, {});
    const isSame = shown.since !== undefined && !shown.change;
    const title = stateTitle(shown, isSame && `same as ${side.steps[shown.since].title}`);
    this.goToRow([panes[1]], Math.max(this.fillPane(panes[1], shown, { ...this.contentOf(shown), title }), 0), 8);
  }

  showGraph() {
    const { shader, scene } = this;
    const [step, history] = [Viewer.graphed(scene), GraphHistory.of(shader, scene)];
    const earlier = scene.change ? scene.before : undefined;
    const { diff = [], renamed } = earlier ? editsOf(scene.change, scene.side.texts) : {};
    const content = this.contentOf(step, renamed);
    const old = earlier ? this.contentOf(earlier) : content;
    const functions = history.functionsOf(step, scene.before);
    this.fillPane(this.panes[1], step, { ...content, widest: Math.max(old.widest, content.widest) }, inOneColumn(old, content, diff));
    const lines = [old.lines, content.lines];
    this.graph.show(history, comparedFunctions(earlier ? history.functionsOf(earlier) : functions, functions, lines), lines);
  }

  showBlock({ lines: [start], tone }) {
    const pane = this.panes[1];
    const isGone = tone === "removed";
    pane.point(isGone ? undefined : start);
    const row = pane.list.items.findIndex(({ line, old }) => (isGone ? old : line) === start);
    if (row >= 0) pane.list.scrollTo(row, 1);
  }

  toggleLines() {
    options.showsAllLines = !options.showsAllLines;
    byId("expand").ariaPressed = options.showsAllLines;
    if (this.layout !== "diff") return;
    const { list } = this.panes[1];
    const top = Math.ceil(list.top);
    const inSight = list.items.slice(top, top + list.inSight);
    const anchor = [(row) => row.tone, (row) => row.line !== undefined].map((test) => inSight.findIndex(test)).find((at) => at >= 0);
    this.opened.clear();
    this.showDiff();
    // The first change in sight stays where it is, or else the first line does.
    const { line } = inSight[anchor] ?? {};
    const row = list.items.findIndex((it) => (it.line ?? it.hides?.[1] - 1) >= line);
    for (const pane of this.panes) pane.list.scrollTo(Math.max(row, 0), anchor);
  }

  moveToChange(by) {
    if (this.layout === "graph") return this.graph.move(by, ({ tone }) => tone);
    if (this.layout !== "diff") return;
    const { list } = this.panes[1];
    // Near an end the view cannot follow, so the last change counts for as long as nobody scrolls.
    const here = this.lastChange?.top === list.top ? this.lastChange.row : Math.round(list.top) + ABOVE_CHANGE - by / 2;
    const row = by > 0 ? this.changes.find((start) => start > here) : this.changes.findLast((start) => start < here);
    if (row === undefined) return;
    this.goToRow(this.panes, row, ABOVE_CHANGE);
    this.lastChange = { row, top: list.top };
  }
}

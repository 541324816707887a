// What lies behind a line: the definitions and uses of its ids, and its source.

const idsIn = (text, language, id) =>
  text.includes(id) ? tokenize(text.slice(0, MAX_COLOURED), language).filter((token) => token.kind === "id" && token.text === id) : [];

/** Whether a token is what its line defines, as in `%3 = …` or at the label `%3:`. */
const isDefining = (text, { start, text: id }) =>
  /^\s*(?:(?:let|var)\s+)?$/.test(text.slice(0, start)) && /^\s*(?:=(?!=)|:)/.test(text.slice(start + id.length));

class IdMarks {
  /** `sharesIds()` says whether an id means the same in both panes. */
  constructor(panes, sharesIds) {
    Object.assign(this, { panes, sharesIds, trail: [] });
    for (const pane of panes) {
      pane.decorate = (text) => this.rangesIn(pane, text);
      pane.list.element.addEventListener("click", ({ target }) => {
        const [token, row] = [target.closest(".t-id"), pane.list.items[pane.list.indexOf(target)]];
        // A drag that ends on an id selects text, and goes nowhere.
        if (token && getSelection().isCollapsed) this.follow(pane, token.textContent, row.line);
      });
    }
  }

  rangesIn(pane, text) {
    if (this.id === undefined || (pane !== this.pane && !this.sharesIds())) return [];
    return idsIn(text, pane.language, this.id).map((token) => ({
      start: token.start,
      end: token.start + token.text.length,
      as: isDefining(text, token) ? "span.definition" : "span.use",
    }));
  }

  /** `line` is that of the click, which a line of another text lacks. */
  follow(pane, id, line) {
    const [definitions, uses] = [[], []];
    for (const [at, text] of pane.lines.entries()) {
      const tokens = idsIn(text, pane.language, id);
      if (tokens.some((token) => isDefining(text, token))) definitions.push(at);
      if (tokens.some((token) => !isDefining(text, token))) uses.push(at);
    }
    // Where ids begin anew in each function, the nearest definition above is the likely one.
    const definition = definitions.findLast((at) => at <= line) ?? definitions[0];
    if (line !== undefined && line !== definition) this.trail.push({ pane, line });
    Object.assign(this, { pane, id, uses });
    const where = definition === undefined ? "has no definition here" :
      definitions.length === 1 ? `is defined on line ${definition + 1}` :
      `is defined in ${number(definitions.length)} places, the nearest on line ${definition + 1}`;
    fill(
      byId("id-bar"),
      el("span.grow.clip", {}, el("b", {}, id), ` ${where}, and used on ${counted(uses.length, "line")}`),
      uses.length > 0 && el("button", { id: "next-use", title: "Next use (.)", onclick: () => this.nextUse() }, "Next use"),
      el("button", { title: "Back to where you clicked (b)", onclick: () => this.back() }, "Back"),
      el("button", { title: "Drop the marks (Escape)", onclick: () => this.clear() }, "Close"),
    );
    this.goTo(pane, definition ?? line);
  }

  goTo(pane, line) {
    for (const other of this.panes) if (other !== pane) other.point(undefined);
    pane.point(line, ".definition, .use");
  }

  nextUse() {
    if (this.id !== undefined) this.goTo(this.pane, this.uses.find((line) => line > this.pane.found) ?? this.uses[0]);
  }

  back() {
    const { pane, line } = this.trail.pop() ?? {};
    if (pane) this.goTo(pane, line);
  }

  clear() {
    if (this.id === undefined) return;
    Object.assign(this, { id: undefined, trail: [] });
    fill(byId("id-bar"));
    for (const pane of this.panes) pane.point(undefined);
  }
}

const placeOf = ({ file, line }) => `${file.split(/[\\/]/).pop()}:${line}`;

/** The `remark` of a pane that shows a step's dump: each source line, where its code begins. */
const sourceRemarks = ({ side, text }) => (line) => {
  const origin = side.texts.originOf(text, line);
  return origin?.begins ? `${placeOf(origin)}  ${origin.text ?? ""}`.trimEnd() : undefined;
};

/** With no `line`, it says how to use the bar. */
function showSourceLine(step, line) {
  const origin = line === undefined ? undefined : step.side.texts.originOf(step.text, line);
  const idle = line === undefined ? "Point at a line to see its source." : `Line ${line + 1} has no source line.`;
  fill(
    byId("source-bar"),
    !origin ? el("span.dim", {}, idle) : [
      el("b", { title: origin.file }, placeOf(origin)),
      origin.text === null ? el("span.dim.clip", {}, "The module does not hold this line's text.") :
        el("code.clip", {}, highlight(origin.text, "source")),
    ],
  );
}

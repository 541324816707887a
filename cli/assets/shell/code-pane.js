// A titled listing with line numbers.

/** Past this, a line is not drawn, and says so. */
const MAX_DRAWN = 50000;

const widestOf = (lines) => lines.reduce((most, line) => Math.max(most, line.length), 0);

/**
 * A row is one of:
 * - `{ line, tone, marks }`: an index into the lines; optionally a class (`added`, `removed`,
 *   `fault`), and a function that gives ranges for `highlight`;
 * - `{ text, tone }`: a line of another text;
 * - `{ label, hides, open }`: a fold, with the first line that it hides and the one after the last;
 * - `{}`: a gap, facing a line of another pane.
 */
class CodePane {
  constructor() {
    this.title = el("div.pane-title");
    this.note = el("p.note");
    this.list = new VirtualList(el("div.code", { tabindex: 0 }), 20, (row) => this.draw(row));
    this.element = el("section.pane.column", {}, this.title, this.note, this.list.element);
    this.lines = [];
    /** More ranges for a line's text, which a page may set. */
    this.decorate = () => [];
    document.addEventListener("copy", (event) => this.copy(event));
  }

  /** Without `rows`, it shows every line. `remark(line)` may give words to put after a line. */
  show({ title, lines = [], language, note, remark, widest = widestOf(lines), rows = lines.map((_, line) => ({ line })) }) {
    if (lines !== this.lines) this.found = undefined;
    Object.assign(this, { lines, language, remark });
    const size = `${language} · ${counted(lines.length, "line")}`;
    fill(
      this.title,
      el("span.grow.clip", {}, title),
      lines.length > 0 && [
        el("span.size.dim.small", {}, size),
        copyButton("Copy", () => `${lines.join("\n")}\n`),
      ],
    );
    fill(this.note, note).hidden = !note;
    // A fixed width keeps the scroll bar still as rows come and go.
    const gutter = String(lines.length).length + 3;
    this.list.content.style.width = `${Math.min(widest, MAX_DRAWN + 60) + gutter + 2}ch`;
    this.list.content.style.setProperty("--gutter", `${gutter}ch`);
    this.list.show(rows);
  }

  textOf({ line, text }) {
    return text ?? this.lines[line];
  }

  draw(row) {
    const { line, tone = "", marks, label, open } = row;
    if (label) return el("div.line.fold", { role: "button", "data-number": "↕", onclick: open }, label);
    const text = this.textOf(row);
    if (text === undefined) return el("div.line.absent");
    const ranges = [marks?.(), this.decorate(text, line), line !== undefined && this.query?.rangesIn(text)];
    const code = el(
      "span",
      { "data-remark": line === undefined ? undefined : this.remark?.(line) },
      highlight(text.slice(0, MAX_DRAWN), this.language, present(ranges)),
      text.length > MAX_DRAWN && el("span.dim", {}, " … Copy gives the rest of this line"),
    );
    const found = line !== undefined && line === this.found ? "found" : "";
    return el(`div.line.${tone}.${found}`, { "data-number": line === undefined ? "−" : line + 1 }, code);
  }

  /** The document holds only some of the selected lines, so the text comes from the listing. */
  copy(event) {
    const range = getSelection().rangeCount > 0 ? getSelection().getRangeAt(0) : {};
    const [first, last] = [range.startContainer, range.endContainer].map((node) => this.list.indexOf(node ?? null));
    if (first === undefined || last === undefined || first === last) return;
    const column = (index, node, offset) => {
      const before = new Range();
      before.setStart(this.list.rows.get(index), 0);
      before.setEnd(node, offset);
      return String(before).length;
    };
    const texts = this.list.items.slice(first, last + 1).map((row) =>
      row.hides ? this.lines.slice(...row.hides).join("\n") : this.textOf(row));
    const isText = (index) => !this.list.items[index].hides;
    if (isText(last)) texts[last - first] = texts.at(-1)?.slice(0, column(last, range.endContainer, range.endOffset));
    if (isText(first)) texts[0] = texts[0]?.slice(column(first, range.startContainer, range.startOffset));
    event.clipboardData.setData("text/plain", present(texts).join("\n"));
    event.preventDefault();
  }

  /** Marks the hits of a query, or of none, and gives their lines. */
  seek(query) {
    const wasSought = this.query !== undefined;
    this.query = query;
    if (query || wasSought) this.point(undefined);
    return query ? this.lines.flatMap((line, at) => (query.isIn(line) ? [at] : [])) : [];
  }

  /** The row of a line, which is unfolded for that. */
  rowOf(line) {
    this.list.items.find(({ hides }) => hides && hides[0] <= line && line < hides[1])?.open();
    return this.list.items.findIndex((row) => row.line === line);
  }

  /** Marks a line, or none, and brings what `selector` finds in it into sight. */
  point(line, selector = ".hit") {
    const row = line === undefined ? -1 : this.rowOf(line);
    this.found = line;
    this.list.redraw();
    this.list.reveal(row);
    this.scrollSideways(row, selector);
  }

  /** Goes back to the left edge unless that hides it. Says whether the row has such an element. */
  scrollSideways(row, selector) {
    const { element, content, rows } = this.list;
    const box = rows.get(row)?.querySelector(selector)?.getBoundingClientRect();
    if (!box) return false;
    const left = box.left - content.getBoundingClientRect().left;
    element.scrollLeft = left + Math.min(box.width, 80) < element.clientWidth ? 0 : left - element.clientWidth / 2;
    return true;
  }
}

// A titled listing with line numbers.

/** Past this, a line is not coloured. */
const MAX_COLOURED = 2000;
/** Past this, a line is not drawn, and says so. */
const MAX_DRAWN = 50000;

/**
 * A row is one of:
 * - `{ line, tone, marks }`: an index into the lines; optionally a class (`added`, `removed`,
 *   `fault`), and a function that gives the `isMarked` of `highlight`;
 * - `{ label, open }`: a fold;
 * - `{}`: a gap, facing a line of another pane.
 */
class CodePane {
  constructor() {
    this.title = el("div.pane-title");
    this.note = el("p.note");
    this.list = new VirtualList(el("div.code", { tabindex: 0 }), 20, (row) => this.draw(row));
    this.element = el("section.pane.column", {}, this.title, this.note, this.list.element);
  }

  /** Without `rows`, it shows every line. */
  show({ title, lines = [], language, note, rows = lines.map((_, line) => ({ line })) }) {
    Object.assign(this, { lines, language, found: undefined });
    const size = `${language} · ${counted(lines.length, "line")}`;
    fill(
      this.title,
      el("span.grow.clip", {}, title),
      lines.length > 0 && [
        el("span.dim.small", {}, size),
        copyButton("Copy", () => `${lines.join("\n")}\n`),
      ],
    );
    fill(this.note, note).hidden = !note;
    // A fixed width keeps the scroll bar still as rows come and go.
    const gutter = String(lines.length).length + 3;
    const widest = lines.reduce((most, line) => Math.max(most, line.length), 0);
    this.list.content.style.width = `${Math.min(widest, MAX_DRAWN + 60) + gutter + 2}ch`;
    this.list.content.style.setProperty("--gutter", `${gutter}ch`);
    this.list.show(rows);
  }

  draw({ line, tone = "", marks, label, open }) {
    if (label) return el("div.line.fold", { role: "button", "data-number": "↕", onclick: open }, label);
    if (line === undefined) return el("div.line.absent");
    const text = this.lines[line];
    const code = el(
      "span",
      {},
      highlight(text.slice(0, MAX_COLOURED), this.language, marks?.()),
      text.length > MAX_COLOURED && text.slice(MAX_COLOURED, MAX_DRAWN),
      text.length > MAX_DRAWN && el("span.dim", {}, " … Copy gives the rest of this line"),
    );
    const found = line === this.found ? "found" : "";
    return el(`div.line.${tone}.${found}`, { "data-number": line + 1 }, code);
  }

  /** The lines that hold `text`, in any letter case. */
  search(text) {
    const wanted = text.toLowerCase();
    return this.lines.flatMap((line, at) => (line.toLowerCase().includes(wanted) ? [at] : []));
  }

  /** Marks a line, or none, and brings it into sight. */
  point(line) {
    this.found = line;
    this.list.reveal(line === undefined ? -1 : this.list.items.findIndex((row) => row.line === line));
  }
}

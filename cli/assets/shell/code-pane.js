// A listing with a title, line numbers and a Copy button.
//
// A pane has `lines`, which are the whole text, and rows, which are what it draws. In a plain listing
// the two correspond one to one. A diff also has folds, gaps and lines of the other text among its rows.

import { copyButton, counted, el, fill, present, showNote } from "./dom.js";
import { highlight } from "./highlight.js";
import { VirtualList } from "./virtual-list.js";
/** @import { Query } from "./finder.js" */
/** @import { TextRange } from "./highlight.js" */

/**
 * A row has `line`, or `text`, or `fold`. With none of them it is a gap that faces a line of another pane.
 * @typedef {object} Row
 * @property {number} [line] An index into the pane's lines.
 * @property {string} [text] A removed line, which is not among the pane's lines.
 * @property {number} [oldLine] The index of that `text` among the lines that it was removed from.
 * @property {{ start: number, end: number, open: () => void }} [fold] Hides the lines from `start`
 *   up to `end`. `open` must show the pane again with those lines as rows.
 * @property {string} [tone] Classes, joined by dots: `added`, `removed`, `fault` or `guess`.
 * @property {() => TextRange[]} [marks] Called only when the row is drawn.
 */

/**
 * @typedef {object} PaneContent
 * @property {Node | string} [title]
 * @property {string[]} [lines]
 * @property {() => string[]} [linesToCopy] What the Copy button gives, if that is not `lines`.
 * @property {string} [language]
 * @property {string} [note] Shown above the lines, such as the reason that there are none.
 * @property {(line: number) => string | undefined} [remark] Gives words to show after a line.
 * @property {number} [width] In characters. By default, that of the longest line.
 */

/** Only this many characters of a line are drawn, and a longer line says so. */
const MAX_DRAWN = 50000;

/** @param {string[]} lines */
export const longestLength = (lines) => lines.reduce((most, line) => Math.max(most, line.length), 0);

/**
 * One row for each of `lines`.
 * @param {string[]} lines
 * @returns {Row[]}
 */
export const plainRows = (lines) => lines.map((_, line) => ({ line }));

export class CodePane {
  /** @type {string[]} */
  lines = [];
  /**
   * The line that `goToLine` went to.
   * @type {number | undefined}
   */
  currentLine;
  /**
   * A page may replace this to make more of each line stand out.
   * @type {(text: string) => TextRange[]}
   */
  extraRanges = () => [];
  /** @type {Query | undefined} */
  #query;
  /** The query for the removed lines, which may have other ids. */
  #removedQuery;
  /**
   * The removed line that `goToLine` went to.
   * @type {Row | undefined}
   */
  #currentRow;
  #title = el("div.pane-title");
  #note = el("p.note");

  constructor() {
    /** @type {VirtualList<Row>} */
    this.list = new VirtualList(el("div.code", { tabindex: 0 }), 20, (row) => this.#drawRow(row));
    this.element = el("section.pane.column", {}, this.#title, this.#note, this.list.element);
    document.addEventListener("copy", (event) => this.#copySelection(event));
  }

  /**
   * @param {PaneContent} content
   * @param {Row[]} [rows] By default, every line.
   */
  show(content, rows = plainRows(content.lines ?? [])) {
    const { title, lines = [], linesToCopy = () => lines, language, note, remark } = content;
    const { width = longestLength(lines) } = content;
    if (lines !== this.lines) this.currentLine = undefined;
    this.lines = lines;
    this.language = language;
    this.remark = remark;
    fill(
      this.#title,
      el("span.grow.clip", {}, title),
      lines.length > 0 && [
        el("span.size.dim.small", {}, `${language} · ${counted(lines.length, "line")}`),
        copyButton("Copy", () => `${linesToCopy().join("\n")}\n`),
      ],
    );
    showNote(this.#note, note);
    // A fixed width keeps the scroll bar still as rows come and go.
    const gutter = String(lines.length).length + 3;
    this.list.content.style.width = `${Math.min(width, MAX_DRAWN + 60) + gutter + 2}ch`;
    this.list.content.style.setProperty("--gutter", `${gutter}ch`);
    this.list.setItems(rows);
  }

  /** Returns `undefined` for a gap or a fold. */
  #textOf({ line, text }) {
    return text ?? this.lines[line];
  }

  #drawRow(row) {
    const { line, fold, tone = "", marks } = row;
    if (fold) {
      const label = counted(fold.end - fold.start, "unchanged line");
      return el("div.line.fold", { role: "button", "data-number": "↕", onclick: fold.open }, label);
    }
    const text = this.#textOf(row);
    if (text === undefined) return el("div.line.absent");
    const isOwnLine = line !== undefined;
    const query = isOwnLine ? this.#query : this.#removedQuery;
    const ranges = present([marks?.(), this.extraRanges(text), query?.rangesIn(text)]);
    const code = el(
      "span",
      { "data-remark": isOwnLine ? this.remark?.(line) : undefined },
      highlight(text.slice(0, MAX_DRAWN), this.language, ranges),
      text.length > MAX_DRAWN && el("span.dim", {}, " … Copy gives the rest of this line"),
    );
    const found = (isOwnLine ? line === this.currentLine : row === this.#currentRow) ? "found" : "";
    return el(`div.line.${tone}.${found}`, { "data-number": isOwnLine ? line + 1 : "−" }, code);
  }

  /**
   * Copies a selection of several rows from `lines`, with what its folds hide. The browser would copy
   * only the rows that are in the document.
   */
  #copySelection(event) {
    if (getSelection().rangeCount === 0) return;
    const { startContainer, startOffset, endContainer, endOffset } = getSelection().getRangeAt(0);
    const first = this.list.indexOf(startContainer);
    const last = this.list.indexOf(endContainer);
    if (first === undefined || last === undefined || first === last) return;

    const columnOf = (index, node, offset) => {
      const before = new Range();
      before.setStart(this.list.rows.get(index), 0);
      before.setEnd(node, offset);
      return String(before).length;
    };
    const texts = [];
    for (let index = first; index <= last; index++) {
      const row = this.list.items[index];
      const text = this.#textOf(row);
      if (row.fold) texts.push(this.lines.slice(row.fold.start, row.fold.end).join("\n"));
      else if (text === undefined) continue;
      else if (index === first) texts.push(text.slice(columnOf(first, startContainer, startOffset)));
      else if (index === last) texts.push(text.slice(0, columnOf(last, endContainer, endOffset)));
      else texts.push(text);
    }
    event.clipboardData.setData("text/plain", texts.join("\n"));
    event.preventDefault();
  }

  /**
   * Marks the hits of `query`, and returns the lines that have one, folded or not. A removed line has no
   * number among the pane's lines, so it is given as its row.
   * @param {Query | undefined} query
   * @param {Query} [removedQuery] What to find in the removed lines.
   * @returns {(number | Row)[]}
   */
  search(query, removedQuery) {
    const hadQuery = this.#query ?? this.#removedQuery;
    [this.#query, this.#removedQuery] = [query, removedQuery];
    if (query || removedQuery || hadQuery) this.goToLine(undefined);
    if (!query && !removedQuery) return [];
    const hits = [];
    for (const row of this.list.items) {
      if (row.text !== undefined && removedQuery?.isIn(row.text)) hits.push(row);
      const { start, end } = row.fold ?? { start: row.line, end: row.line + 1 };
      for (let line = start; line < end; line++) {
        if (query?.isIn(this.lines[line])) hits.push(line);
      }
    }
    return hits;
  }

  /**
   * Opens any fold that hides `line`, and returns the index of its row.
   * @param {number} line
   */
  unfold(line) {
    this.list.items.find(({ fold }) => fold && fold.start <= line && line < fold.end)?.fold.open();
    return this.list.items.findIndex((row) => row.line === line);
  }

  /**
   * Makes `line` the current line, opens any fold that hides it, and brings it into sight.
   * @param {number | Row | undefined} line With `undefined`, the pane has no current line.
   * @param {string} [selector] What to scroll sideways to, within the line.
   */
  goToLine(line, selector = ".hit") {
    const isOwnLine = typeof line === "number";
    const index = isOwnLine ? this.unfold(line) : this.list.items.indexOf(line);
    this.currentLine = isOwnLine ? line : undefined;
    this.#currentRow = isOwnLine ? undefined : line;
    this.list.redraw();
    this.list.reveal(index);
    this.scrollSideways(index, selector);
  }

  /**
   * Brings the first match of `selector` in a drawn row into sight, from the left edge if it can be
   * seen from there. Returns whether the row has a match.
   * @param {number} index The row.
   * @param {string} selector
   */
  scrollSideways(index, selector) {
    const { element, content, rows } = this.list;
    const box = rows.get(index)?.querySelector(selector)?.getBoundingClientRect();
    if (!box) return false;
    const left = box.left - content.getBoundingClientRect().left;
    const showsFromLeftEdge = left + Math.min(box.width, 80) < element.clientWidth;
    element.scrollLeft = showsFromLeftEdge ? 0 : left - element.clientWidth / 2;
    return true;
  }
}

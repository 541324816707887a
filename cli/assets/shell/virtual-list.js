// Lists of any length, of which only the rows in sight are in the document.
//
// A listing may have a million lines, and a browser cannot lay out that many elements. So a list is
// one empty element, `content`, as tall as all its rows together, and the rows in sight are drawn
// into `content` at absolute positions. All rows are equally tall, so the scroll offset says which
// they are. For example, with rows of 20 pixels in a view of 400 pixels that is scrolled by 2,000,
// rows 100 to 119 are in sight. With `SPARE_ROWS` on each side, the document holds rows 88 to 131.
//
// The browser ties the text selection and the focus to elements, and loses either when its element
// is removed. `render` therefore keeps these invariants:
// - Scrolling never redraws a row that is in the document. Only `redraw` does.
// - The rows that `pinnedRows` names stay in the document, however far away they are.
// - The rows are in the document in the order of their items, which is the order that a selection follows.

import { el, fill, present } from "./dom.js";

const SPARE_ROWS = 12;
/** Browsers cap the height of an element. A list that would be taller scrolls faster instead. */
const MAX_HEIGHT = 16e6;

/** @template Item */
export class VirtualList {
  /** @type {Item[]} */
  items = [];
  /**
   * The rows that are in the document, by the index of their item.
   * @type {Map<number, HTMLElement>}
   */
  rows = new Map();
  content = el("div");
  /** How many pixels the rows move for each pixel that is scrolled. Above 1 only past `MAX_HEIGHT`. */
  #scrollScale = 1;

  /**
   * @param {HTMLElement} element An empty element, which becomes the scrolling view.
   * @param {number} rowHeight In pixels.
   * @param {(item: Item, index: number) => HTMLElement} drawRow
   */
  constructor(element, rowHeight, drawRow) {
    this.element = element;
    this.rowHeight = rowHeight;
    this.drawRow = drawRow;
    element.classList.add("virtual");
    element.append(this.content);
    element.addEventListener("scroll", () => this.render());
    new ResizeObserver(() => this.render()).observe(element);
  }

  /** @param {Item[]} items */
  setItems(items) {
    this.items = items;
    const fullHeight = items.length * this.rowHeight;
    const height = Math.min(fullHeight, MAX_HEIGHT);
    const viewHeight = this.element.clientHeight;
    this.#scrollScale = fullHeight > height ? (fullHeight - viewHeight) / (height - viewHeight) : 1;
    this.content.style.height = `${height}px`;
    this.redraw();
  }

  /** Draws every row afresh, for when `drawRow` would give something else. */
  redraw() {
    this.rows.clear();
    fill(this.content);
    this.render();
  }

  /**
   * The index of the row that holds `node`, if any row does.
   * @param {Node | null} node
   */
  indexOf(node) {
    for (const [index, row] of this.rows) {
      if (row.contains(node)) return index;
    }
    return undefined;
  }

  /**
   * The rows that must stay in the document: those in which the text selection begins and ends.
   * @returns {number[]}
   */
  pinnedRows() {
    const { anchorNode, focusNode } = getSelection();
    return present([this.indexOf(anchorNode), this.indexOf(focusNode)]);
  }

  /** The index of the row at the top of the view, with a fraction. */
  get topRow() {
    return (this.element.scrollTop * this.#scrollScale) / this.rowHeight;
  }

  /** How many rows fit in the view, with a fraction. */
  get rowsInSight() {
    return this.element.clientHeight / this.rowHeight;
  }

  /** Draws the rows that have come into sight, and removes those that have left it. */
  render() {
    const { rowHeight, rows, topRow } = this;
    const wanted = new Set(this.pinnedRows());
    const start = Math.max(0, Math.floor(topRow) - SPARE_ROWS);
    const end = Math.min(Math.ceil(topRow + this.rowsInSight) + SPARE_ROWS, this.items.length);
    for (let index = start; index < end; index++) wanted.add(index);
    // In a list that scrolls faster, this moves `topRow` to the top of the view. Otherwise it is 0.
    const shift = this.element.scrollTop - topRow * rowHeight;

    for (const [index, row] of rows) {
      if (wanted.has(index)) continue;
      rows.delete(index);
      row.remove();
    }
    // From the bottom up, so that a new row can be inserted before the row below it.
    let below = null;
    for (const index of [...wanted].sort((a, b) => b - a)) {
      let row = rows.get(index);
      if (!row) {
        row = this.drawRow(this.items[index], index);
        this.content.insertBefore(row, below);
        rows.set(index, row);
      }
      row.style.top = `${index * rowHeight + shift}px`;
      row.style.height = `${rowHeight}px`;
      below = row;
    }
  }

  /**
   * Scrolls until `rowsAbove` rows are in sight above the row at `index`.
   * @param {number} index
   * @param {number} [rowsAbove]
   */
  scrollTo(index, rowsAbove = 0) {
    this.element.scrollTop = ((index - rowsAbove) * this.rowHeight) / this.#scrollScale;
    this.render();
  }

  /**
   * Scrolls a row to the middle of the view, unless the row is in sight already.
   * @param {number} index -1 does nothing.
   */
  reveal(index) {
    const isOutOfSight = index < this.topRow || index + 1 > this.topRow + this.rowsInSight;
    if (index >= 0 && isOutOfSight) this.scrollTo(index, Math.floor(this.rowsInSight / 2));
  }
}

/**
 * A list of things to choose from. Tab stops only at the `active` row, the arrow keys make another
 * row active, and Enter or Space clicks that row.
 * @template Item
 * @extends {VirtualList<Item>}
 */
export class ItemList extends VirtualList {
  active = 0;

  /**
   * @param {HTMLElement} element
   * @param {number} rowHeight
   * @param {(item: Item, index: number) => HTMLElement} drawRow
   */
  constructor(element, rowHeight, drawRow) {
    super(element, rowHeight, drawRow);
    element.addEventListener("focusin", ({ target }) => this.#activate(this.indexOf(target) ?? this.active));
    element.addEventListener("keydown", (event) => this.#handleKey(event));
  }

  #handleKey(event) {
    // The browser itself follows a link on Enter.
    if (event.key === " " || (event.key === "Enter" && !event.target.href)) {
      event.preventDefault();
      event.target.click();
      return;
    }
    const page = Math.floor(this.rowsInSight);
    const by = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[event.key];
    if (by === undefined) return;
    event.preventDefault();
    this.#activate(Math.min(Math.max(this.active + by, 0), this.items.length - 1));
    this.focus();
    this.rows.get(this.active)?.scrollIntoView({ block: "nearest" });
  }

  #activate(index) {
    this.active = index;
    this.render();
  }

  /** The active row stays in the document, so that it keeps the focus and Tab can reach it. */
  pinnedRows() {
    return this.active < this.items.length ? [this.active] : [];
  }

  render() {
    super.render();
    for (const [index, row] of this.rows) row.tabIndex = index === this.active ? 0 : -1;
  }

  redraw() {
    const hadFocus = this.element.contains(document.activeElement);
    if (this.active >= this.items.length) this.active = 0;
    super.redraw();
    if (hadFocus) this.focus();
  }

  focus() {
    this.rows.get(this.active)?.focus({ preventScroll: true });
  }

  /**
   * Redraws the rows, makes the one at `index` active, and brings it into sight.
   * @param {number} index -1 only redraws, for when the selected thing is not in the list.
   */
  select(index) {
    if (index >= 0) this.active = index;
    this.redraw();
    this.reveal(index);
  }
}

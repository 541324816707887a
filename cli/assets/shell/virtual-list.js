// A list of any length, of which only the rows in sight are in the document.
//
// A row that stays in sight is never drawn again by scrolling, and the rows in which a selection
// begins and ends stay in the document wherever they are. So a selection outlives any scroll.

class VirtualList {
  static SPARE_ROWS = 12;
  /** Browsers cap an element's height. A longer list scrolls faster instead. */
  static MAX_HEIGHT = 16e6;

  /** `draw(item, index)` gives a row's element. */
  constructor(element, rowHeight, draw) {
    Object.assign(this, { element, rowHeight, draw, items: [], rows: new Map(), speed: 1, content: el("div") });
    element.classList.add("virtual");
    element.append(this.content);
    element.addEventListener("scroll", () => this.render());
    new ResizeObserver(() => this.render()).observe(element);
  }

  show(items) {
    this.items = items;
    const full = items.length * this.rowHeight;
    const height = Math.min(full, VirtualList.MAX_HEIGHT);
    const view = this.element.clientHeight;
    this.speed = full > height ? (full - view) / (height - view) : 1;
    this.content.style.height = `${height}px`;
    this.redraw();
  }

  redraw() {
    this.rows.clear();
    fill(this.content);
    this.render();
  }

  /** The index of the row that holds a node. */
  indexOf(node) {
    for (const [index, row] of this.rows) if (row.contains(node)) return index;
  }

  /** The rows that stay in the document while they are out of sight. */
  kept() {
    const { anchorNode, focusNode } = getSelection();
    return present([this.indexOf(anchorNode), this.indexOf(focusNode)]);
  }

  /** The row at the top, with a fraction. */
  get top() {
    return (this.element.scrollTop * this.speed) / this.rowHeight;
  }

  get inSight() {
    return this.element.clientHeight / this.rowHeight;
  }

  render() {
    const { rowHeight, rows, top } = this;
    const wanted = new Set(this.kept());
    const end = Math.min(Math.ceil(top + this.inSight) + VirtualList.SPARE_ROWS, this.items.length);
    for (let index = Math.max(0, Math.floor(top) - VirtualList.SPARE_ROWS); index < end; index++) wanted.add(index);
    const shift = this.element.scrollTop - top * rowHeight;
    for (const [index, row] of rows) if (!wanted.has(index) && rows.delete(index)) row.remove();
    let next = null;
    for (const index of [...wanted].sort((a, b) => b - a)) {
      if (!rows.has(index)) rows.set(index, this.content.insertBefore(this.draw(this.items[index], index), next));
      next = rows.get(index);
      Object.assign(next.style, { top: `${index * rowHeight + shift}px`, height: `${rowHeight}px` });
    }
  }

  /** Puts a row at the top, under `above` others. */
  scrollTo(index, above = 0) {
    this.element.scrollTop = ((index - above) * this.rowHeight) / this.speed;
    this.render();
  }

  /** Scrolls only if the row is out of sight. */
  reveal(index) {
    const isHidden = index < this.top || index + 1 > this.top + this.inSight;
    if (index >= 0 && isHidden) this.scrollTo(index, Math.floor(this.inSight / 2));
  }
}

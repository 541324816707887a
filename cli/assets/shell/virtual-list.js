// A list of any length, of which only the rows in sight are in the document.

class VirtualList {
  static SPARE_ROWS = 12;
  /** Browsers cap an element's height. A longer list scrolls faster instead. */
  static MAX_HEIGHT = 16e6;

  /** `draw(item, index)` gives a row's element. */
  constructor(element, rowHeight, draw) {
    Object.assign(this, { element, rowHeight, draw, items: [], content: el("div") });
    element.classList.add("virtual");
    element.append(this.content);
    element.addEventListener("scroll", () => this.render(false));
    new ResizeObserver(() => this.render(false)).observe(element);
  }

  show(items) {
    this.items = items;
    const full = items.length * this.rowHeight;
    const height = Math.min(full, VirtualList.MAX_HEIGHT);
    const view = this.element.clientHeight;
    this.speed = full > height ? (full - view) / (height - view) : 1;
    this.content.style.paddingTop = "0";
    this.content.style.height = `${height}px`;
    this.render();
  }

  render(always = true) {
    const { rowHeight, items } = this;
    const { scrollTop, clientHeight } = this.element;
    const top = scrollTop * (this.speed ?? 1);
    const first = Math.max(0, Math.floor(top / rowHeight) - VirtualList.SPARE_ROWS);
    const end = Math.ceil((top + clientHeight) / rowHeight) + VirtualList.SPARE_ROWS;
    this.content.style.paddingTop = `${Math.max(0, scrollTop - top + first * rowHeight)}px`;
    // Drawing again would drop the reader's selection.
    if (!always && first === this.first && end === this.end) return;
    Object.assign(this, { first, end });
    const rows = items.slice(first, end).map((item, at) => this.draw(item, first + at));
    for (const row of rows) row.style.height = `${rowHeight}px`;
    fill(this.content, rows);
  }

  /** Puts a row at the top, under `above` others. */
  scrollTo(index, above = 0) {
    this.element.scrollTop = ((index - above) * this.rowHeight) / this.speed;
    this.render();
  }

  /** Scrolls only if the row is out of sight. */
  reveal(index) {
    const top = (this.element.scrollTop * this.speed) / this.rowHeight;
    const inSight = this.element.clientHeight / this.rowHeight;
    if (index >= 0 && (index < top || index + 1 > top + inSight)) {
      this.scrollTo(index, Math.floor(inSight / 2));
    } else {
      this.render();
    }
  }
}

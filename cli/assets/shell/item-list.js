// A list of things to choose. Tab stops in it once, and the arrows move within it.

class ItemList extends VirtualList {
  constructor(element, rowHeight, draw) {
    super(element, rowHeight, draw);
    this.active = 0;
    element.addEventListener("focusin", ({ target }) => this.activate(this.indexOf(target) ?? this.active));
    element.addEventListener("keydown", (event) => this.heed(event));
  }

  heed(event) {
    const page = Math.floor(this.inSight);
    const by = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[event.key];
    const isPress = event.key === " " || (event.key === "Enter" && !event.target.href);
    if (by === undefined && !isPress) return;
    event.preventDefault();
    if (isPress) return event.target.click();
    this.activate(Math.min(Math.max(this.active + by, 0), this.items.length - 1));
    this.rows.get(this.active)?.focus({ preventScroll: true });
    this.rows.get(this.active)?.scrollIntoView({ block: "nearest" });
  }

  activate(index) {
    this.active = index;
    this.render();
  }

  kept() {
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

  /** Draws the rows again, and brings the chosen one into sight if the list has it. */
  choose(index) {
    if (index >= 0) this.active = index;
    this.redraw();
    this.reveal(index);
  }
}

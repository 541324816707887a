// The Find box. The browser's own search sees only the rows in sight.

const MAX_HITS_IN_A_LINE = 200;

/** Text in any letter case. An id is found only whole, so that `%14` is not in `%140`. */
class Query {
  constructor(text) {
    const literal = text.replace(/[^\w\s]/g, (sign) => (sign < "\x7f" ? `\\${sign}` : sign));
    this.text = text;
    this.pattern = new RegExp(/%\d+$/.test(text) ? `${literal}(?!\\w)` : literal, "gi");
  }

  isIn(line) {
    return line.search(this.pattern) >= 0;
  }

  rangesIn(line) {
    const hits = [...line.matchAll(this.pattern)].slice(0, MAX_HITS_IN_A_LINE);
    return hits.map((hit) => ({ start: hit.index, end: hit.index + hit[0].length, as: "span.hit" }));
  }
}

class Finder {
  /**
   * `panes()` gives those that are shown. Each has `seek(query)`, which marks the hits and gives
   * their lines, and `point(line)`. `changed(query)` hears of each new search.
   */
  constructor(panes, changed = () => {}) {
    Object.assign(this, { panes, changed, hits: [], count: el("span.dim.small", { id: "found", role: "status" }) });
    const oninput = () => {
      this.refresh();
      this.move(1);
    };
    const onkeydown = (event) => event.key === "Enter" && this.move(event.shiftKey ? -1 : 1);
    const label = "Find in the listings";
    this.input = el("input", { id: "find", type: "search", placeholder: "Find  ( f )", "aria-label": label, oninput, onkeydown });
    this.element = el("span.finder", {}, this.count, this.input);
    bindKeys(["f"], `${label}; then Enter and Shift+Enter`, () => this.input.select());
  }

  /** Searches again and goes nowhere, as when the panes show something else. */
  refresh() {
    const query = this.input.value ? new Query(this.input.value) : undefined;
    this.hits = this.panes().flatMap((pane) => pane.seek(query).map((line) => ({ pane, line })));
    this.at = undefined;
    fill(this.count, query && (this.hits.length > 0 ? `${number(this.hits.length)} found` : "none"));
    this.changed(query);
  }

  move(by) {
    const { length } = this.hits;
    if (length === 0) return;
    this.at = ((this.at ?? (by > 0 ? -1 : 0)) + by + length) % length;
    const { pane, line } = this.hits[this.at];
    for (const other of this.panes()) if (other !== pane) other.point(undefined);
    pane.point(line);
    fill(this.count, `${number(this.at + 1)} of ${number(length)}`);
  }
}

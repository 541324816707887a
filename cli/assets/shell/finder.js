// The Find box. A page needs its own, because the browser's search sees only the rows that a virtual
// list has drawn.

import { el, fill, formatNumber } from "./dom.js";
import { bindKeys } from "./page.js";
/** @import { TextRange } from "./highlight.js" */

/**
 * A pane that the Find box can search.
 * @typedef {object} Searchable
 * @property {(query: Query | undefined) => any[]} search Marks the hits of `query`, or removes
 *   the marks if there is no query. Returns the lines that have a hit, as `goToLine` takes them.
 * @property {(line: any) => void} goToLine Makes `line` the pane's current line and
 *   brings it into sight. With `undefined`, the pane has no current line.
 */

const MAX_HITS_IN_A_LINE = 200;

/** Text to find in any letter case. An id is found only whole, so `%14` is not found in `%140`, nor in the new id `%14'`. */
export class Query {
  /** @param {string} text */
  constructor(text) {
    const escaped = text.replace(/[^\w\s]/g, (sign) => (sign < "\x7f" ? `\\${sign}` : sign));
    const endsInId = /%\d+$/.test(text);
    this.text = text;
    this.pattern = new RegExp(endsInId ? `${escaped}(?!\\w|'(?<!'%\\d+'))` : escaped, "gi");
  }

  /** @param {string} line */
  isIn(line) {
    return line.search(this.pattern) >= 0;
  }

  /**
   * @param {string} line
   * @returns {TextRange[]}
   */
  rangesIn(line) {
    const hits = [...line.matchAll(this.pattern)].slice(0, MAX_HITS_IN_A_LINE);
    return hits.map((hit) => ({ start: hit.index, end: hit.index + hit[0].length, selector: "span.hit" }));
  }
}

export class Finder {
  /** @type {{ pane: Searchable, line: any }[]} */
  #hits = [];
  /**
   * The index in `#hits` that the reader is at, once the reader has gone to a hit.
   * @type {number | undefined}
   */
  #current;
  #status = el("span.dim.small", { id: "found", role: "status" });

  /**
   * @param {() => Searchable[]} shownPanes
   * @param {(query: Query | undefined) => void} [beforeSearch] Called before the panes are searched.
   */
  constructor(shownPanes, beforeSearch = () => {}) {
    this.shownPanes = shownPanes;
    this.beforeSearch = beforeSearch;
    const oninput = () => {
      this.refresh();
      this.#move(1);
    };
    const onkeydown = ({ key, shiftKey }) => {
      if (key === "Enter") this.#move(shiftKey ? -1 : 1);
    };
    const label = "Find in the listings";
    this.input = el("input", {
      id: "find",
      type: "search",
      placeholder: "Find  ( f )",
      "aria-label": label,
      oninput,
      onkeydown,
    });
    this.element = el("span.finder", {}, this.#status, this.input);
    bindKeys(["f"], `${label}; then Enter and Shift+Enter`, () => this.input.select());
  }

  /** Searches again without scrolling. Call this when the panes show something else. */
  refresh() {
    const query = this.input.value ? new Query(this.input.value) : undefined;
    this.beforeSearch(query);
    this.#hits = [];
    for (const pane of this.shownPanes()) {
      for (const line of pane.search(query)) this.#hits.push({ pane, line });
    }
    this.#current = undefined;
    const count = this.#hits.length > 0 ? `${formatNumber(this.#hits.length)} found` : "none";
    fill(this.#status, query && count);
  }

  /** Goes to the next hit (`by` is 1) or the previous one (-1), and wraps round at the ends. */
  #move(by) {
    const { length } = this.#hits;
    if (length === 0) return;
    if (this.#current === undefined) this.#goTo(by > 0 ? 0 : length - 1);
    else this.#goTo((this.#current + by + length) % length);
  }

  /**
   * Goes to the first of the hits with the highest score.
   * @param {(pane: Searchable, line: any) => number} score
   */
  goToBest(score) {
    const scores = this.#hits.map(({ pane, line }) => score(pane, line));
    if (scores.length > 0) this.#goTo(scores.indexOf(scores.reduce((a, b) => Math.max(a, b))));
  }

  #goTo(index) {
    this.#current = index;
    const { pane, line } = this.#hits[index];
    for (const other of this.shownPanes()) {
      if (other !== pane) other.goToLine(undefined);
    }
    pane.goToLine(line);
    fill(this.#status, `${formatNumber(index + 1)} of ${formatNumber(this.#hits.length)}`);
  }
}

// The report's first sidebar: the searchable list of shaders.

import { byId, counted, el, fill, formatDuration, formatNumber, squeezed } from "../shell/dom.js";
import { Sidebar } from "../shell/page.js";
import { ItemList } from "../shell/virtual-list.js";
import { data } from "./data.js";
import { STATUS_TONES, linkTo, standingWords } from "./model.js";
/** @import { ShaderRow } from "./data.js" */

/** A search for `from:dce:1` lists the shaders whose two runs first differ at the pass `dce:1`. */
const FROM_PREFIX = "from:";

/** About as many characters as fit on a line of the list. */
const NAME_WIDTH = 23;

/** Splits a name into its folder and its file, or a long name in two, at a separator if there is one. */
function nameLines(name) {
  let cut = name.lastIndexOf("/") + 1;
  if (cut === 0) {
    if (name.length <= NAME_WIDTH) return [name];
    const searchStart = name.length - NAME_WIDTH - 1;
    const separator = name.slice(searchStart, -9).search(/[-_. ]/);
    cut = searchStart + 1 + Math.max(0, separator);
  }
  return [name.slice(0, cut), name.slice(cut)];
}

/**
 * Tests a name against `word`, if that is a glob as in `--shaders`: letter case does not count, and `-`
 * equals `_`. The glob may leave out the name's folder and its variant.
 */
function globOf(word) {
  if (!/[*?]/.test(word)) return undefined;
  const patterns = { "*": ".*", "?": ".", "-": "[-_]", _: "[-_]" };
  const pattern = word.replace(/\*+|[-_?.+^$|\\/()[\]{}]/g, (sign) => patterns[sign[0]] ?? `\\${sign}`);
  return new RegExp(`(?:^|[\\\\/])${pattern}(?:$| \\[)`, "iu");
}

/** The shaders of the row under "hurt from" whose search is `query`, the worst first. */
function shadersOfCause(query) {
  const rankOf = ({ causes }) => causes?.find(([search]) => search === query)?.[1];
  return data.shaders.filter((shader) => rankOf(shader) !== undefined).sort((a, b) => rankOf(a) - rankOf(b));
}

/** The shaders whose name, hash, state or error has every word of `query`. */
function shadersMatching(query) {
  const ofCause = shadersOfCause(query);
  if (ofCause.length > 0) return ofCause;
  if (query.startsWith(FROM_PREFIX)) {
    const pass = query.slice(FROM_PREFIX.length);
    // A pass in a part of the compile has `@` and the part after its name.
    return data.shaders.filter(({ standing }) => standing?.from === pass || standing?.from?.startsWith(`${pass}@`));
  }
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return data.shaders;
  const globs = words.map(globOf);
  return data.shaders.filter(({ name, hash, status, failure, standing }) => {
    const fields = [name, hash, status, failure?.phrase, failure?.error, standing && standingWords(standing)];
    const text = fields.join(" ").toLowerCase();
    return words.every((word, index) => text.includes(word) || globs[index]?.test(name));
  });
}

/** The small line under a shader's name. */
function subtitle({ status, failure, ns, passes, packed, standing }) {
  const parts = [];
  if (standing) {
    parts.push(standingWords(standing));
  } else if (failure) {
    parts.push(failure.phrase);
  } else {
    if (status !== "ok") parts.push(status);
    parts.push(counted(passes, "pass"));
    if (ns > 0) parts.push(formatDuration(ns));
  }
  if (packed === undefined) parts.push("left out");
  return parts.join(" · ");
}

export class ShaderList {
  /** @type {ShaderRow | undefined} */
  #selected;
  #sidebar = new Sidebar(byId("shader-bar"), "Shaders");
  #searchBox = byId("search");

  /** @param {(shader: ShaderRow, isFound?: boolean) => void} onChoose `isFound` says that a search led there. */
  constructor(onChoose) {
    this.onChoose = onChoose;
    const hasTwoLineNames = data.shaders.some(({ name }) => nameLines(name).length > 1);
    /** @type {ItemList<ShaderRow>} */
    this.list = new ItemList(byId("shaders"), hasTwoLineNames ? 56 : 44, (shader) => this.#drawRow(shader));
    this.#searchBox.oninput = () => this.#filter(this.#searchBox.value);
    this.#searchBox.onkeydown = (event) => {
      if (event.key !== "Enter" || this.list.items.length === 0) return;
      event.preventDefault();
      this.#sidebar.close();
      this.#searchBox.blur();
      onChoose(this.list.items[0], true);
    };
    this.#filter("");
  }

  /**
   * Puts the focus in the search box.
   * @param {string} [query] Replaces the text in the box.
   */
  search(query = this.#searchBox.value) {
    this.#sidebar.open();
    if (query !== this.#searchBox.value) {
      this.#searchBox.value = query;
      this.#filter(query);
    }
    this.#searchBox.select();
  }

  /** @param {ShaderRow | undefined} shader */
  select(shader) {
    this.#selected = shader;
    this.list.select(this.list.items.indexOf(shader));
  }

  /** @param {number} by 1 chooses the next shader, and -1 the previous one. */
  move(by) {
    const next = this.list.items[this.list.items.indexOf(this.#selected) + by];
    if (next) this.onChoose(next);
  }

  #filter(query) {
    const found = shadersMatching(query);
    fill(byId("matches"), query.trim() !== "" && `${formatNumber(found.length)} found`);
    this.list.active = 0;
    this.list.setItems(found);
    this.list.scrollTo(0);
  }

  #drawRow(shader) {
    const { name, status, failure, standing } = shader;
    const tone = standing?.tone ?? STATUS_TONES[status];
    const lines = nameLines(name).map((line) => squeezed("span", line, line.length > NAME_WIDTH ? 10 : 0));
    const words = subtitle(shader);
    const small = el(`span.small.clip.${standing || failure ? tone : "dim"}`, { title: words }, words);
    return el(
      "a.item",
      { href: linkTo(shader), title: name, "aria-current": shader === this.#selected },
      el(`span.dot.${tone}`),
      el("span.grow", {}, el("span.name", {}, lines), small),
    );
  }
}

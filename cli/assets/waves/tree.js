// The sidebar of the wave page: the waves of one capture, under their PCs or their hardware units.

import { byId, chip, el, formatNumber, present } from "../shell/dom.js";
import { ItemList } from "../shell/virtual-list.js";
import { toneOf } from "./data.js";
/** @import { Capture, Wave } from "./data.js" */

/**
 * A heading of the tree, with the waves under it.
 * @typedef {object} Branch
 * @property {string} key Stays the same from capture to capture, so that an open branch stays open.
 * @property {Wave[]} waves
 * @property {string} label
 * @property {string} [detail]
 * @property {string} [title]
 * @property {string | boolean | null} trouble
 * @property {string | null} [change]
 */

/** @returns {Branch[]} */
function branchesByUnit(capture) {
  const units = Map.groupBy(capture.waves, ({ id }) => id.split(".simd")[0]);
  return Array.from(units, ([key, waves]) => ({ key, label: key, waves, trouble: waves.some((wave) => wave.trouble) }));
}

/** @returns {Branch[]} */
function branchesByPc(capture) {
  return capture.groups.map(({ pc, vmid, place, instruction, trouble, change, waves }) => {
    const position = place.includes("+") ? `+${place.split("+")[1]}` : pc;
    return {
      key: [vmid, pc, trouble, change].join(),
      label: instruction ?? pc ?? "unread",
      detail: present([change, trouble ?? position]).join(" · "),
      title: `${pc ?? "unread"} (${place}) ${instruction ?? ""}`,
      waves: waves.map((id) => capture.wavesById.get(id)),
      trouble,
      change,
    };
  });
}

/** Whether a wave's row should show for `query`, which is in lower case. */
function matches(wave, query) {
  // The headline counts waves as "halted" and as "trapped or faulted", whatever their state is called.
  const states = present([wave.state.toLowerCase(), wave.halted && "halted", wave.trouble && "trapped or faulted"]);
  // A search for "halted" must not find "not halted", so a negated state matches only from its start.
  if (states.some((state) => (state.startsWith("not ") ? state.startsWith(query) : state.includes(query)))) return true;
  return [wave.id, wave.pc, wave.change, wave.instruction].some((text) => text?.toLowerCase().includes(query));
}

export class WaveTree {
  /** @type {Capture} */
  #capture;
  #selectedId;
  #isByUnit = false;
  /** Whether each branch is open, by its key. A branch that is not in here is open only during a search. */
  #isOpen = new Map();
  /** The ids of the waves that match the search, in order, with those in closed branches. */
  #matchingIds = [];

  /** @param {(id: string) => void} onChoose */
  constructor(onChoose) {
    this.onChoose = onChoose;
    this.list = new ItemList(byId("tree"), 26, (row) => this.#drawRow(row));
    byId("search").oninput = () => this.#layOut();
    byId("by-unit").onclick = () => this.toggleArrangement();
  }

  toggleArrangement() {
    this.#isByUnit = !this.#isByUnit;
    byId("by-unit").ariaPressed = String(this.#isByUnit);
    this.select(this.#capture, this.#selectedId);
  }

  /**
   * Shows the waves of `capture`, with the wave `id` selected.
   * @param {Capture} capture
   * @param {string | undefined} id
   * @param {boolean} [opensBranch] Whether to open the branch that holds the wave.
   */
  select(capture, id, opensBranch = true) {
    this.#capture = capture;
    this.#selectedId = id;
    const branch = this.#branches().find(({ waves }) => waves.some((wave) => wave.id === id));
    if (branch && opensBranch) this.#isOpen.set(branch.key, true);
    this.#layOut();
    this.list.select(this.list.items.findIndex((row) => row.wave && row.wave.id === id));
  }

  /** @param {number} by 1 chooses the next wave, and -1 the previous one. */
  move(by) {
    const id = this.#matchingIds[this.#matchingIds.indexOf(this.#selectedId) + by];
    if (id) this.onChoose(id);
  }

  #branches() {
    return this.#isByUnit ? branchesByUnit(this.#capture) : branchesByPc(this.#capture);
  }

  #layOut() {
    // The reader may have copied an id from umr, whose `sh` is `sa` in the page's ids.
    const typed = byId("search").value.trim().toLowerCase();
    const query = typed.replace(/\.sh(?=\d)/, ".sa");
    const rows = [];
    this.#matchingIds = [];
    for (const branch of this.#branches()) {
      const waves = query ? branch.waves.filter((wave) => matches(wave, query)) : branch.waves;
      if (waves.length === 0) continue;
      const isOpen = this.#isOpen.get(branch.key) ?? Boolean(query);
      rows.push({ branch, count: waves.length, isOpen });
      for (const wave of waves) {
        this.#matchingIds.push(wave.id);
        if (isOpen) rows.push({ wave });
      }
    }
    if (rows.length === 0) rows.push({ note: query ? "No wave matches." : "No active waves." });
    this.list.setItems(rows);
  }

  #drawRow(row) {
    if (row.wave) return this.#drawWave(row.wave);
    if (row.branch) return this.#drawBranch(row);
    return el("div.item.dim", {}, row.note);
  }

  #drawWave(wave) {
    const detail = present([this.#isByUnit && wave.change, wave.state]).join(" · ");
    return el(
      "div.item.leaf",
      { role: "button", "aria-current": wave.id === this.#selectedId, onclick: () => this.onChoose(wave.id) },
      el("span.grow.clip.mono", {}, wave.id),
      el(`span.small.${toneOf(wave) || "dim"}`, {}, detail),
    );
  }

  #drawBranch({ branch, count, isOpen }) {
    const toggle = () => {
      this.#isOpen.set(branch.key, !isOpen);
      this.#layOut();
    };
    const hidesSelected = !isOpen && branch.waves.some(({ id }) => id === this.#selectedId);
    return el(
      "div.item.branch",
      { role: "button", "aria-expanded": isOpen, "aria-current": hidesSelected, title: branch.title, onclick: toggle },
      el("span.twist", {}, isOpen ? "▾" : "▸"),
      chip(formatNumber(count), toneOf(branch)),
      el("span.grow.clip.mono", {}, branch.label),
      el(`span.small.${toneOf(branch) || "dim"}`, {}, branch.detail),
    );
  }
}

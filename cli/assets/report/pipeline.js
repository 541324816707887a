// Shows a shader's pipeline: as the list in the second sidebar, as the timeline above the panes, and
// as the title of the selected entry.

import { byId, el, fill, formatDuration, formatNumber, squeezed } from "../shell/dom.js";
import { Sidebar } from "../shell/page.js";
import { ItemList } from "../shell/virtual-list.js";
import { isComparison } from "./data.js";
import { hiddenChange, shownDiff } from "./model.js";
/** @import { ShaderRow } from "./data.js" */
/** @import { DumpPair, Entry } from "./model.js" */

const STEP_ICONS = { stage: "▫", pass: "●", edit: "◆", dump: "≡" };
/** How many steps get a segment of their own in the timeline. */
const MAX_SEGMENTS = 150;

const hasFailed = (step) => step.state === "failed";
const changedNothing = (step) => step.state === "unchanged";
const isIdle = (step) => changedNothing(step) || step.state === "skipped";

/** The title of `step` below the heading of its part. */
function titleInPart({ title, part }) {
  return part !== undefined && title.endsWith(`@${part}`) ? title.slice(0, -part.length - 1) : title;
}

/** A step of a pair stands for the pair. */
const stepOf = (entry) => entry.steps?.findLast(Boolean) ?? entry;

function stepTone(step) {
  if (hasFailed(step)) return "bad";
  if (isIdle(step) || step.kind === "stage") return "dim";
  return step.kind === "dump" ? "" : "changed";
}

function stepIcon(step) {
  if (hasFailed(step)) return "✕";
  return isIdle(step) ? "○" : STEP_ICONS[step.kind];
}

/** How many lines `change` adds and removes, as in "+3 −1". */
function changeCounts(change, texts) {
  if (!change) return [];
  const hidden = hiddenChange(change, texts);
  if (hidden) return [el("span.small.dim", {}, `only ${hidden} changed`)];
  let [totalRemoved, totalAdded] = [0, 0];
  for (const [, removed, , added] of shownDiff(change, texts).diff) {
    totalRemoved += removed;
    totalAdded += added;
  }
  return [
    totalAdded > 0 && el("span.small.good", {}, `+${formatNumber(totalAdded)} `),
    totalRemoved > 0 && el("span.small.bad", {}, `−${formatNumber(totalRemoved)} `),
  ];
}

const RELATIONS = {
  unknown: { sign: "?", tone: "dim", meaning: "no dump or digest compares A and B here" },
  same: { sign: "=", tone: "dim", meaning: "the same in A and B" },
  different: { sign: "≠", tone: "warn", meaning: "A and B differ" },
};

/** How the IR of A relates to that of B at a step pair. */
function relationAt({ isSame, change, texts }) {
  if (isSame === null) return RELATIONS.unknown;
  if (isSame) return RELATIONS.same;
  const hidden = hiddenChange(change, texts);
  return hidden ? { sign: "≈", tone: "dim", meaning: `A and B differ only in ${hidden}` } : RELATIONS.different;
}

function drawStep(step, attributes) {
  return el(
    `a.item.${stepTone(step)}`,
    attributes,
    el("span.icon", {}, stepIcon(step)),
    squeezed("span.name.grow", titleInPart(step), 2),
    ["skipped", "misreported"].includes(step.outcome) && el("span.small.warn", {}, step.outcome),
    step.believed && el("span.small.dim", {}, "believed"),
    changeCounts(step.change, step.side.texts),
    step.ns > 0 && !step.change && el("span.time.small.dim", {}, formatDuration(step.ns)),
  );
}

function drawStepPair(pair, attributes, isFirstDifference) {
  const [a, b] = pair.steps.map((step) => {
    if (!step) return el("span.name.grow.dim", {}, "–");
    return squeezed(`span.name.grow.${stepTone(step)}.${step.outcome === "skipped" ? "skipped" : ""}`, titleInPart(step), 2);
  });
  const { sign, tone, meaning } = relationAt(pair);
  const icon = el(`b.icon.${tone}`, { title: meaning }, sign);
  return el(`a.item.${isFirstDifference ? "divergence" : ""}`, attributes, a, icon, b);
}

/** The sidebar. A row of its list is an entry, an array of adjacent entries that changed nothing, or a part's name. */
export class PipelineList {
  sidebar = new Sidebar(byId("pipeline"), "Pipeline");
  list = new ItemList(byId("steps"), 25, (row) => this.#drawRow(row));
  /** @type {ShaderRow | undefined} */
  #shader;
  /** @type {Entry | undefined} */
  #selected;
  #showsUnchanged = false;
  /** The entries of the folds that the reader has clicked open. */
  #unfolded = new Set();

  /**
   * @param {(entry: Entry) => string} linkToEntry
   * @param {(entry: Entry) => void} onChoose
   */
  constructor(linkToEntry, onChoose) {
    this.linkToEntry = linkToEntry;
    this.onChoose = onChoose;
    byId("unfold").onclick = () => this.toggleUnchanged();
    byId("step-heads").hidden = !isComparison;
  }

  toggleUnchanged() {
    this.#showsUnchanged = !this.#showsUnchanged;
    this.#unfolded.clear();
    byId("unfold").ariaPressed = String(this.#showsUnchanged);
    this.select(this.#shader, this.#selected);
  }

  /**
   * @param {ShaderRow} shader
   * @param {Entry | undefined} entry
   */
  select(shader, entry) {
    this.#shader = shader;
    this.#selected = entry;
    this.#layOut();
    this.list.select(this.list.items.indexOf(entry));
  }

  /** @param {number} by 1 chooses the next entry that is not folded, and -1 the previous one. */
  move(by) {
    const entries = this.list.items.filter((row) => !Array.isArray(row) && typeof row !== "string");
    const next = entries[entries.indexOf(this.#selected) + by];
    if (next) this.onChoose(next);
  }

  #isFolded(entry) {
    if (this.#showsUnchanged || this.#unfolded.has(entry)) return false;
    if (entry === this.#selected || entry === this.#shader.firstDifference) return false;
    if (!isComparison) return changedNothing(entry);
    // A step that only one of two compiles has is a difference, even if the step changed nothing.
    const steps = entry.steps.filter((_, index) => this.#shader.sides[index]);
    return steps.every((step) => step && changedNothing(step));
  }

  #layOut() {
    const rows = [];
    let lastPart;
    for (const entry of this.#shader?.pipeline ?? []) {
      const { part } = stepOf(entry);
      if (part !== undefined && part !== lastPart) rows.push(part);
      lastPart = part;
      if (!this.#isFolded(entry)) rows.push(entry);
      else if (Array.isArray(rows.at(-1))) rows.at(-1).push(entry);
      else rows.push([entry]);
    }
    this.list.setItems(rows);
  }

  #drawRow(row) {
    if (typeof row === "string") return el("div.item.part", { title: row }, el("b.clip", {}, `@${row}`));
    const { depth = 0 } = Array.isArray(row) ? row[0] : row;
    const style = `padding-left: ${12 + Math.min(depth, 6) * 12}px`;
    if (Array.isArray(row)) return this.#drawFold(row, style);
    const attributes = { href: this.linkToEntry(row), style, title: row.title, "aria-current": row === this.#selected };
    if (isComparison) return drawStepPair(row, attributes, row === this.#shader.firstDifference);
    return drawStep(row, attributes);
  }

  #drawFold(entries, style) {
    const onclick = () => {
      for (const entry of entries) this.#unfolded.add(entry);
      this.#layOut();
    };
    const titles = entries.slice(0, 40).map((entry) => titleInPart(stepOf(entry)));
    const title = titles.join(", ");
    const isBelieved = entries.some((entry) => (entry.steps ?? [entry]).some((step) => step?.believed));
    return el(
      "div.item.folded.dim",
      { role: "button", style, title, onclick },
      el("span.icon", {}, "▸"),
      el("span.clip", {}, `${formatNumber(entries.length)} ${isBelieved ? "believed " : ""}unchanged: ${title}`),
    );
  }
}

/**
 * Draws the steps in order, each as wide as its own time. Beyond the `MAX_SEGMENTS` slowest, adjacent
 * steps share a segment. A step pair has no time, so the report of two runs has no timeline.
 * @param {Entry[]} pipeline
 * @param {Entry | undefined} selected
 * @param {(entry: Entry) => string} linkToEntry
 */
export function showTimeline(pipeline, selected, linkToEntry) {
  const timed = pipeline.filter((step) => step.ns > 0);
  const totalNs = timed.reduce((sum, step) => sum + step.ns, 0);
  const slowest = new Set(timed.toSorted((a, b) => b.ns - a.ns).slice(0, MAX_SEGMENTS));
  const segments = [];
  for (const step of timed) {
    const last = segments.at(-1);
    if (slowest.has(step) || step === selected) segments.push({ step, ns: step.ns });
    else if (last && !last.step) last.ns += step.ns;
    else segments.push({ ns: step.ns });
  }
  const drawSegment = ({ step, ns }) => {
    const percent = (100 * ns) / totalNs;
    const title = `${step?.title ?? "quick passes"}: ${formatDuration(ns)}, ${percent.toFixed(1)}%`;
    const style = `flex: ${percent.toFixed(4)} 1 0`;
    if (!step) return el("span", { title, style });
    const classes = [step.kind, hasFailed(step) ? "bad" : "", percent < 5 ? "narrow" : ""];
    const attributes = { href: linkToEntry(step), title, style, "aria-current": step === selected };
    return el(`a.${classes.join(".")}`, attributes, step.title);
  };
  fill(byId("timeline"), segments.map(drawSegment));
}

function whatItDid(step) {
  if (hasFailed(step)) return "failed";
  if (step.is_elsewhere) return "changed by passes in other parts";
  if (step.has_same_text) return "same text, but its metadata and attributes are not printed";
  if (step.believed) return "seems to have changed nothing, which is only believed";
  if (step.outcome === "changed" && step.may_be_earlier) return "changed here or earlier";
  return step.kind === "edit" ? "changed between two passes" : (step.outcome ?? step.kind);
}

/**
 * Names the selected entry above the panes, and says what it did.
 * @param {Entry} entry
 * @param {DumpPair} dumps What the panes show of `entry`.
 */
export function showEntryTitle(entry, dumps) {
  let { title } = entry;
  let detail = "";
  let counts = changeCounts(dumps.change, dumps.side.texts);
  if (dumps.isAcross) {
    const relation = relationAt(entry);
    detail = relation.meaning;
    // The counts would only say "only ids changed" a second time.
    if (relation.sign === "≈") counts = [];
  } else {
    const step = isComparison ? entry.steps.find((step) => step?.side === dumps.side) : entry;
    if (step) {
      title = step.title;
      detail = whatItDid(step);
      if (step.ns > 0) detail += ` · ${formatDuration(step.ns)}`;
    }
  }
  const called = (isComparison ? entry.steps.toReversed() : [entry]).find((step) => step?.location);
  if (called) detail += ` · ${called.kind === "edit" ? "before" : "at"} ${called.location}`;
  if (called && counts.length > 0) detail += " ·";
  fill(byId("step-title"), el("b", {}, title), el("span.dim", {}, `${detail} `), counts);
}

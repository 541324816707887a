// What follows from the report's data: each shader's pipeline, and which dumps to show at each point of it.
//
// A shader has one side for each run: its compile in that run. Its pipeline is a list of entries,
// which the reader steps through. In the report of one run, an entry is a `Step` of the only side. In
// the report of two runs, an entry is a `StepPair`: a step of A beside the same step of B.
//
// Whether a step failed, changed the IR or differs from the other run is decided by the command, in
// `cli/src/pages/report/`. The scripts only show those answers.

import { fragmentLink, unpack } from "../shell/page.js";
import { TextStore, data, isComparison } from "./data.js";
/** @import { Change, Diff, ShaderDetail, ShaderRow, Side, Standing, Step } from "./data.js" */

/**
 * In `steps` and `states`, A comes first. Either element may be `undefined`.
 * @typedef {object} StepPair
 * @property {Step[]} steps
 * @property {Step[]} states The steps whose dumps show the IR of each side at this point.
 * @property {boolean | null} isSame Null if neither dumps nor digests compare the two sides here.
 * @property {Change} [change] From the IR of A to that of B.
 * @property {string} title
 * @property {string} [key] The pair's name in links.
 * @property {TextStore} texts
 */

/** @typedef {Step | StepPair} Entry */

/**
 * The two dumps to show for an entry.
 * @typedef {object} DumpPair
 * @property {Side} side The side that the dumps are of. If `isAcross`, B where B has a dump.
 * @property {Step} [before] The step whose dump goes on the left.
 * @property {Step} [after] The step whose dump goes on the right.
 * @property {Change} [change] From `before` to `after`.
 * @property {boolean} [isAcross] `before` is of A and `after` is of B.
 * @property {string} [note] What the reader must know, such as the passes that left no dump.
 */

export const SIDE_NAMES = isComparison ? ["A", "B"] : [""];
export const STATUS_TONES = { ok: "good", failed: "bad", crashed: "bad", running: "warn", unfinished: "warn" };

/** What the reader has switched on. It stays so from shader to shader. */
export const options = { matchesIds: true, ignoresSpace: false, showsAllLines: false };

/** Gives each item a unique `key` for links: `blur`, then `blur~2` for the next item of that name. */
export function assignKeys(items, nameOf) {
  const taken = new Set();
  const counts = new Map();
  for (const item of items) {
    const name = nameOf(item);
    // Another item may really be called `blur~2`.
    do {
      const count = (counts.get(name) ?? 0) + 1;
      counts.set(name, count);
      item.key = count === 1 ? name : `${name}~${count}`;
    } while (taken.has(item.key));
    taken.add(item.key);
  }
}

assignKeys(data.shaders, (shader) => shader.name);

/**
 * @param {ShaderRow} shader
 * @param {Entry} [entry]
 * @param {{ view?: string, side?: string }} [how] The values that `main.js` describes.
 */
export function linkTo(shader, entry, { view, side } = {}) {
  return fragmentLink({ shader: shader?.key, pass: entry?.key, side, view });
}

/**
 * Whether the compile wrote a dump at `step`, even one that the page cannot show.
 * @param {Step} step
 */
export const hasDump = (step) => step.text !== undefined || step.omitted === true;

/**
 * Whether the page holds the lines of a dump at `step`.
 * @param {Step} step
 */
export const hasLines = (step) => step.text !== undefined && !step.side.texts.isNote(step.text);

/** @param {Step} step */
export const isInput = (step) => step.kind === "dump" && step.title === "input";

/**
 * The diff to show for `change`. While Match ids is on, the new dump may be shown in the ids of the
 * old one, and `matchedText` is then the id of that text.
 * @param {Change} change
 * @param {TextStore} texts
 * @returns {{ diff: Diff, matchedText?: number }}
 */
export function shownDiff(change, texts) {
  const { diff, spaceless = diff, text } = (options.matchesIds && change.matched) || change;
  return { diff: texts.diffs[options.ignoresSpace ? spaceless : diff], matchedText: text };
}

/**
 * Whether `change` only renumbers ids, and Match ids is on, so that its diff is empty.
 * @param {Change | undefined} change
 */
function isHiddenRenumbering(change) {
  return options.matchesIds && change?.matched?.only_ids === true;
}

/**
 * What `change` alters, such as "ids", if the switches hide all of it. Its diff is then empty.
 * @param {Change | undefined} change
 * @param {TextStore} texts
 */
export function hiddenChange(change, texts) {
  if (isHiddenRenumbering(change)) return "ids";
  if (!change || shownDiff(change, texts).diff.length > 0) return undefined;
  return options.matchesIds && change.matched ? "ids and white space" : "white space";
}

/**
 * How a shader differs between the runs, such as "hurt from dce:1".
 * @param {Standing} standing
 */
export function standingWords({ words, from, is_certain: isCertain, is_stop: isStop }) {
  if (from === null) return words;
  if (isStop) return `${words} at ${from}`;
  const lead =
    { differs: "first differs at", hurt: "hurt from", helped: "helped from" }[words] ?? `${words}; differs at`;
  return `${lead} ${from}${isCertain ? "" : " or earlier"}`;
}

/** Adds the fields that `data.js` lists as added to a side and its steps. */
function linkSide(side, name, texts) {
  side.name = name;
  side.texts = texts;
  assignKeys(side.steps, (step) => step.title);
  for (const [index, step] of side.steps.entries()) {
    step.side = side;
    step.index = index;
    step.depth ??= 0;
  }
}

/** The index of the first step that `step` encloses, or else that of `step` itself. */
function firstEnclosed(step) {
  if (step.kind !== "stage") return step.index;
  let first = step.index;
  for (let index = step.index - 1; index >= 0; index--) {
    const earlier = step.side.steps[index];
    if (earlier.part !== step.part) break;
    if (earlier.kind === "dump") continue;
    if (earlier.depth <= step.depth) break;
    first = index;
  }
  return first;
}

/** A stage is recorded when it ends, after the steps that it encloses. A reader expects it above them. */
function inReadingOrder(steps) {
  const starts = steps.map(firstEnclosed);
  return steps.toSorted((a, b) => starts[a.index] - starts[b.index] || a.depth - b.depth);
}

/** @returns {StepPair[]} */
function stepPairs(detail, texts) {
  const stepsAt = (indices) => indices.map((index, side) => detail.sides[side]?.steps[index]);
  const pairs = detail.rungs.map((stored) => {
    const steps = stepsAt(stored.steps);
    const { title } = steps[1] ?? steps[0];
    const { is_same: isSame, stopped, change } = stored;
    return { steps, states: stepsAt(stored.states), isSame, stopped, change, title, texts };
  });
  assignKeys(pairs, (pair) => pair.title);
  return pairs;
}

/** The entry of the step `opens_at`. Two runs that end well and never differ open at their end. */
function entryToOpen({ steps, status, opens_at: opensAt }, pipeline) {
  const step = steps[opensAt];
  if (!isComparison) return step ?? pipeline.at(status === "ok" ? 0 : -1);
  if (status === "ok" || !step) return pipeline.at(-1);
  return pipeline.find((pair) => pair.steps.includes(step)) ?? pipeline.at(-1);
}

/**
 * Unpacks the steps and dumps of `shader`, and gives it `sides`, `pipeline`, `firstDifference` and
 * `defaultEntry`. A shader whose steps did not fit in the page gets no sides and an empty pipeline.
 * @param {ShaderRow} shader
 */
export async function loadShader(shader) {
  if (shader.packed === undefined) {
    shader.sides = [];
    shader.pipeline = [];
    return;
  }
  /** @type {ShaderDetail} */
  const detail = await unpack(shader.packed);
  // Another call for the same shader may have finished during the wait.
  if (shader.pipeline) return;

  const texts = new TextStore(detail);
  for (const [index, side] of detail.sides.entries()) {
    if (side) linkSide(side, SIDE_NAMES[index], texts);
  }
  const pairs = stepPairs(detail, texts);
  shader.sides = detail.sides;
  shader.pipeline = isComparison ? pairs : inReadingOrder(detail.sides[0].steps);
  shader.firstDifference = pairs[detail.first];
  shader.defaultEntry = shader.firstDifference ?? entryToOpen(detail.sides.findLast(Boolean), shader.pipeline);
}

const dumpAdvice = (side, more = "") => (side?.is_imported ? "" : ` The flag DUMP_AFTER_PASSES dumps every pass${more}.`);

/** @returns {DumpPair} */
function dumpsOfStep(step) {
  const { side, change, unseen: undumped } = step;
  if (change) {
    const note = undumped && `This diff may include changes by passes with no dump here: ${undumped}.`;
    return { side, before: side.steps[step.since], after: step, change, note };
  }
  if (hasDump(step) && !isInput(step)) {
    const isFragment = step.attached && step.kind === "pass";
    return { side, after: step, note: isFragment && "The log has only this piece of the IR." };
  }

  // A step without a dump shows the IR as it was last dumped.
  const after = side.steps[step.ir];
  const notes = [];
  if (step.never_ended) {
    const shown = after ? "This is the last IR before it." : "`shaderdump run` dumps the IR up to there.";
    notes.push(`${step.title} never ended. ${shown}`);
  }
  if (step.is_elsewhere) {
    notes.push("This stands for passes that are listed under other parts, and have changed this IR too.");
  } else if (undumped) {
    // The history is in memory, so a crash loses it.
    const history = side.status === "failed" ? ", and FAIL_HISTORY saves them with a failure" : "";
    notes.push(`No dump shows the IR after ${undumped}.${dumpAdvice(side, history)}`);
  }
  return { side, after, note: notes.join(" ") };
}

/** @returns {DumpPair} */
function dumpsAcross(shader, { states, change, isSame, stopped }) {
  const [before, after] = states;
  const side = after?.side ?? before?.side ?? shader.sides[1];
  if (before && after) return { side, before, after, change, isAcross: true };
  if (stopped !== undefined) {
    const note = `${SIDE_NAMES[stopped]} has no IR here, since its compile had stopped.`;
    return { side, before, after, note, isAcross: true };
  }

  const lacking = SIDE_NAMES.filter((_, index) => !states[index]).join(" or ");
  const digests = isSame === null ? "" : ` By their digests the two ${isSame ? "are the same" : "differ"}.`;
  const note = `No dump shows the IR of ${lacking} here.${digests}${dumpAdvice(side)}`;
  return { side, before, after, change, note, isAcross: true };
}

/**
 * @param {ShaderRow} shader
 * @param {Entry} entry
 * @param {string} [sideName] "A" or "B" asks for what the step did in that run, instead of A beside
 *   B. A shader that only one run has is always shown so.
 * @returns {DumpPair}
 */
export function dumpsAt(shader, entry, sideName) {
  if (!isComparison) return dumpsOfStep(entry);
  const index = shader.sides.includes(null) ? shader.sides.findIndex(Boolean) : SIDE_NAMES.indexOf(sideName);
  if (index < 0) return dumpsAcross(shader, entry);
  if (entry.steps[index]) return dumpsOfStep(entry.steps[index]);
  const note = `${SIDE_NAMES[index]} has no step ${entry.title}.`;
  return { side: shader.sides[index], after: entry.states[index], note };
}

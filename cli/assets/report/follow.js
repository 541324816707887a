// Follows what the reader is looking at from one dump to the next: a line, or a text with ids in it.
//
// A pass may renumber `%82 = OpDot` to `%57 = OpDot`. The instruction has not gone, so Find must look for
// the new spelling from there on. The command's id matching gives each such dump a second time, line for
// line, in the ids of the dump before it:
//
//     old dump        new dump        new dump in the old ids
//     %82 = OpDot     %57 = OpDot     %82 = OpDot
//
// So an id is translated by finding it in one of the last two texts, and reading the same word of the other.
//
// A number means something only in one dump. `Trace` therefore starts from a dump in which the reader saw
// the text, or else from the first that has it, and translates forwards and backwards from there.

import { Query } from "../shell/finder.js";
import { hasLines, options } from "./model.js";
/** @import { Diff, Side, Step } from "./data.js" */

/** An id of any IR is one of these. Matching may put primes after it. */
const WORD = /[%$]?\w+(?:\.\w+)*'*|[%$]/g;

/**
 * Respells `query` from the ids of `from` to those of `to`, which are the same text line for line.
 * Returns `undefined` if an id of the query is not in `from`, and means something else in `to`.
 * @param {Query | undefined} query
 * @param {string[]} from
 * @param {string[]} to
 */
export function translate(query, from, to) {
  if (!query) return undefined;
  const positionIn = (line, word) => (line.includes(word) ? (line.match(WORD)?.indexOf(word) ?? -1) : -1);
  // An IR may number each function from 0, so a line with the whole query knows best.
  const hit = from.findIndex((line) => query.isIn(line));
  let isTaken = false;
  const text = query.text.replace(WORD, (word) => {
    const isInHit = hit >= 0 && positionIn(from[hit], word) >= 0;
    const at = isInHit ? hit : from.findIndex((line) => positionIn(line, word) >= 0);
    if (at >= 0) return to[at]?.match(WORD)?.[positionIn(from[at], word)] ?? word;
    isTaken ||= to.some((line) => positionIn(line, word) >= 0);
    return word;
  });
  if (isTaken) return undefined;
  return text === query.text ? query : new Query(text);
}

/**
 * The id of the text that is the dump at `step` in the ids of the dump before, if Match ids is on and
 * the step has renumbered something.
 * @param {Step} step
 */
export function renumberedText({ change, text }) {
  const matched = change?.matched?.text;
  return options.matchesIds && matched !== text ? matched : undefined;
}

/** How each dump of one side spells a query. */
export class Trace {
  /** @type {Map<Step, Query | undefined>} */
  #queries = new Map();
  #typed;

  /**
   * @param {Side} side
   * @param {Query} query
   * @param {{ step: Step, query: Query }} [seen] A dump in which the reader sees the query, and its true spelling.
   */
  constructor(side, query, seen) {
    this.#typed = query;
    if (!options.matchesIds || !/[\d%$]/.test(query.text)) return;
    const dumps = side.steps.filter((step) => hasLines(step) && !step.attached);
    const nextOf = new Map(dumps.map((step) => [side.steps[step.since], step]));
    if (seen) this.#spread(seen.step, seen.query, nextOf);
    // Each part and each language has its own chain of dumps.
    for (const step of dumps) {
      if (this.#queries.has(step)) continue;
      if (side.texts.get(step.text).lines.some((line) => query.isIn(line))) this.#spread(step, query, nextOf);
    }
  }

  /** Gives a spelling to every dump in the chain of `start`. */
  #spread(start, query, nextOf) {
    const { steps, texts } = start.side;
    const linesOf = (id) => texts.get(id).lines;
    this.#queries.set(start, query);
    for (let [step, spelt] = [start, query]; step.since !== undefined; step = steps[step.since]) {
      const inOldIds = renumberedText(step);
      if (inOldIds !== undefined) spelt = translate(spelt, linesOf(step.text), linesOf(inOldIds));
      this.#queries.set(steps[step.since], spelt);
    }
    for (let [step, spelt] = [nextOf.get(start), query]; step; step = nextOf.get(step)) {
      const inOldIds = renumberedText(step);
      if (inOldIds !== undefined) spelt = translate(spelt, linesOf(inOldIds), linesOf(step.text));
      this.#queries.set(step, spelt);
    }
  }

  /**
   * The query in the true ids of the dump at `step`, or `undefined` if that dump has lost one of its ids.
   * @param {Step} step
   */
  queryAt(step) {
    return this.#queries.has(step) ? this.#queries.get(step) : this.#typed;
  }
}

/**
 * Where `line` of one text is in the other text of `diff`. A line that only one has goes to its edit.
 * @param {Diff} diff
 */
function lineAcross(line, diff, isForward) {
  let shift = 0;
  for (const [oldStart, removed, newStart, added] of diff) {
    const [start, count, otherStart, otherCount] = isForward
      ? [oldStart, removed, newStart, added]
      : [newStart, added, oldStart, removed];
    if (line < start) break;
    if (line < start + count) return otherStart + Math.min(line - start, otherCount);
    shift += otherCount - count;
  }
  return line + shift;
}

/**
 * Where `line` of the dump at `from` is in the dump at `to`. Returns `undefined` if neither dump follows
 * from the other.
 * @param {number} line
 * @param {Step} from
 * @param {Step} to
 */
export function followLine(line, from, to) {
  if (from.side !== to.side) return undefined;
  const { steps, texts } = from.side;
  const isForward = from.index < to.index;
  const [earlier, later] = isForward ? [from, to] : [to, from];
  const diffs = [];
  for (let step = later; step !== earlier; step = steps[step.since]) {
    if (step.since === undefined) return undefined;
    if (step.change) diffs.push(texts.diffs[(step.change.matched ?? step.change).diff]);
  }
  if (isForward) diffs.reverse();
  return diffs.reduce((moved, diff) => lineAcross(moved, diff, isForward), line);
}

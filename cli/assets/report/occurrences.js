// Searches all of a shader's dumps for the text in the Find box, and lists the steps at which the text
// appears or disappears. That answers questions such as "which pass added this OpPhi?".

import { byId, counted, el, fill, formatNumber } from "../shell/dom.js";
import { hasLines, isUndumpedPass, undumpedBetween } from "./model.js";
/** @import { Query } from "../shell/finder.js" */
/** @import { Side, Step } from "./data.js" */

/**
 * A step whose dump has another number of matching lines than the dump that it is compared with.
 * @typedef {object} CountChange
 * @property {Step} step
 * @property {number} before
 * @property {number} after
 * @property {boolean} isFirstDump There is no earlier dump to compare with.
 * @property {boolean} mayBeEarlier A pass between the two dumps left no dump, and may be the cause.
 */

const MAX_LISTED = 60;

/** @returns {CountChange[]} */
function countChanges({ steps, texts }, query) {
  const countByText = new Map();
  const countIn = ({ text }) => {
    if (!countByText.has(text)) countByText.set(text, texts.get(text).lines.filter((line) => query.isIn(line)).length);
    return countByText.get(text);
  };
  const changes = [];
  for (const step of steps) {
    if (!hasLines(step) || step.attached) continue;
    const earlier = steps[step.since];
    const before = earlier ? countIn(earlier) : 0;
    const after = countIn(step);
    if (before === after) continue;
    const mayBeEarlier = earlier !== undefined && undumpedBetween(earlier, step) !== "";
    changes.push({ step, before, after, isFirstDump: !earlier, mayBeEarlier });
  }
  return changes;
}

function describe({ before, after, isFirstDump }) {
  if (isFirstDump) return { words: "is in", tone: "" };
  if (before === 0) return { words: "appears in", tone: "good" };
  if (after === 0) return { words: "disappears in", tone: "bad" };
  return { words: `${formatNumber(before)} → ${formatNumber(after)} in`, tone: "dim" };
}

function drawChange(change, linkToStep) {
  const { step, before, after, mayBeEarlier } = change;
  const { words, tone } = describe(change);
  const title = `${counted(before, "line")} before, ${formatNumber(after)} after`;
  return el(
    `a.chip.${tone}`,
    { href: linkToStep(step), title },
    `${words} `,
    el("b", {}, step.title),
    mayBeEarlier && " or earlier",
  );
}

function drawSide(side, query, linkToStep) {
  let changes = countChanges(side, query);
  const isInNoDump = changes.length === 0;
  // Of too many changes, those to and from zero say the most.
  if (changes.length > MAX_LISTED) changes = changes.filter(({ before, after }) => before === 0 || after === 0);
  const unsearched = side.steps.filter((step) => step.omitted || isUndumpedPass(step)).length;
  return el(
    "p",
    {},
    el("span.dim", {}, side.name ? `In ${side.name}, ` : "", `“${query.text}”`, isInNoDump && " is in no dump"),
    changes.slice(0, MAX_LISTED).map((change) => drawChange(change, linkToStep)),
    changes.length > MAX_LISTED && el("span.dim", {}, `and ${changes.length - MAX_LISTED} more`),
    unsearched > 0 && el("span.warn", {}, `${counted(unsearched, "step")} with no dump here could not be searched`),
  );
}

/**
 * @param {(Side | null)[]} sides
 * @param {Query | undefined} query With no query, the list is emptied.
 * @param {(step: Step) => string} linkToStep
 */
export function showOccurrences(sides, query, linkToStep) {
  fill(byId("sightings"), query && sides.filter(Boolean).map((side) => drawSide(side, query, linkToStep)));
}

// Searches all of a shader's dumps for the text in the Find box, and lists the steps at which the text
// appears or disappears. That answers questions such as "which pass added this OpPhi?".

import { byId, counted, el, fill, formatNumber } from "../shell/dom.js";
import { renumberedText } from "./follow.js";
import { hasLines } from "./model.js";
/** @import { Query } from "../shell/finder.js" */
/** @import { Side, Step } from "./data.js" */
/** @import { Trace } from "./follow.js" */

/**
 * A step whose dump has another number of matching lines than the dump that it is compared with, or
 * spells them with other ids.
 * @typedef {object} CountChange
 * @property {Step} step
 * @property {number} before
 * @property {number} after
 * @property {string} [spelling] The query in the step's ids, if the step renumbered them, or if the text
 *   first shows here with other ids than were typed.
 */

/**
 * @typedef {object} StepLinks
 * @property {(step: Step) => string} linkTo The link to what a step did in its own run.
 * @property {(change: CountChange) => void} goTo Shows the step, at the line that came or went.
 */

const MAX_LISTED = 60;

/** @returns {CountChange[]} */
function countChanges({ steps, texts }, typed, trace) {
  const counts = new Map();
  const countIn = (text, query) => {
    if (!query) return 0;
    const key = `${text} ${query.text}`;
    if (!counts.has(key)) counts.set(key, texts.get(text).lines.filter((line) => query.isIn(line)).length);
    return counts.get(key);
  };
  const changes = [];
  for (const step of steps) {
    if (!hasLines(step) || step.attached) continue;
    const earlier = steps[step.since];
    const [oldQuery, query] = [trace.queryAt(earlier ?? step), trace.queryAt(step)];
    const before = earlier ? countIn(earlier.text, oldQuery) : 0;
    // Both counts are in the old ids, so a renumbering alone never changes a count.
    const inOldIds = before > 0 ? renumberedText(step) : undefined;
    const after = inOldIds === undefined ? countIn(step.text, query) : countIn(inOldIds, oldQuery);
    const known = before > 0 ? oldQuery : typed;
    const spelling = after > 0 && query?.text !== known.text ? query?.text : undefined;
    if (before !== after || spelling) changes.push({ step, before, after, spelling });
  }
  return changes;
}

function describe({ step, before, after }) {
  if (step.since === undefined) return { words: "is in", tone: "" };
  if (before === 0) return { words: "appears in", tone: "good" };
  if (after === 0) return { words: "disappears in", tone: "bad" };
  if (before === after) return { words: "renumbered in", tone: "dim" };
  return { words: `${formatNumber(before)} → ${formatNumber(after)} in`, tone: "dim" };
}

function drawChange(change, links) {
  const { step, before, after, spelling } = change;
  const { words, tone } = describe(change);
  const title = `${counted(before, "line")} before, ${formatNumber(after)} after`;
  const onclick = (event) => {
    // With one of these keys, the browser opens the link elsewhere.
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    links.goTo(change);
  };
  return el(
    `a.chip.${tone}`,
    { href: links.linkTo(step), title, onclick },
    `${words} `,
    el("b", {}, step.title),
    step.may_be_earlier && " or earlier",
    spelling && `, ${before > 0 ? "to" : "as"} “${spelling}”`,
  );
}

function drawSide(side, query, trace, links) {
  let changes = countChanges(side, query, trace);
  const isInNoDump = changes.length === 0;
  // Of too many changes, those to and from zero say the most.
  if (changes.length > MAX_LISTED) changes = changes.filter(({ before, after }) => before === 0 || after === 0);
  const { name, unsearched } = side;
  return el(
    "p",
    {},
    el("span.dim", {}, name ? `In ${name}, ` : "", `“${query.text}”`, isInNoDump && " is in no dump"),
    changes.slice(0, MAX_LISTED).map((change) => drawChange(change, links)),
    changes.length > MAX_LISTED && el("span.dim", {}, `and ${changes.length - MAX_LISTED} more`),
    unsearched > 0 && el("span.warn", {}, `${counted(unsearched, "step")} with no dump here could not be searched`),
  );
}

/**
 * @param {Query | undefined} query
 * @param {Map<Side, Trace>} traces With no query there are none, and the list is emptied.
 * @param {StepLinks} links
 */
export function showOccurrences(query, traces, links) {
  fill(
    byId("sightings"),
    Array.from(traces, ([side, trace]) => drawSide(side, query, trace, links)),
  );
}

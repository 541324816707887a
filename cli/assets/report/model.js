// The page's data, as `src/pages/report/data.rs` writes it, and what follows from it.
//
// A shader has one side for each run. Its pipeline is a list of stops: the steps of its one side, or
// else rungs, each of which is a step of A beside the same step of B.

const data = pageData();
const isComparison = data.summary !== null;
const SIDE_NAMES = isComparison ? ["A", "B"] : [""];

/** Gives each item a `key` for links: its name, numbered from the second of that name on. */
function assignKeys(items, nameOf) {
  const taken = new Set();
  const counts = new Map();
  for (const item of items) {
    const name = nameOf(item);
    do {
      const count = (counts.get(name) ?? 0) + 1;
      counts.set(name, count);
      item.key = count === 1 ? name : `${name}~${count}`;
    } while (taken.has(item.key));
    taken.add(item.key);
  }
}

assignKeys(data.shaders, (shader) => shader.name);

const STATUS_TONES = { ok: "good", failed: "bad", crashed: "bad", running: "warn", unfinished: "warn" };

const hasDump = (step) => step.text !== undefined || step.omitted === true;

const isInput = (step) => step.kind === "dump" && step.title === "input";

const changedNothing = (step) =>
  step.kind === "pass" && !hasDump(step) && ["unchanged", "abandoned"].includes(step.outcome);

/** A pass that may have changed the IR, and left no dump of it. */
const isUnseen = (step) => step.kind === "pass" && !changedNothing(step) && step.outcome !== "skipped" && !step.isShown;

const hasFailed = (step) => step.outcome === "failed" || step.title === step.side.failure?.place;

function prepareSide(side, name, texts) {
  const { steps } = side;
  assignKeys(steps, (step) => step.title);
  for (const [index, step] of steps.entries()) {
    const isShown = step.text !== undefined && !texts.isNote(step.text);
    Object.assign(step, { side, index, isShown, start: index, depth: step.depth ?? 0 });
    for (let at = index - 1; step.kind === "stage" && at >= 0; at--) {
      if (steps[at].part !== step.part) break;
      if (steps[at].kind === "dump") continue;
      if (steps[at].depth <= step.depth) break;
      step.start = at;
    }
  }
  // The index has a stage after what it encloses, and a reader wants it before.
  Object.assign(side, { name, texts, ordered: steps.toSorted((a, b) => a.start - b.start || a.depth - b.depth) });
}

/** Gives a shader its `sides` and `stops`, and the `first` stop to show. With no room for them it has none. */
async function load(shader) {
  const detail = shader.packed === undefined ? undefined : await unpack(shader.packed);
  if (shader.stops) return;
  if (!detail) return Object.assign(shader, { sides: [], stops: [] });
  const { sides, rungs } = detail;
  const texts = new Texts(detail);
  sides.forEach((side, at) => side && prepareSide(side, SIDE_NAMES[at], texts));
  for (const rung of rungs) {
    for (const field of ["steps", "states"]) rung[field] = rung[field].map((index, at) => sides[at]?.steps[index]);
    Object.assign(rung, { texts, title: (rung.steps[1] ?? rung.steps[0]).title });
  }
  assignKeys(rungs, (rung) => rung.title);
  const stops = isComparison ? rungs : sides[0].ordered;
  const divergence = rungs[detail.first];
  Object.assign(shader, { sides, stops, divergence, first: divergence ?? firstStop(sides.findLast(Boolean), stops) });
}

/** The failure, or else the first change. */
function firstStop({ failure, status }, stops) {
  if (failure) return stops.findLast((stop) => stop.title === failure.place) ?? stops.at(-1);
  if (status !== "ok" || isComparison) return stops.at(-1);
  return stops.find((step) => step.change) ?? stops.findLast(hasDump) ?? stops[0];
}

/** What the reader has switched on. It holds from shader to shader. */
const options = { matchesIds: true, showsAllLines: false };

/** The edits of a change, and the new text if that is shown in other ids than its own. */
function editsOf(change, texts) {
  const matched = options.matchesIds ? change.matched : undefined;
  return { diff: texts.diffs[(matched ?? change).diff], renamed: matched?.text };
}

const isRenumbering = (change, texts) => texts.diffs[change.matched?.diff]?.length === 0;

const linkTo = (shader, stop, { view, side } = {}) => fragment.link({ shader: shader?.key, pass: stop?.key, side, view });

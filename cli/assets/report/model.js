// The page's data, as `src/report/data.rs` writes it, and what follows from it.

const data = pageData();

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

const splitLines = (text) => text.split("\n").slice(0, -1);

function applyDiff(old, diff, added) {
  const lines = [];
  let [kept, taken] = [0, 0];
  for (const [start, gone, , come] of diff) {
    while (kept < start) lines.push(old[kept++]);
    for (let left = come; left > 0; left--) lines.push(added[taken++]);
    kept += gone;
  }
  return lines.concat(old.slice(kept));
}

/** The few texts that were last asked for, since the next is usually one edit away. */
const recentTexts = new Map();

/** Gives `{ lines, language }` or `{ note }`. */
function textOf(id) {
  if (data.texts[id].note !== undefined) return data.texts[id];
  const edits = [];
  let at = id;
  for (; !recentTexts.has(at) && data.texts[at].base !== undefined; at = data.texts[at].base) {
    edits.push(data.texts[at]);
  }
  const root = data.texts[at];
  let { lines, language } = recentTexts.get(at) ?? { ...root, lines: splitLines(root.lines) };
  for (const { diff, added } of edits.reverse()) {
    lines = applyDiff(lines, data.diffs[diff], splitLines(added));
  }
  if (recentTexts.size >= 8) recentTexts.delete(recentTexts.keys().next().value);
  recentTexts.set(id, { lines, language });
  return { lines, language };
}

const hasDump = (step) => step.text !== undefined || step.omitted === true;

const changedNothing = (step) =>
  step.kind === "pass" && !hasDump(step) && ["unchanged", "abandoned"].includes(step.outcome);

/** A pass that may have changed the IR, and left no dump of it. */
const isUnseen = (step) =>
  step.kind === "pass" &&
  !changedNothing(step) &&
  step.outcome !== "skipped" &&
  (step.text === undefined || data.texts[step.text].note !== undefined);

function lineCounts(step) {
  const sum = (field) => data.diffs[step.diff].reduce((total, change) => total + change[field], 0);
  return { removed: sum(1), added: sum(3) };
}

/** A shader's steps for reading: the index has a stage after what it encloses, and this before. */
function stepsOf(shader) {
  if (shader.steps) return shader.steps;
  const recorded = shader.detail?.steps ?? [];
  assignKeys(recorded, (step) => step.title);
  for (const [index, step] of recorded.entries()) {
    Object.assign(step, { index, start: index, depth: step.depth ?? 0 });
    for (let at = index - 1; step.kind === "stage" && at >= 0; at--) {
      if (recorded[at].part !== step.part) break;
      if (recorded[at].kind === "dump") continue;
      if (recorded[at].depth <= step.depth) break;
      step.start = at;
    }
  }
  return (shader.steps = recorded.toSorted((a, b) => a.start - b.start || a.depth - b.depth));
}

const inputOf = (shader) =>
  stepsOf(shader).find((step) => step.kind === "dump" && step.title === "input");

/** Where a shader opens: at its failure, or else at its first change. */
function firstStep(shader) {
  const steps = stepsOf(shader);
  if (shader.failure) return steps.findLast((step) => step.title === shader.failure.place) ?? steps.at(-1);
  if (shader.status !== "ok") return steps.at(-1);
  return steps.find((step) => step.diff !== undefined) ?? steps.findLast(hasDump) ?? steps[0];
}

const linkTo = (shader, step, view) => fragment.link({ shader: shader?.key, pass: step?.key, view });

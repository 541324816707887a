// Which two dumps a stop puts beside each other, and what the reader must know of them.
//
// A scene has the steps `before` and `after`, whose dumps are shown, and the `change` between them.
// Either may be absent. `isAcross` says that one is of A and the other of B.

const leftOut = (what, shader) =>
  `${what} left out to keep this page small. Make a report with --shaders ${shader.hash}, or a larger --max-size.`;

/** Names the passes after one step and up to another whose changes no dump shows. */
function unseenBetween(from, to) {
  const passes = to.side.steps.slice((from?.index ?? -1) + 1, to.index + 1).filter(isUnseen);
  const names = passes.slice(0, 5).map((pass) => pass.title).join(", ");
  return passes.length > 5 ? `${names} and ${passes.length - 5} more` : names;
}

function sceneOfStep(step) {
  const { side } = step;
  if (step.change) {
    const before = side.steps[step.since];
    const unseen = unseenBetween(before, step);
    const note = unseen && `This diff may include changes by passes with no dump here: ${unseen}.`;
    return { side, before, after: step, change: step.change, note };
  }
  const isIr = (other) => hasDump(other) && !isInput(other) && !other.attached;
  // A step without a dump shows the IR as it last stood.
  const after = hasDump(step) && !isInput(step) ? step : side.steps.slice(0, step.index).findLast(isIr);
  const unseen = after === step ? "" : unseenBetween(after, step);
  const note = unseen &&
    `No dump shows the IR after ${unseen}. The flag DUMP_AFTER_PASSES dumps every pass, and FAIL_HISTORY saves them with a failure.`;
  return { side, after, note };
}

function sceneAcross(shader, { states: [before, after], change, is_same: isSame }) {
  const lacking = SIDE_NAMES.filter((_, at) => ![before, after][at]).join(" or ");
  const digests = isSame === null ? "" : ` By their digests the two ${isSame ? "are the same" : "differ"}.`;
  const note = lacking && `No dump shows the IR of ${lacking} here.${digests} The flag DUMP_AFTER_PASSES dumps every pass.`;
  return { side: after?.side ?? before?.side ?? shader.sides[1], before, after, change, note, isAcross: true };
}

/** `sideName` asks for what a rung's step did in that run alone. */
function sceneOf(shader, stop, sideName) {
  if (!isComparison) return sceneOfStep(stop);
  const only = shader.sides.includes(null) ? shader.sides.findIndex(Boolean) : SIDE_NAMES.indexOf(sideName);
  if (only < 0) return sceneAcross(shader, stop);
  if (stop.steps[only]) return sceneOfStep(stop.steps[only]);
  return { side: shader.sides[only], after: stop.states[only], note: `${SIDE_NAMES[only]} has no step ${stop.title}.` };
}

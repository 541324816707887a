// In which steps the text that is sought appears, and in which it disappears.

const MAX_SIGHTINGS = 60;

/** The dumps of a side in which the number of lines with a hit is not that of the dump before. */
function sightings({ steps, texts }, query) {
  const counts = new Map();
  const countIn = ({ text }) => {
    if (!counts.has(text)) counts.set(text, texts.get(text).lines.filter((line) => query.isIn(line)).length);
    return counts.get(text);
  };
  return steps.filter((step) => step.isShown && !step.attached).flatMap((step) => {
    const earlier = steps[step.since];
    const [before, after] = [earlier ? countIn(earlier) : 0, countIn(step)];
    const isSure = !earlier || !unseenBetween(earlier, step);
    return before === after ? [] : [{ step, before, after, isFirst: !earlier, isSure }];
  });
}

/** `link(step)` gives the URL of what a step did. */
function showSightings(sides, query, link) {
  const draw = ({ step, before, after, isFirst, isSure }) => {
    const [words, tone] = isFirst ? ["is in", ""] : before === 0 ? ["appears in", "good"] :
      after === 0 ? ["disappears in", "bad"] : [`${number(before)} → ${number(after)} in`, "dim"];
    const title = `${counted(before, "line")} before, ${number(after)} after`;
    return el(`a.chip.${tone}`, { href: link(step), title }, `${words} `, el("b", {}, step.title), !isSure && " or earlier");
  };
  const rowOf = (side) => {
    const all = sightings(side, query);
    const turns = all.length <= MAX_SIGHTINGS ? all : all.filter(({ before, after }) => before === 0 || after === 0);
    const gaps = side.steps.filter((step) => step.omitted || isUnseen(step)).length;
    return el(
      "p",
      {},
      el("span.dim", {}, side.name ? `In ${side.name}, ` : "", `“${query.text}”`, all.length === 0 && " is in no dump"),
      turns.slice(0, MAX_SIGHTINGS).map(draw),
      turns.length > MAX_SIGHTINGS && el("span.dim", {}, `and ${turns.length - MAX_SIGHTINGS} more`),
      gaps > 0 && el("span.warn", {}, `${counted(gaps, "step")} with no dump here could not be searched`),
    );
  };
  fill(byId("sightings"), query && sides.filter(Boolean).map(rowOf));
}

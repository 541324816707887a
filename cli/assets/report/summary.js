// What is known of one shader as a whole: how it ended, its metrics and its messages.

const MAX_FIGURES = 500;

function failureReport({ status, failure, facts = [], marks = [], name }) {
  const side = name && chip(name);
  if (!failure) {
    const why = {
      unfinished: "Its record stops here: the process died, or the run's budget ran out.",
      running: "It was still compiling when this page was made.",
    }[status];
    return why && el("div", {}, el("p", {}, side, why), factList(facts));
  }
  const { line, column } = marks.find((mark) => !mark.is_definition) ?? {};
  const position = present([
    line !== undefined && `line ${line + 1}`,
    typeof column === "number" && `column ${column + 1}`,
    failure.offset !== null && `byte ${failure.offset}`,
  ]);
  return el(
    "div",
    {},
    side,
    el("b.bad", {}, `${status === "crashed" ? "Crashed" : "Failed"} in ${failure.place}`),
    position.length > 0 && el("span.dim", {}, ` at ${position.join(", ")} of the input`),
    el("pre", {}, failure.error),
    facts.length > 0 && factList(facts),
  );
}

/** Each metric once, with the values of both sides where they differ. */
function metricRows(sides) {
  const all = sides.map(({ metrics }) => new Map(metrics));
  return [...new Set(all.flatMap((metrics) => [...metrics.keys()]))].map((name) => {
    const values = new Set(all.map((metrics) => (metrics.has(name) ? number(metrics.get(name)) : "none")));
    return [name, el(values.size > 1 ? "b" : "span", {}, [...values].join(" → "))];
  });
}

function showShaderSummary(shader) {
  const { name, hash, status, ns, standing } = shader;
  fill(
    byId("heading"),
    squeezed("h2", name),
    standing ? chip(standingWords(standing), standing.tone) : [chip(status, STATUS_TONES[status]), ns > 0 && chip(duration(ns))],
    el("span.hash.grow.dim.clip", {}, hash),
    copyButton("Copy link", () => location.href),
  );
  const sides = shader.sides.filter(Boolean);
  fill(byId("failure"), (sides.length > 0 ? sides : [{ status, failure: shader.failure }]).map(failureReport));
  const metrics = metricRows(sides);
  const messages = sides.flatMap((side) => side.messages.map((text) => ({ text, label: side.name && `${side.name}: ` })));
  const message = ({ text, label }) => el(text.startsWith("warning: ") ? "p.warn" : "p", {}, label, text);
  fill(
    byId("figures"),
    metrics.length > 0 && [
      el("h3", {}, "Metrics"),
      factList(metrics.slice(0, MAX_FIGURES)),
      more(metrics.length - MAX_FIGURES, "metric"),
    ],
    messages.length > 0 && [
      el("h3", {}, "Messages"),
      ...messages.slice(0, MAX_FIGURES).map(message),
      more(messages.length - MAX_FIGURES, "message"),
      messages.length > MAX_FIGURES && copyButton("Copy all", () => messages.map(({ text, label }) => label + text).join("\n")),
    ],
  );
}

// The run at a glance, and what is known of one shader.

const MAX_LISTED = 16;
const MAX_FIGURES = 500;

const card = (title, content, size = "") =>
  content.length > 0 && el(`section.card.${size}`, {}, el("h3", {}, title), content);

const more = (count, noun) => count > 0 && el("p.dim", {}, `and ${counted(count, `more ${noun}`)}`);

/** One row for each group, which leads to the member with the smallest input. */
function failureGroups() {
  const rows = data.groups.map(({ status, place, error, count, distinct_inputs: inputs, smallest }) => {
    const shader = data.shaders[smallest];
    const members = `${counted(count, "shader")}, ${counted(inputs, "distinct input")}`;
    return el(
      "a.item",
      { href: linkTo(shader), title: error },
      chip(place ?? status, STATUS_TONES[status]),
      el("span.grow.clip", {}, error || status),
      el("span.dim.clip", {}, count > 1 || !shader ? members : shader.name),
    );
  });
  return present([rows, more(data.more_groups, "error")]);
}

function showOverview() {
  const passes = data.times.map((time) => ({ ...time, title: `${time.name}: ${counted(time.runs, "run")}` }));
  const slowest = data.shaders.filter(({ ns }) => ns > 0).sort((a, b) => b.ns - a.ns);
  const shaders = slowest.slice(0, MAX_LISTED).map((shader) => ({ ...shader, href: linkTo(shader) }));
  fill(
    byId("overview"),
    card("Failures", failureGroups(), "wide"),
    card("Time by pass and stage", barChart(passes)),
    card("Slowest shaders", barChart(shaders)),
    card("About", [factList(data.facts)], "wide"),
  );
}

function failureReport({ status, failure, detail }) {
  if (!failure) {
    const why = {
      unfinished: "Its record stops here: the process died, or the run's budget ran out.",
      running: "It was still compiling when this page was made.",
    }[status];
    return why ? [el("p", {}, why), factList(detail?.facts ?? [])] : [];
  }
  const { line, column } = detail?.mark ?? {};
  const position = present([
    line !== undefined && `line ${line + 1}`,
    typeof column === "number" && `column ${column + 1}`,
    failure.offset !== null && `byte ${failure.offset}`,
  ]);
  return [
    el("b.bad", {}, `${status === "crashed" ? "Crashed" : "Failed"} in ${failure.place}`),
    position.length > 0 && el("span.dim", {}, ` at ${position.join(", ")} of the input`),
    el("pre", {}, failure.error),
    detail?.facts.length > 0 && factList(detail.facts),
  ];
}

function showShaderSummary(shader) {
  fill(
    byId("heading"),
    el("h2.clip", {}, shader.name),
    chip(shader.status, STATUS_TONES[shader.status]),
    shader.ns > 0 && chip(duration(shader.ns)),
    el("span.grow.dim.clip", {}, shader.hash),
    copyButton("Copy link", () => location.href),
  );
  fill(byId("failure"), failureReport(shader));
  const { metrics = [], messages = [] } = shader.detail ?? {};
  const message = (text) => el(text.startsWith("warning: ") ? "p.warn" : "p", {}, text);
  fill(
    byId("figures"),
    metrics.length > 0 && [
      el("h3", {}, "Metrics"),
      factList(metrics.slice(0, MAX_FIGURES).map(([name, value]) => [name, number(value)])),
      more(metrics.length - MAX_FIGURES, "metric"),
    ],
    messages.length > 0 && [
      el("h3", {}, "Messages"),
      ...messages.slice(0, MAX_FIGURES).map(message),
      more(messages.length - MAX_FIGURES, "message"),
      messages.length > MAX_FIGURES && copyButton("Copy all", () => messages.join("\n")),
    ],
  );
}

// The first screen: a run at a glance, or the judgement of a change.

const MAX_LISTED = 16;
const ROWS_AT_FIRST = 8;

const card = (title, content, size = "") =>
  content.length > 0 && el(`section.card.${size}`, {}, el("h3", {}, title), content);

const more = (count, noun) => count > 0 && el("p.dim", {}, `and ${counted(count, `more ${noun}`)}`);

/** Draws the first of `items` into `holder`, and gives a button that draws the rest. */
function drawSome(holder, items, draw, first, id) {
  holder.append(...items.slice(0, first).map(draw));
  const onclick = () => {
    for (const [at, item] of items.entries()) if (at >= first) holder.append(draw(item, at));
    holder.children[first].querySelector("a, summary")?.focus();
    button.remove();
  };
  const button = el("button.rest", { id, onclick }, `Show ${number(items.length - first)} more`);
  return items.length > first && button;
}

function groupMembers(index, count) {
  const members = data.shaders.filter(({ group }) => group?.[0] === index).sort((a, b) => a.group[1] - b.group[1]);
  const draw = (shader) =>
    el("a.item", { href: linkTo(shader) }, squeezed("span.name", shader.name), el("span.grow.clip.dim", {}, shader.failure?.error));
  const list = new ItemList(el("div.members", { style: `height: ${Math.min(members.length, 10) * 24}px` }), 24, draw);
  list.show(members);
  const lost = count - members.length;
  return present([list.element, lost > 0 && el("p.dim", {}, `${counted(lost, "more shader")} did not fit in this page.`)]);
}

/** Each group opens its members, the one with the smallest input first. */
function failureGroups() {
  const draw = ({ status, place, error, count, distinct_inputs: inputs }, index) => {
    const open = () => group.childElementCount === 1 && group.append(...groupMembers(index, count));
    const summary = el(
      "summary.item",
      { title: error, onclick: open },
      el("b.count", {}, number(count)),
      chip(place ?? status, STATUS_TONES[status]),
      el("span.error.grow.clip", {}, error || status),
      inputs < count && el("span.dim.small", {}, counted(inputs, "distinct input")),
    );
    const group = el("details.group", {}, summary);
    return group;
  };
  const groups = el("div");
  const rest = drawSome(groups, data.groups, draw, MAX_LISTED, "more-groups");
  return present([data.groups.length > 0 && groups, rest, more(data.more_groups, "error")]);
}

function runCards() {
  const passes = data.times.map((time) => ({ ...time, title: `${time.name}: ${counted(time.runs, "run")}` }));
  const slowest = data.shaders.filter(({ ns }) => ns > 0).sort((a, b) => b.ns - a.ns);
  const shaders = slowest.slice(0, MAX_LISTED).map((shader) => ({ ...shader, href: linkTo(shader) }));
  return [
    card("Failures", failureGroups(), "wide"),
    card("Time by pass and stage", barChart(passes)),
    card("Slowest shaders", barChart(shaders)),
    card("About", [factList(data.facts[0])], "wide"),
  ];
}

/** `search(query)` narrows the list of shaders. */
function judgementCards(search) {
  const byHash = Map.groupBy(data.shaders, ({ hash }) => hash);
  const shaderOf = (hash, name) => byHash.get(hash)?.find((shader) => shader.name === name);
  const lead = (text, subject) => {
    const shader = shaderOf(subject?.shader, text);
    if (shader) return el("a", { href: linkTo(shader) }, text);
    const onclick = () => search(FROM + subject.pass);
    return subject?.pass ? el("button", { title: "List the shaders that first differ here", onclick }, text) : text;
  };
  const table = ({ titles, rows }) => {
    const kind = (at) => (titles[at].startsWith(">") ? "number" : "");
    const draw = ([cells, subject]) =>
      el("tr", {}, cells.map((text, at) => el(`td.${kind(at)}`, {}, at === 0 ? lead(text, subject) : text)));
    const head = el("thead", {}, el("tr", {}, titles.map((title, at) => el(`th.${kind(at)}`, {}, title.replace(">", "")))));
    const body = el("tbody");
    return el("div.table", {}, el("table", {}, head, body), drawSome(body, rows, draw, ROWS_AT_FIRST));
  };
  const item = (it) =>
    it.table ? table(it.table) : el("p.dim", {}, it.line ?? `and ${number(it.more)} more; shaderdump stats --all lists them`);
  const cards = data.summary.map(({ title, tone, chart, items }) =>
    el("section.card.wide", {}, el(`h2.${tone ?? ""}`, {}, title), chart && changeChart(chart, shaderOf), items.map(item)));
  return [...cards, ...data.facts.map((facts, at) => card(`About ${SIDE_NAMES[at]}`, [factList(facts)]))];
}

// A wave's state and registers. Views and open rows stay as they are from wave to wave.

/** The registers whose fields are flags. */
const STATUS = ["STATUS", "STATE_PRIV"];
const vgprViews = new Map();
const openRows = new Set(["v0"]);

/** A `<details>` that remembers whether it is open, and is filled only then. */
function folder(selector, key, summary, content) {
  const body = el("div");
  const details = el(selector, { open: openRows.has(key) ? "" : undefined }, summary, body);
  details.refresh = () => fill(body, details.open && content());
  details.addEventListener("toggle", () => {
    if (details.open) openRows.add(key);
    else openRows.delete(key);
    details.refresh();
  });
  details.refresh();
  return details;
}

function wordGrid(texts, nameOf, isActive = () => true) {
  const cells = texts.map((text, at) => el(`span.${isActive(at) ? "" : "inactive"}`, { "data-name": nameOf(at) }, text));
  const grid = el("div.words", {}, cells);
  const widest = texts.reduce((most, text) => Math.max(most, text.length), 0);
  grid.style.setProperty("--cell", `${widest + Math.max(nameOf(texts.length - 1).length, 4) + 1}ch`);
  return grid;
}

function vgprRow(values, index, isActive) {
  const name = `v${index}`;
  const view = () => vgprViews.get(name) ?? data.view;
  const texts = () => values.map((value) => VIEWS[view()](value));
  const preview = el("span.grow.clip.dim");
  const buttons = Object.keys(VIEWS).map((key) => {
    const onclick = (event) => {
      event.preventDefault();
      vgprViews.set(name, key);
      describe();
      row.refresh();
    };
    return el("button", { "data-view": key, onclick }, key);
  });
  function describe() {
    const isUniform = values.every((value) => value === values[0]);
    const first = values.slice(0, 8).map((value) => VIEWS[view()](value));
    fill(preview, isUniform ? `${first[0]} in all lanes` : `${first.join(" ")} …`);
    for (const button of buttons) button.setAttribute("aria-pressed", button.dataset.view === view());
  }
  const summary = el("summary", {}, el("b", {}, name), preview, el("span.views", {}, buttons));
  const row = folder("details.vgpr", name, summary, () => wordGrid(texts(), (lane) => `t${lane}`, isActive));
  row.id = name;
  describe();
  return row;
}

function bits({ name, fields }) {
  const chips = Object.entries(fields)
    .filter(([field]) => field !== name)
    .map(([field, value]) => chip(value > 1 || (value === 1 && !STATUS.includes(name)) ? `${field}=${value}` : field, value ? "set" : "dim"));
  return el("div.bits", {}, chips);
}

function showRegisters(capture, wave) {
  const isActive = (lane) => wave.exec === null || ((BigInt(wave.exec) >> BigInt(lane)) & 1n) === 1n;
  const lanes = Array.from({ length: wave.lanes }, (_, lane) => el(`i.${isActive(lane) ? "active" : ""}`, { title: `t${lane}` }));
  const threads = wave.exec === null ? "not captured" :
    [`${wave.active_threads} of ${wave.lanes} active`, el("div.threads", {}, lanes)];
  const history = data.captures.map(({ byId }) => {
    const seen = byId.get(wave.id);
    return seen && seen.change !== "gone" ? seen.pc ?? "unread" : "absent";
  });
  const facts = factList(present([
    { label: "PC", value: el("span.mono", {}, wave.pc ?? "unread") },
    { label: "Instruction", value: el("span.mono", {}, wave.instruction ?? "not captured") },
    { label: "Threads", value: threads },
    history.length > 1 && { label: "History", value: el("span.mono", {}, history.join(" → ")) },
  ]).map(({ label, value }) => [label, value]));

  const held = capture.registers[wave.id];
  if (!held) {
    const note = `This wave's registers did not fit in the page. \`shaderdump waves --wave ${wave.id}\` shows them.`;
    fill(byId("registers"), facts, el("p.note", {}, note));
    return;
  }
  const { registers, sgprs, ttmps, vgprs } = held;
  const titled = (title, content) => [el("h3", {}, title), content].flat();
  const scalars = (title, prefix, words) =>
    words.length > 0 && titled(title, wordGrid(words.map(VIEWS.hex), (at) => prefix + at));
  const status = registers.filter(({ name }) => STATUS.includes(name));
  const everything = () => factList(registers.map((register) =>
    [register.name, [el("span.mono", {}, register.value === null ? "unread" : hex(register.value)), bits(register)]]));
  const missing = sgprs.length > 0 ? "The capture has no VGPRs for this wave." :
    wave.halted ? "The capture has no SGPRs or VGPRs for this wave." :
    "No SGPRs or VGPRs: umr reads them only from a halted wave.";
  fill(
    byId("registers"),
    facts,
    titled("Status", status.map(bits)),
    folder("details.all", "all", el("summary.dim", {}, counted(registers.length, "hardware register")), everything),
    scalars("SGPRs", "s", sgprs),
    scalars("Trap registers", "ttmp", ttmps),
    vgprs.length > 0 ? titled("VGPRs", vgprs.map((values, at) => vgprRow(values, at, isActive))) : el("p.note", {}, missing),
  );
}

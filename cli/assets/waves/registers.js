// A wave's state and registers. The rows that are open, and the view of each VGPR, stay as they are
// when the reader goes to another wave.

import { byId, chip, counted, el, factList, fill } from "../shell/dom.js";
import { activeWave, data, hex } from "./data.js";
/** @import { Capture, Wave } from "./data.js" */

/** The hardware registers whose fields are flags. */
const STATUS_REGISTERS = ["STATUS", "STATE_PRIV"];

/** Shows the bits of `word` as a 32-bit float, with the fewest digits that give back the same float. */
function asFloat(word) {
  const value = new Float32Array(Uint32Array.of(word).buffer)[0];
  if (Object.is(value, -0)) return "-0";
  if (!Number.isFinite(value)) return String(value);
  let digits = 1;
  while (digits < 9 && Math.fround(Number(value.toPrecision(digits))) !== value) digits++;
  const rounded = Number(value.toPrecision(digits));
  const isExtreme = rounded !== 0 && (Math.abs(rounded) < 1e-4 || Math.abs(rounded) >= 1e10);
  return isExtreme ? rounded.toExponential() : String(rounded);
}

/** The ways to show a 32-bit word. */
const VIEWS = { int: (word) => String(word | 0), uint: String, hex: (word) => hex(word), float: asFloat };

/** The key of `VIEWS` that the reader chose for a VGPR, by the register's name. */
const chosenViews = new Map();
const openKeys = new Set(["v0"]);

/**
 * A `<details>` element that remembers under `key` whether it is open. A wave has hundreds of VGPRs,
 * so `drawContent` is called only for an open one. `refresh` calls it again.
 */
function collapsible(selector, key, summary, drawContent) {
  const body = el("div");
  const element = el(selector, { open: openKeys.has(key) ? "" : undefined }, summary, body);
  const refresh = () => fill(body, element.open && drawContent());
  element.addEventListener("toggle", () => {
    if (element.open) openKeys.add(key);
    else openKeys.delete(key);
    refresh();
  });
  refresh();
  return { element, refresh };
}

/** A grid of values, each labelled with `prefix` and its index. Those that `isActive` denies are struck out. */
function wordGrid(texts, prefix, isActive) {
  const cells = texts.map((text, at) =>
    el(`span.${isActive(at) ? "" : "inactive"}`, { "data-name": prefix + at }, text),
  );
  const grid = el("div.words", {}, cells);
  const textWidth = texts.reduce((most, text) => Math.max(most, text.length), 0);
  const labelWidth = Math.max(`${prefix}${texts.length - 1}`.length, 4);
  grid.style.setProperty("--cell", `${textWidth + labelWidth + 1}ch`);
  return grid;
}

/** One VGPR: a preview of its first lanes and a button for each view, above all its lanes. */
function vgprRow(name, values, isActive) {
  const currentView = () => chosenViews.get(name) ?? data.view;
  const format = (value) => VIEWS[currentView()](value);
  const preview = el("span.grow.clip.dim");
  const buttons = Object.keys(VIEWS).map((view) => {
    const onclick = (event) => {
      // A click in a <summary> would also open or close the row.
      event.preventDefault();
      chosenViews.set(name, view);
      updateSummary();
      row.refresh();
    };
    return el("button", { "data-view": view, onclick }, view);
  });
  function updateSummary() {
    const isUniform = values.every((value) => value === values[0]);
    const first = values.slice(0, 8).map(format);
    fill(preview, isUniform ? `${first[0]} in all lanes` : `${first.join(" ")} …`);
    for (const button of buttons) button.ariaPressed = String(button.dataset.view === currentView());
  }
  const summary = el("summary", {}, el("b", {}, name), preview, el("span.views", {}, buttons));
  const row = collapsible("details.vgpr", name, summary, () => wordGrid(values.map(format), "t", isActive));
  row.element.id = name;
  updateSummary();
  return row.element;
}

/** The bit fields of a hardware register. A field that is 0, or a flag that is set, shows only its name. */
function fieldChips({ name, fields }) {
  const chips = [];
  for (const [field, value] of Object.entries(fields)) {
    if (field === name) continue;
    const showsValue = value > 1 || (value === 1 && !STATUS_REGISTERS.includes(name));
    chips.push(chip(showsValue ? `${field}=${value}` : field, value ? "set" : "dim"));
  }
  return el("div.bits", {}, chips);
}

function hardwareRegisters(registers) {
  const drawValue = (register) => [
    el("span.mono", {}, register.value === null ? "unread" : hex(register.value)),
    fieldChips(register),
  ];
  const drawAll = () => factList(registers.map((register) => [register.name, drawValue(register)]));
  const summary = el("summary.dim", {}, counted(registers.length, "hardware register"));
  return collapsible("details.all", "all", summary, drawAll).element;
}

function scalarRegisters(title, prefix, words) {
  if (words.length === 0) return [];
  return [el("h3", {}, title), wordGrid(words.map(VIEWS.hex), prefix, () => true)];
}

function vectorRegisters(wave, { sgprs, vgprs }, isActive) {
  if (vgprs.length > 0) {
    return [el("h3", {}, "VGPRs"), ...vgprs.map((values, at) => vgprRow(`v${at}`, values, isActive))];
  }
  if (sgprs.length > 0) return el("p.note", {}, "The capture has no VGPRs for this wave.");
  if (wave.halted) return el("p.note", {}, "The capture has no SGPRs or VGPRs for this wave.");
  return el("p.note", {}, "No SGPRs or VGPRs: umr reads them only from a halted wave.");
}

function activeThreads(wave, isActive) {
  if (wave.exec === null) return "not captured";
  const lanes = Array.from({ length: wave.lanes }, (_, lane) =>
    el(`i.${isActive(lane) ? "active" : ""}`, { title: `t${lane}` }),
  );
  return [`${wave.active_threads} of ${wave.lanes} active`, el("div.threads", {}, lanes)];
}

function waveFacts(wave, isActive) {
  const facts = [
    ["PC", el("span.mono", {}, wave.pc ?? "unread")],
    ["Instruction", el("span.mono", {}, wave.instruction ?? "not captured")],
    ["Threads", activeThreads(wave, isActive)],
  ];
  if (data.captures.length > 1) {
    const pcs = data.captures.map((capture) => {
      const captured = activeWave(capture, wave.id);
      return captured ? (captured.pc ?? "unread") : "absent";
    });
    facts.push(["History", el("span.mono", {}, pcs.join(" → "))]);
  }
  return factList(facts);
}

/**
 * @param {Capture} capture
 * @param {Wave} wave
 */
export function showRegisters(capture, wave) {
  const isActive = (lane) => wave.exec === null || ((BigInt(wave.exec) >> BigInt(lane)) & 1n) === 1n;
  const facts = waveFacts(wave, isActive);
  const captured = capture.registers[wave.id];
  if (!captured) {
    const note = `This wave's registers did not fit in the page. \`shaderdump waves --wave ${wave.id}\` shows them.`;
    fill(byId("registers"), facts, el("p.note", {}, note));
    return;
  }
  const { registers, sgprs, ttmps } = captured;
  fill(
    byId("registers"),
    facts,
    el("h3", {}, "Status"),
    registers.filter(({ name }) => STATUS_REGISTERS.includes(name)).map(fieldChips),
    hardwareRegisters(registers),
    scalarRegisters("SGPRs", "s", sgprs),
    scalarRegisters("Trap registers", "ttmp", ttmps),
    vectorRegisters(wave, captured, isActive),
  );
}

// What the report says of one shader as a whole: how its compile ended, its metrics and its messages.

import {
  andMore,
  byId,
  chip,
  copyButton,
  el,
  factList,
  fill,
  formatDuration,
  formatNumber,
  squeezed,
} from "../shell/dom.js";
import { STATUS_TONES, standingWords } from "./model.js";
/** @import { ShaderRow } from "./data.js" */

/** How many metrics are listed, and how many messages. */
const MAX_LISTED = 500;

const WHY_INCOMPLETE = {
  unfinished: "Its record stops here: the process died, or the run's budget ran out.",
  running: "It was still compiling when this page was made.",
};

/** Where in the input a failure lies, such as "line 2, column 5, byte 11", or "" if that is not known. */
function failurePosition(failure, marks) {
  const parts = [];
  const mark = marks.find((mark) => !mark.is_definition);
  if (mark) parts.push(`line ${mark.line + 1}`);
  if (mark && mark.column !== null) parts.push(`column ${mark.column + 1}`);
  if (failure.offset !== null) parts.push(`byte ${failure.offset}`);
  return parts.join(", ");
}

/** The box that says why a side did not end well, or nothing if it did. */
function failureBox({ status, failure, facts = [], marks = [], name = "" }) {
  const sideChip = name !== "" && chip(name);
  if (!failure) {
    const why = WHY_INCOMPLETE[status];
    return why && el("div", {}, el("p", {}, sideChip, why), factList(facts));
  }
  const position = failurePosition(failure, marks);
  return el(
    "div",
    {},
    sideChip,
    el("b.bad", {}, failure.phrase.replace(/^./, (letter) => letter.toUpperCase())),
    position !== "" && el("span.dim", {}, ` at ${position} of the input`),
    el("pre", {}, failure.error),
    facts.length > 0 && factList(facts),
  );
}

/** Lists each metric once, with the values of both sides where they differ. */
function metricsSection(sides) {
  const bySide = sides.map(({ metrics }) => new Map(metrics));
  const names = [...new Set(bySide.flatMap((metrics) => [...metrics.keys()]))];
  if (names.length === 0) return [];
  const drawValues = (name) => {
    const values = [...new Set(bySide.map((metrics) => metrics.get(name)))];
    const texts = values.map((value) => (value === undefined ? "none" : formatNumber(value)));
    return el(values.length > 1 ? "b" : "span", {}, texts.join(" → "));
  };
  return [
    el("h3", {}, "Metrics"),
    factList(names.slice(0, MAX_LISTED).map((name) => [name, drawValues(name)])),
    andMore(names.length - MAX_LISTED, "metric"),
  ];
}

function messagesSection(sides) {
  const messages = sides.flatMap((side) =>
    side.messages.map((text) => ({ text, prefix: side.name && `${side.name}: ` })),
  );
  if (messages.length === 0) return [];
  const drawMessage = ({ text, prefix }) => el(text.startsWith("warning: ") ? "p.warn" : "p", {}, prefix, text);
  const allText = () => messages.map(({ text, prefix }) => prefix + text).join("\n");
  return [
    el("h3", {}, "Messages"),
    ...messages.slice(0, MAX_LISTED).map(drawMessage),
    andMore(messages.length - MAX_LISTED, "message"),
    messages.length > MAX_LISTED && copyButton("Copy all", allText),
  ];
}

function statusChips({ status, ns, standing }) {
  if (standing) return [chip(standingWords(standing), standing.tone)];
  return [chip(status, STATUS_TONES[status]), ns > 0 && chip(formatDuration(ns))];
}

/** @param {ShaderRow} shader One that `loadShader` has loaded. */
export function showShaderSummary(shader) {
  fill(
    byId("heading"),
    squeezed("h2", shader.name),
    statusChips(shader),
    el("span.hash.grow.dim.clip", {}, shader.hash),
    copyButton("Copy link", () => location.href),
  );
  const sides = shader.sides.filter(Boolean);
  // A shader whose steps did not fit in the page has no sides, but its row still has the failure.
  if (sides.length === 0) fill(byId("failure"), failureBox({ status: shader.status, failure: shader.failure }));
  else fill(byId("failure"), sides.map(failureBox));
  fill(byId("figures"), metricsSection(sides), messagesSection(sides));
}

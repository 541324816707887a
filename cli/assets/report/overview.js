// The report's first screen, which is a grid of cards. For one run they show the failures and where
// the time went. For two runs they show what `shaderdump stats A B` prints, with charts.

import {
  andMore,
  chip,
  counted,
  el,
  factList,
  fill,
  formatDuration,
  formatNumber,
  present,
  squeezed,
} from "../shell/dom.js";
import { ItemList } from "../shell/virtual-list.js";
import { data } from "./data.js";
import { SIDE_NAMES, STATUS_TONES, linkTo } from "./model.js";
/** @import { Child } from "../shell/dom.js" */
/** @import { Chart, FailureGroup, Table } from "./data.js" */

const MAX_SLOWEST_SHADERS = 16;
const GROUPS_AT_FIRST = 16;
const TABLE_ROWS_AT_FIRST = 8;
const MEMBER_ROW_HEIGHT = 24;

/** A card with a title, or nothing if `content` is empty. */
function card(title, content, size = "") {
  return content.length > 0 && el(`section.card.${size}`, {}, el("h3", {}, title), content);
}

/** Appends the first `count` of `items` to `holder`. Returns a button that appends the rest, if any are left. */
function appendFirst(holder, items, drawItem, count, buttonId) {
  holder.append(...items.slice(0, count).map(drawItem));
  if (items.length <= count) return undefined;
  const onclick = () => {
    for (let index = count; index < items.length; index++) holder.append(drawItem(items[index], index));
    holder.children[count].querySelector("a, summary")?.focus();
    button.remove();
  };
  const button = el("button.rest", { id: buttonId, onclick }, `Show ${formatNumber(items.length - count)} more`);
  return button;
}

/** The shaders of the failure group at `groupIndex`, smallest input first. The whole run has `count` of them. */
function groupMembers(groupIndex, count) {
  const members = data.shaders.filter(({ group }) => group?.[0] === groupIndex).sort((a, b) => a.group[1] - b.group[1]);
  const drawMember = (shader) => {
    const error = el("span.grow.clip.dim", {}, shader.failure?.error);
    return el("a.item", { href: linkTo(shader) }, squeezed("span.name", shader.name), error);
  };
  const style = `height: ${Math.min(members.length, 10) * MEMBER_ROW_HEIGHT}px`;
  const list = new ItemList(el("div.members", { style }), MEMBER_ROW_HEIGHT, drawMember);
  list.setItems(members);
  const leftOut = count - members.length;
  if (leftOut <= 0) return [list.element];
  return [list.element, el("p.dim", {}, `${counted(leftOut, "more shader")} did not fit in this page.`)];
}

/**
 * @param {FailureGroup} group
 * @param {number} groupIndex
 */
function drawFailureGroup({ status, place, error, count, distinct_inputs: distinctInputs }, groupIndex) {
  const summary = el(
    "summary.item",
    { title: error },
    el("b.count", {}, formatNumber(count)),
    chip(place ?? status, STATUS_TONES[status]),
    el("span.error.grow.clip", {}, error || status),
    distinctInputs < count && el("span.dim.small", {}, counted(distinctInputs, "distinct input")),
  );
  const details = el("details.group", {}, summary);
  summary.addEventListener("click", () => details.append(...groupMembers(groupIndex, count)), { once: true });
  return details;
}

function failureGroups() {
  const groups = el("div");
  const showRest = appendFirst(groups, data.groups, drawFailureGroup, GROUPS_AT_FIRST, "more-groups");
  return present([data.groups.length > 0 && groups, showRest, andMore(data.more_groups, "error")]);
}

/** @param {{ name: string, ns: number, href?: string, title?: string }[]} bars */
function timeChart(bars) {
  const longest = Math.max(1, ...bars.map(({ ns }) => ns));
  return bars.map(({ name, ns, href, title = name }) =>
    el(
      href ? "a.item" : "div.item",
      { href, title },
      squeezed("span.bar-name", name),
      el("span.grow", {}, el("span.bar", { style: `width: ${(100 * ns) / longest}%` })),
      el("span.bar-value.small.dim", {}, formatDuration(ns)),
    ),
  );
}

/**
 * The overview of one run.
 * @returns {Child[]}
 */
export function runCards() {
  const passBars = data.times.map(({ name, ns, runs }) => ({ name, ns, title: `${name}: ${counted(runs, "run")}` }));
  const slowest = data.shaders.filter(({ ns }) => ns > 0).sort((a, b) => b.ns - a.ns);
  const shaderBars = slowest
    .slice(0, MAX_SLOWEST_SHADERS)
    .map((shader) => ({ name: shader.name, ns: shader.ns, href: linkTo(shader) }));
  const withOutput = data.troubles.filter(({ output }) => output !== "");
  return [
    ...withOutput.map(({ heading, output }) => card(heading, [el("pre", {}, output)], "wide")),
    card("Failures", failureGroups(), "wide"),
    card("Time by pass and stage", timeChart(passBars)),
    card("Slowest shaders", timeChart(shaderBars)),
    card("About", [factList(data.facts[0])], "wide"),
  ];
}

/**
 * How far `bars` reach from the zero line, in percent. A change from zero has no relative size. Its
 * bar is drawn as tall as the tallest, which is taken as 100 if there is no other.
 */
function largestPercent(bars) {
  if (bars.length === 0) return 0;
  return Math.max(...bars.map(({ percent }) => Math.abs(percent ?? 0))) || 100;
}

function barTitle({ name, values: [a, b], percent }) {
  const title = `${name}: ${formatNumber(a)} to ${formatNumber(b)}`;
  if (percent === null) return title;
  return `${title} (${percent > 0 ? "+" : "−"}${Math.abs(percent).toFixed(2)}%)`;
}

/**
 * A bar for each shader whose metric moved, as tall as its relative change: up if the shader was
 * hurt, and down if it was helped.
 * @param {Chart} chart
 */
function changeChart({ affected, bars }, findShader) {
  const up = largestPercent(bars.filter((bar) => bar.is_hurt));
  const down = largestPercent(bars.filter((bar) => !bar.is_hurt));
  const cssHeight = (percent) => `${(100 * percent) / (up + down)}%`;
  const defaultCaption =
    bars.length < affected
      ? `${formatNumber(bars.length)} of the ${counted(affected, "affected shader")}, evenly picked`
      : "One bar for each affected shader";
  const caption = el("p.dim.small.clip", {}, defaultCaption);

  const drawBar = (bar) => {
    const height = cssHeight(Math.abs(bar.percent ?? (bar.is_hurt ? up : down)));
    const anchor = bar.is_hurt ? `bottom: ${cssHeight(down)}` : `top: ${cssHeight(up)}`;
    const title = barTitle(bar);
    const shader = findShader(bar.hash, bar.name);
    const attributes = {
      href: shader && linkTo(shader),
      title,
      tabindex: -1,
      onmouseenter: () => fill(caption, title),
    };
    return el("a", attributes, el(`span.${bar.is_hurt ? "bad" : "good"}`, { style: `height: ${height}; ${anchor}` }));
  };
  const axisLabel = (percent, words) => el("span", {}, percent > 0 ? `${percent.toFixed(1)}% ${words}` : "0");
  return el(
    "div.change-chart",
    { onmouseleave: () => fill(caption, defaultCaption) },
    el("div.axis.dim.small", {}, axisLabel(up, "worse"), axisLabel(down, "better")),
    el("div.columns", { style: `--zero: ${cssHeight(up)}` }, bars.map(drawBar)),
    caption,
  );
}

/**
 * A column whose title starts with `>` holds numbers, and is aligned to the right.
 * @param {Table} table
 */
function drawTable({ titles, rows }, drawFirstCell) {
  const classOf = (column) => (titles[column].startsWith(">") ? "number" : "");
  const drawRow = ([cells, subject]) => {
    const drawCell = (text, column) =>
      el(`td.${classOf(column)}`, {}, column === 0 ? drawFirstCell(text, subject) : text);
    return el("tr", {}, cells.map(drawCell));
  };
  const headings = titles.map((title, column) => el(`th.${classOf(column)}`, {}, title.replace(">", "")));
  const body = el("tbody");
  const showRest = appendFirst(body, rows, drawRow, TABLE_ROWS_AT_FIRST);
  return el("div.table", {}, el("table", {}, el("thead", {}, el("tr", {}, headings)), body), showRest);
}

/**
 * The overview of two runs.
 * @param {(query: string) => void} searchShaders Narrows the list of shaders.
 * @returns {Child[]}
 */
export function comparisonCards(searchShaders) {
  const shadersByHash = Map.groupBy(data.shaders, ({ hash }) => hash);
  const findShader = (hash, name) => shadersByHash.get(hash)?.find((shader) => shader.name === name);

  /** The first cell of a row leads to the shader or the shaders that the row is about. */
  function drawFirstCell(text, subject) {
    const shader = findShader(subject?.shader, text);
    if (shader) return el("a", { href: linkTo(shader) }, text);
    if (!subject?.cause) return text;
    const onclick = () => searchShaders(subject.cause);
    return el("button", { title: "List these shaders", onclick }, text);
  }

  function drawItem({ table, line, more }) {
    if (table) return drawTable(table, drawFirstCell);
    return el("p.dim", {}, line ?? `and ${formatNumber(more)} more; shaderdump stats --all lists them`);
  }

  const cards = data.summary.map(({ title, tone, chart, items }) => {
    const heading = el(`h2.${tone ?? ""}`, {}, title);
    return el("section.card.wide", {}, heading, chart && changeChart(chart, findShader), items.map(drawItem));
  });
  return [...cards, ...data.facts.map((facts, side) => card(`About ${SIDE_NAMES[side]}`, [factList(facts)]))];
}

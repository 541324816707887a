// The entry point of the report, which connects its parts and binds its keys.
//
// The URL's fragment says what is shown, so that every view can be linked to and Back works. Links and
// keys only change the fragment, and `showFragment` follows. The fields are:
// - `shader`: a shader's key or hash. Without it, the overview is shown.
// - `pass`: the key of an entry of the pipeline, such as `dce:2`.
// - `side`: `A` or `B`, for what the step did in that run. Without it, A is shown beside B.
// - `view`: `input` or `graph`. Without it, the diff is shown.
// - `function`: the function in the graph, if that is not the first that changed.
// - `match=off`, `space=ignore` and `lines=all`: the switches Match ids, Ignore spaces and All lines.
//   `withSwitches` adds them to each link as it is followed, so they stay from shader to shader.

import { byId, chip, counted, el, fill, formatDuration, formatNumber } from "../shell/dom.js";
import { bindKeys, fragmentLink, readFragment } from "../shell/page.js";
import { data, isComparison } from "./data.js";
import { SIDE_NAMES, dumpsAt, linkTo, loadShader, options } from "./model.js";
import { comparisonCards, runCards } from "./overview.js";
import { PipelineList, showEntryTitle, showTimeline } from "./pipeline.js";
import { ShaderList } from "./shader-list.js";
import { showShaderSummary } from "./summary.js";
import { Viewer } from "./viewer.js";
/** @import { ShaderRow } from "./data.js" */
/** @import { Entry } from "./model.js" */

const SIDE_BUTTONS = [
  { id: "side-both", side: undefined },
  { id: "side-a", side: "A" },
  { id: "side-b", side: "B" },
];

/**
 * What is shown, and the fragment that asked for it. There is no `entry` until the shader has loaded.
 * @type {{ hash?: string, shader?: ShaderRow, entry?: Entry, view?: string, side?: string }}
 */
let current = {};

const linkToEntry = (entry) => linkTo(current.shader, entry, current);

function linkToStep(step) {
  const view = current.view === "graph" ? "graph" : undefined;
  if (!isComparison) return linkTo(current.shader, step, { view });
  const pair = current.shader.pipeline.find(({ steps }) => steps.includes(step));
  return linkTo(current.shader, pair, { view, side: step.side.name });
}

const shaderList = new ShaderList((shader, isFound) => {
  const link = linkTo(shader, undefined, current);
  if (isFound || !current.shader) visit(link);
  else go(link);
});
const pipelineList = new PipelineList(linkToEntry, (entry) => go(linkToEntry(entry)));
const viewer = new Viewer(linkToStep, (step) => visit(linkToStep(step)));

/** Returns `link` with the switches as they are now, and with any other `fields`. */
function withSwitches(link, fields) {
  const switches = {
    match: options.matchesIds ? undefined : "off",
    space: options.ignoresSpace ? "ignore" : undefined,
    lines: options.showsAllLines ? "all" : undefined,
  };
  return fragmentLink({ ...readFragment(link), ...switches, ...fields });
}

/** Replaces the entry in the browser's history, so that Back does not replay every key press. */
function go(link) {
  location.replace(withSwitches(link));
  showFragment();
}

/** Adds an entry to the history, as a click on a link does, so that Back returns to what is shown now. */
function visit(link) {
  location.hash = withSwitches(link);
  showFragment();
}

/** Brings the fragment up to date with a switch or a function that is shown already. */
function updateFragment() {
  const link = withSwitches(location.hash, { function: viewer.functionToLink });
  if (link === location.hash) return;
  location.replace(link);
  current.hash = location.hash;
}

function findShader(name) {
  if (name === undefined) return undefined;
  return data.shaders.find(({ key }) => key === name) ?? data.shaders.find(({ hash }) => hash === name);
}

async function showFragment() {
  if (current.hash === location.hash) return;
  const fields = readFragment();
  const shader = findShader(fields.shader);
  const request = { hash: location.hash, shader, view: fields.view, side: fields.side };
  current = request;
  options.matchesIds = fields.match !== "off";
  options.ignoresSpace = fields.space === "ignore";
  options.showsAllLines = fields.lines === "all";
  shaderList.select(shader);
  if (shader && !shader.pipeline) {
    document.body.ariaBusy = "true";
    await loadShader(shader);
    // The reader may have gone elsewhere during the wait.
    if (current !== request) return;
  }
  document.body.ariaBusy = "false";

  const namedEntry = shader?.pipeline.find(({ key }) => key === fields.pass);
  current.entry = namedEntry ?? shader?.defaultEntry;
  const notices = [...data.notices];
  if (fields.shader !== undefined && !shader) notices.push(`This page has no shader “${fields.shader}”.`);
  if (shader?.packed !== undefined && fields.pass !== undefined && !namedEntry) {
    notices.push(`This shader has no pass “${fields.pass}”.`);
  }
  fill(
    byId("notices"),
    data.troubles.map(({ title, detail }) => el("p.note.trouble", {}, el("b", {}, title), detail && ` ${detail}`)),
    notices.map((text) => el("p.note", {}, text)),
  );

  const hadFocus = document.activeElement;
  byId("overview").hidden = Boolean(shader);
  byId("shader").hidden = !shader;
  pipelineList.sidebar.hidden = !shader;
  if (shader) {
    if (shader !== viewer.shader) showShaderSummary(shader);
    showCurrentEntry(fields.function);
  }
  restoreFocus(hadFocus);
}

/** If the element that `hadFocus` was hidden or removed, gives the focus to what took its place. */
function restoreFocus(hadFocus) {
  if (document.activeElement !== document.body && document.activeElement.checkVisibility()) return;
  if (!current.shader) byId("overview").focus();
  else if (byId("panes").contains(hadFocus)) viewer.focus();
  else if (hadFocus !== document.body) pipelineList.list.focus();
}

function showCurrentEntry(functionName) {
  const { shader, entry } = current;
  const dumps = entry && dumpsAt(shader, entry, current.side);
  showTimeline(shader.pipeline, entry, linkToEntry);
  pipelineList.select(shader, entry);
  if (dumps) showEntryTitle(entry, dumps);
  const shownSide = dumps?.isAcross ? undefined : dumps?.side.name;
  const isInOneRunOnly = shader.sides.includes(null);
  for (const { id, side } of SIDE_BUTTONS) {
    byId(id).ariaPressed = String(side === shownSide);
    byId(id).disabled = isInOneRunOnly && side !== shownSide;
  }
  viewer.show(shader, dumps, current.view, functionName);
  if (viewer.functionToLink !== readFragment().function) updateFragment();
}

function setView(view) {
  if (current.entry) go(linkTo(current.shader, current.entry, { view, side: current.side }));
}

function toggleView(view) {
  setView(current.view === view ? undefined : view);
}

function setSide(side) {
  if (current.entry) go(linkTo(current.shader, current.entry, { view: current.view, side }));
}

/** Goes from A beside B to A, then to B, and back. */
function cycleSide() {
  setSide(SIDE_NAMES[SIDE_NAMES.indexOf(current.side) + 1]);
}

function moveInPipeline(by) {
  if (current.entry) pipelineList.move(by);
}

/** @param {"matchesIds" | "ignoresSpace"} option */
function toggleComparison(option) {
  if (!current.entry) return;
  options[option] = !options[option];
  showCurrentEntry(viewer.graph.functionName);
  updateFragment();
}

function toggleAllLines() {
  if (!current.entry) return;
  options.showsAllLines = !options.showsAllLines;
  viewer.refold();
  updateFragment();
}

function moveToChange(by) {
  if (current.entry) viewer.moveToChange(by);
}

function showOverview() {
  if (current.shader) visit("#overview");
}

viewer.graph.onFunctionChange = updateFragment;
document.addEventListener("click", ({ target }) => {
  const link = target.closest("a[href^='#']");
  link?.setAttribute("href", withSwitches(link.getAttribute("href")));
});

for (const { id, side } of SIDE_BUTTONS) byId(id).onclick = () => setSide(side);
byId("view-diff").onclick = () => setView(undefined);
byId("view-input").onclick = () => setView("input");
byId("view-graph").onclick = () => setView("graph");
byId("match-ids").onclick = () => toggleComparison("matchesIds");
byId("ignore-space").onclick = () => toggleComparison("ignoresSpace");
byId("expand").onclick = toggleAllLines;

bindKeys(["j", "ArrowRight"], "Next step", () => moveInPipeline(1));
bindKeys(["k", "ArrowLeft"], "Previous step", () => moveInPipeline(-1));
bindKeys(["J", "]"], "Next shader", () => shaderList.move(1));
bindKeys(["K", "["], "Previous shader", () => shaderList.move(-1));
bindKeys(["n"], "Next change in the diff or the graph", () => moveToChange(1));
bindKeys(["p"], "Previous change", () => moveToChange(-1));
bindKeys(["d"], "The diff", () => setView(undefined));
bindKeys(["i"], "The input beside the IR", () => toggleView("input"));
bindKeys(["g"], "The control-flow graph", () => toggleView("graph"));
if (isComparison) bindKeys(["s"], "A beside B, or what the step did in one", cycleSide);
bindKeys(["+", "="], "Zoom in on the graph", () => viewer.graph.zoomIn());
bindKeys(["-"], "Zoom out", () => viewer.graph.zoomOut());
bindKeys(["0"], "The whole graph, or its true size", () => viewer.graph.toggleFit());
bindKeys(["m"], "Match ids, or show the true numbers", () => toggleComparison("matchesIds"));
bindKeys(["w"], "Ignore white space, or show it", () => toggleComparison("ignoresSpace"));
bindKeys(["e"], "Show or fold unchanged lines", toggleAllLines);
bindKeys(["u"], "Show or fold unchanged passes", () => pipelineList.toggleUnchanged());
bindKeys(["."], "Next use of the id that was clicked", () => viewer.ids.nextUse());
bindKeys(["b"], "Back from its definition", () => viewer.ids.back());
bindKeys(["Escape"], "Drop its marks", () => viewer.ids.clear());
bindKeys(["/"], "Search shaders", () => shaderList.search());
bindKeys(["o"], "Overview", showOverview);

byId("sides").hidden = !isComparison;
byId("report").classList.toggle("comparison", isComparison);
const failedCount = `${formatNumber(data.failed)} failed`;
fill(
  byId("top-items"),
  chip(counted(data.total, "shader")),
  data.failed > 0 && (isComparison ? chip(`${failedCount} in B`) : chip(failedCount, "bad")),
  data.ns > 0 && chip(formatDuration(data.ns), "time"),
  el("span.grow"),
  el("button", { onclick: showOverview, title: "All shaders at a glance (o)" }, "Overview"),
);
fill(byId("overview"), isComparison ? comparisonCards((query) => shaderList.search(query)) : runCards());

// Neither the overview nor an empty shader may flash up while the first shader is unpacked.
byId("overview").hidden = true;
byId("shader").hidden = true;
pipelineList.sidebar.hidden = true;
addEventListener("hashchange", showFragment);
// A trouble that the only shader does not explain is on the overview.
const [only] = data.shaders;
if (!location.hash && data.shaders.length === 1 && (only.failure || data.troubles.length === 0)) go(linkTo(only));
else showFragment();

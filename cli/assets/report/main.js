// Ties the parts together. The URL's fragment says what is shown: `#shader=NAME&pass=dce:2`.

let current = {};

const stopLink = (stop) => linkTo(current.shader, stop, current);
const shaderList = new ShaderList((shader) => go(linkTo(shader, undefined, current)));
const stepList = new StepList(stopLink, (stop) => go(stopLink(stop)));
const viewer = new Viewer((step) => {
  const stop = isComparison ? current.shader.stops.find(({ steps }) => steps.includes(step)) : step;
  return linkTo(current.shader, stop, { side: step.side.name || undefined });
});

/** Keys replace the history's entry, so that Back does not replay every press. */
function go(link) {
  location.replace(link);
  showPlace();
}

async function showPlace() {
  if (current.hash === location.hash) return;
  const { shader: name, pass, view, side } = fragment.read();
  const shader = name === undefined ? undefined :
    data.shaders.find(({ key }) => key === name) ?? data.shaders.find(({ hash }) => hash === name);
  const place = { hash: location.hash, shader, view, side };
  current = place;
  shaderList.select(shader);
  document.body.ariaBusy = Boolean(shader && !shader.stops);
  if (shader && !shader.stops) await load(shader);
  if (current !== place) return;
  document.body.ariaBusy = false;

  const named = shader?.stops.find(({ key }) => key === pass);
  current.stop = named ?? shader?.first;
  const notices = present([
    data.notices,
    name !== undefined && !shader && `This page has no shader “${name}”.`,
    shader?.packed !== undefined && pass !== undefined && !named && `This shader has no pass “${pass}”.`,
  ]);
  fill(byId("notices"), notices.map((text) => el("p.note", {}, text)));
  const focused = document.activeElement;
  byId("overview").hidden = Boolean(shader);
  stepList.sidebar.hidden = byId("shader").hidden = !shader;
  if (shader && shader !== viewer.shader) showShaderSummary(shader);
  if (shader) showStop();
  // The focus must not be lost with a part that is no longer shown.
  if (document.activeElement !== document.body && document.activeElement.checkVisibility()) return;
  if (!shader) byId("overview").focus();
  else if (byId("panes").contains(focused)) viewer.focus();
  else if (focused !== document.body) stepList.list.focus();
}

function stopTitle(stop, scene) {
  const step = scene.isAcross ? undefined : stop.steps?.find((it) => it?.side === scene.side) ?? (isComparison ? undefined : stop);
  const about = step ? [step.outcome ?? step.kind, step.ns > 0 && duration(step.ns)] : [scene.isAcross && likeness(stop)[2]];
  const counts = scene.isAcross && likeness(stop)[0] === "≈" ? [] : changeCounts(scene.change, scene.side.texts);
  return [el("b", {}, (step ?? stop).title), el("span.dim", {}, `${present(about).join(" · ")} `), ...counts];
}

function showStop() {
  const { shader, stop, view, side } = current;
  const scene = stop && sceneOf(shader, stop, side);
  fill(byId("timeline"), timeline(shader, stop, stopLink));
  stepList.select(shader, stop);
  if (scene) fill(byId("step-title"), stopTitle(stop, scene));
  for (const [id, name] of SIDE_BUTTONS) {
    const isShown = scene?.isAcross ? name === undefined : name === scene?.side.name;
    Object.assign(byId(id), { ariaPressed: isShown, disabled: shader.sides.includes(null) && !isShown });
  }
  viewer.show(shader, scene, view);
}

const SIDE_BUTTONS = [["side-both", undefined], ["side-a", "A"], ["side-b", "B"]];
const turnTo = (change) => current.stop && go(linkTo(current.shader, current.stop, { ...current, ...change }));
const toggleView = (view) => turnTo({ view: current.view === view ? undefined : view });

function toggleIds() {
  options.matchesIds = !options.matchesIds;
  if (current.stop) showStop();
}

byId("sides").hidden = !isComparison;
byId("report").classList.toggle("comparison", isComparison);
for (const [id, side] of SIDE_BUTTONS) byId(id).onclick = () => turnTo({ side });
byId("view-diff").onclick = () => turnTo({ view: undefined });
byId("view-input").onclick = () => turnTo({ view: "input" });
byId("view-graph").onclick = () => turnTo({ view: "graph" });
byId("match-ids").onclick = toggleIds;
byId("expand").onclick = () => viewer.toggleLines();

bindKeys(["j", "ArrowRight"], "Next step", () => current.stop && stepList.move(1));
bindKeys(["k", "ArrowLeft"], "Previous step", () => current.stop && stepList.move(-1));
bindKeys(["J", "]"], "Next shader", () => shaderList.move(1));
bindKeys(["K", "["], "Previous shader", () => shaderList.move(-1));
bindKeys(["n"], "Next change in the diff or the graph", () => viewer.moveToChange(1));
bindKeys(["p"], "Previous change", () => viewer.moveToChange(-1));
bindKeys(["d"], "The diff", () => turnTo({ view: undefined }));
bindKeys(["i"], "The input beside the IR", () => toggleView("input"));
bindKeys(["g"], "The control-flow graph", () => toggleView("graph"));
if (isComparison) {
  bindKeys(["s"], "A beside B, or what the step did in one", () => turnTo({ side: SIDE_NAMES[SIDE_NAMES.indexOf(current.side) + 1] }));
}
bindKeys(["+", "="], "Zoom in on the graph", () => viewer.graph.zoomBy(ZOOM_STEP));
bindKeys(["-"], "Zoom out", () => viewer.graph.zoomBy(1 / ZOOM_STEP));
bindKeys(["0"], "The whole graph, or its true size", () => viewer.graph.fit());
bindKeys(["m"], "Match ids, or show the true numbers", toggleIds);
bindKeys(["e"], "Show or fold unchanged lines", () => viewer.toggleLines());
bindKeys(["u"], "Show or fold unchanged passes", () => stepList.toggleUnchanged());
bindKeys(["."], "Next use of the id that was clicked", () => viewer.ids.nextUse());
bindKeys(["b"], "Back from its definition", () => viewer.ids.back());
bindKeys(["Escape"], "Drop its marks", () => viewer.ids.clear());
bindKeys(["/"], "Search shaders", () => shaderList.search());
bindKeys(["o"], "Overview", () => go("#overview"));

fill(
  byId("top-items"),
  chip(counted(data.total, "shader")),
  data.failed > 0 && chip(`${number(data.failed)} failed${isComparison ? " in B" : ""}`, isComparison ? "" : "bad"),
  data.ns > 0 && chip(duration(data.ns), "time"),
  el("span.grow"),
  el("button", { onclick: () => (location.hash = "overview"), title: "All shaders at a glance (o)" }, "Overview"),
);
fill(byId("overview"), isComparison ? judgementCards((query) => shaderList.search(query)) : runCards());
byId("overview").hidden = stepList.sidebar.hidden = byId("shader").hidden = true;
addEventListener("hashchange", showPlace);
if (!location.hash && data.shaders.length === 1) go(linkTo(data.shaders[0]));
else showPlace();

// Ties the parts together. The URL's fragment says what is shown: `#shader=NAME&pass=dce:2`.

let current = {};

const stepLink = (step) => linkTo(current.shader, step, current.view);
const shaderList = new ShaderList((shader) => go(linkTo(shader, undefined, current.view)));
const stepList = new StepList(stepLink, (step) => go(stepLink(step)));
const viewer = new Viewer();

/** Keys replace the history's entry, so that Back does not replay every press. */
function go(link) {
  location.replace(link);
  showPlace();
}

function showPlace() {
  if (current.hash === location.hash) return;
  const { shader: name, pass, view } = fragment.read();
  const shader = name === undefined ? undefined :
    data.shaders.find(({ key }) => key === name) ?? data.shaders.find(({ hash }) => hash === name);
  const named = shader && stepsOf(shader).find(({ key }) => key === pass);
  const step = named ?? (shader && firstStep(shader));
  const isNewShader = shader !== current.shader;
  current = { hash: location.hash, shader, step, view };

  const notices = present([
    data.notices,
    name !== undefined && !shader && `This page has no shader “${name}”.`,
    shader?.detail !== undefined && pass !== undefined && !named && `This shader has no pass “${pass}”.`,
  ]);
  fill(byId("notices"), notices.map((text) => el("p.note", {}, text)));
  byId("overview").hidden = Boolean(shader);
  byId("pipeline").hidden = byId("shader").hidden = !shader;
  shaderList.select(shader);
  if (!shader) return;
  if (isNewShader) showShaderSummary(shader);
  fill(byId("timeline"), timeline(shader, step, stepLink));
  stepList.select(shader, step);
  viewer.show(shader, step, view);
}

const setView = (view) => current.shader && go(linkTo(current.shader, current.step, view));
byId("view-diff").onclick = () => setView(undefined);
byId("view-input").onclick = () => setView("input");

bindKeys(["j", "ArrowRight"], "Next step", () => current.shader && stepList.move(1));
bindKeys(["k", "ArrowLeft"], "Previous step", () => current.shader && stepList.move(-1));
bindKeys(["J", "]"], "Next shader", () => shaderList.move(1));
bindKeys(["K", "["], "Previous shader", () => shaderList.move(-1));
bindKeys(["n"], "Next change in the diff", () => viewer.moveToChange(1));
bindKeys(["p"], "Previous change in the diff", () => viewer.moveToChange(-1));
bindKeys(["i"], "The diff, or the input beside the IR", () => setView(current.view ? undefined : "input"));
bindKeys(["e"], "Show or fold unchanged lines", () => viewer.toggleLines());
bindKeys(["u"], "Show or fold unchanged passes", () => stepList.toggleUnchanged());
bindKeys(["/"], "Search shaders", () => byId("search").select());
bindKeys(["f"], "Find in the listings", () => byId("find").select());
bindKeys(["o"], "Overview", () => go("#overview"));

fill(
  byId("top-items"),
  chip(counted(data.total, "shader")),
  data.failed > 0 && chip(`${number(data.failed)} failed`, "bad"),
  data.ns > 0 && chip(duration(data.ns)),
  el("span.grow"),
  el("button", { onclick: () => (location.hash = "overview"), title: "The whole run (o)" }, "Overview"),
);
showOverview();
addEventListener("hashchange", showPlace);
if (!location.hash && data.shaders.length === 1) go(linkTo(data.shaders[0]));
else showPlace();

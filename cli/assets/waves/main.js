// Ties the parts together. The URL's fragment says what is shown: `#capture=2&wave=ID`.

let current = {};

const tree = new WaveTree((id) => go(current.index, id));
const listing = new Listing();
const sidebar = new Sidebar(byId("sidebar"), "Waves");
const finder = new Finder(() => [listing]);
const tabs = data.captures.map(({ name }, at) =>
  el("button", { title: name, onclick: () => go(at, current.id) }, `${at + 1} ${name.split(/[\\/]/).pop()}`));
const chips = el("span", { id: "verdict" });

/** It replaces the history's entry, so that Back does not replay every key. */
function go(index, id) {
  if (!data.captures[index]) return;
  location.replace(fragment.link({ capture: index + 1, wave: id }));
  showPlace();
}

function showPlace() {
  if (current.hash === location.hash) return;
  const place = fragment.read();
  const index = data.captures[place.capture - 1] ? place.capture - 1 : data.captures.length - 1;
  const shown = data.captures[index];
  const named = place.wave?.replace(".sh", ".sa") ?? data.wave;
  const id = named ?? shown.groups[0]?.waves[0];
  current = { hash: location.hash, index, id };

  for (const [at, tab] of tabs.entries()) tab.ariaPressed = at === index;
  fill(
    chips,
    chip(shown.headline, shown.groups.some((group) => toneOf(group) === "bad") ? "bad" : ""),
    shown.fault_page && chip(`VM fault at page ${shown.fault_page}`, "bad"),
  );
  tree.select(shown, id, !named && shown.groups.length > 1 && shown.waves.length > 24);

  const { wave, capture } = findWave(index, id);
  const absence = id === undefined ? shown.why_no_waves ?? "This capture has no active waves." :
    !wave ? `This capture has no wave ${id}.` :
    capture !== shown && `${id} has gone. This is how it was last seen, in ${capture.name}.`;
  fill(byId("absence"), absence).hidden = !absence;
  byId("panes").hidden = byId("tools").hidden = !wave;
  if (!wave) return;
  const change = capture === shown ? wave.change : "gone";
  fill(
    byId("heading"),
    el("b", {}, id),
    chip(wave.state, wave.trouble ? "bad" : ""),
    change && chip(change, toneOf({ change })),
    wave.vmid !== null && el("span.dim", {}, `VMID ${wave.vmid}`),
  );
  showRegisters(capture, wave);
  listing.show(capture, wave);
  finder.refresh();
}

bindKeys(["j"], "Next wave", () => tree.move(1));
bindKeys(["k"], "Previous wave", () => tree.move(-1));
bindKeys(["]"], "Next capture", () => go(current.index + 1, current.id));
bindKeys(["["], "Previous capture", () => go(current.index - 1, current.id));
bindKeys(["p"], "Scroll to the PC", () => listing.toPc());
bindKeys(["u"], "Arrange by PC or by hardware unit", () => tree.toggleArrangement());
bindKeys(["/"], "Search waves", () => {
  sidebar.open();
  byId("search").select();
});

fill(byId("top-items"), chips, tabs.length > 1 && el("span", { id: "captures" }, tabs));
byId("tools").append(finder.element);
fill(byId("notices"), data.notices.map((text) => el("p.note", {}, text)));
addEventListener("hashchange", showPlace);
showPlace();

// The entry point of the wave page. The URL's fragment says what is shown: `#capture=2&wave=ID`.

import { byId, chip, el, fill, present, showNote } from "../shell/dom.js";
import { Finder } from "../shell/finder.js";
import { Sidebar, bindKeys, fragmentLink, readFragment } from "../shell/page.js";
import { activeWave, data, toneOf } from "./data.js";
import { Listing } from "./listing.js";
import { showRegisters } from "./registers.js";
import { WaveTree } from "./tree.js";

/** With more waves than this, an open branch of the tree could push the other groups out of sight. */
const MANY_WAVES = 24;

/**
 * What is shown, and the fragment that asked for it.
 * @type {{ hash?: string, captureIndex?: number, waveId?: string }}
 */
let current = {};

const tree = new WaveTree((waveId) => go(current.captureIndex, waveId));
const listing = new Listing();
const sidebar = new Sidebar(byId("sidebar"), "Waves");
const finder = new Finder(() => [listing]);
const headline = el("span", { id: "headline" });
const tabs = data.captures.map(({ name }, index) => {
  const fileName = name.split(/[\\/]/).pop();
  return el("button", { title: name, onclick: () => go(index, current.waveId) }, `${index + 1} ${fileName}`);
});

/** Replaces the entry in the browser's history, so that Back does not replay every key press. */
function go(captureIndex, waveId) {
  if (!data.captures[captureIndex]) return;
  location.replace(fragmentLink({ capture: String(captureIndex + 1), wave: waveId }));
  showFragment();
}

function showFragment() {
  if (current.hash === location.hash) return;
  const fields = readFragment();
  const namedIndex = Number(fields.capture) - 1;
  const captureIndex = data.captures[namedIndex] ? namedIndex : data.captures.length - 1;
  const capture = data.captures[captureIndex];
  // The reader may have copied an id from umr, whose `sh` is `sa` in the page's ids.
  const namedId = fields.wave?.replace(".sh", ".sa") ?? data.wave;
  const waveId = namedId ?? capture.groups[0]?.waves[0];
  current = { hash: location.hash, captureIndex, waveId };

  for (const [index, tab] of tabs.entries()) tab.ariaPressed = String(index === captureIndex);
  fill(
    headline,
    chip(capture.headline, capture.groups.some((group) => toneOf(group) === "bad") ? "bad" : ""),
    capture.fault_page && chip(`VM fault at page ${capture.fault_page}`, "bad"),
  );
  const isCrowded = capture.groups.length > 1 && capture.waves.length > MANY_WAVES;
  tree.select(capture, waveId, Boolean(namedId) || !isCrowded);
  showWave(captureIndex, waveId);
}

/** Shows a wave as it is in a capture, or else as it was in the last capture before that had it. */
function showWave(captureIndex, id) {
  const capture = data.captures[captureIndex];
  const lastSeenIn = data.captures.slice(0, captureIndex + 1).findLast((earlier) => activeWave(earlier, id));
  let note;
  if (id === undefined) note = capture.why_no_waves ? undefined : "This capture has no active waves.";
  else if (!lastSeenIn) note = `This capture has no wave ${id}.`;
  else if (lastSeenIn !== capture) note = `${id} has gone. This is how it was last seen, in ${lastSeenIn.name}.`;
  showNote(byId("absence"), present([capture.why_no_waves, note]).join("\n"));
  byId("tools").hidden = !lastSeenIn;
  byId("panes").hidden = !lastSeenIn;
  if (!lastSeenIn) return;

  const wave = activeWave(lastSeenIn, id);
  const change = lastSeenIn === capture ? wave.change : "gone";
  fill(
    byId("heading"),
    el("b", {}, id),
    chip(wave.state, wave.trouble ? "bad" : ""),
    change && chip(change, toneOf({ change })),
    wave.vmid !== null && el("span.dim", {}, `VMID ${wave.vmid}`),
  );
  showRegisters(lastSeenIn, wave);
  listing.show(lastSeenIn, wave);
  finder.refresh();
}

bindKeys(["j"], "Next wave", () => tree.move(1));
bindKeys(["k"], "Previous wave", () => tree.move(-1));
bindKeys(["]"], "Next capture", () => go(current.captureIndex + 1, current.waveId));
bindKeys(["["], "Previous capture", () => go(current.captureIndex - 1, current.waveId));
bindKeys(["p"], "Scroll to the PC", () => listing.scrollToPc());
bindKeys(["u"], "Arrange by PC or by hardware unit", () => tree.toggleArrangement());
bindKeys(["/"], "Search waves", () => {
  sidebar.open();
  byId("search").select();
});

fill(byId("top-items"), headline, tabs.length > 1 && el("span", { id: "captures" }, tabs));
byId("tools").append(finder.element);
fill(
  byId("notices"),
  data.notices.map((text) => el("p.note", {}, text)),
);
addEventListener("hashchange", showFragment);
showFragment();

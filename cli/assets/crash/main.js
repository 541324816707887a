// The page of a GPU crash: the report on the left, and one of the crash's files on the right.
// The URL's fragment names that file: `#file=PATH`.

import { CodePane } from "../shell/code-pane.js";
import { byId, chip, el, factList, fill, formatNumber } from "../shell/dom.js";
import { Finder } from "../shell/finder.js";
import { highlight } from "../shell/highlight.js";
import { bindKeys, fragmentLink, readFragment, readPageData } from "../shell/page.js";

/**
 * `CrashData` of `cli/src/pages/crash.rs`, which describes the fields.
 * @typedef {object} CrashData
 * @property {string} summary
 * @property {[label: string, value: string][]} facts
 * @property {{ text: string, state: string }[]} markers
 * @property {{ title: string, hash: string | null, detail: string, files: CrashFile[] }[]} groups
 * @property {number} first_group
 * @property {{ headline: string, rows: WaveRow[], notes: string[] } | null} waves
 */
/** @typedef {{ path: string, text: string, note: string | null }} CrashFile */
/** @typedef {{ count: number, troubled: boolean, instruction: string, detail: string }} WaveRow */

const MARKER_TONES = { unfinished: "bad", "last finished": "good" };

/** @type {CrashData} */
const { summary, facts, markers, groups, first_group: firstGroup, waves } = readPageData();
const files = groups.flatMap((group) => group.files);
const baseName = (file) => file.path.split("/").at(-1);
const linkTo = (file) => fragmentLink({ file: file.path });
const links = new Map(files.map((file) => [file, el("a.item", { href: linkTo(file) }, baseName(file))]));
const pane = new CodePane();
const finder = new Finder(() => [pane]);

function showMarkers() {
  const section = byId("markers");
  section.hidden = markers.length === 0;
  for (const { text, state } of markers) section.append(el("div.marker", {}, chip(state, MARKER_TONES[state]), text));
}

function showWaves() {
  const drawRow = ({ count, troubled, instruction, detail }) => {
    const code = el("code", {}, highlight(instruction, "isa"));
    const words = el(`p.${troubled ? "bad" : "dim"}`, {}, detail);
    return el("div.marker", {}, chip(formatNumber(count), troubled ? "bad" : ""), el("div", {}, code, words));
  };
  byId("waves").hidden = false;
  byId("waves").append(
    el("p", {}, el("b", {}, waves.headline)),
    ...waves.rows.map(drawRow),
    ...waves.notes.map((note) => el("p.warn", {}, note)),
    el("p.dim", {}, "For listings and registers: shaderdump waves FOLDER -o waves.html"),
  );
}

function showFileList() {
  const section = byId("files");
  section.hidden = groups.length === 0;
  for (const group of groups) {
    const detail = group.hash ? `${group.hash}, ${group.detail}` : group.detail;
    section.append(el("p", {}, el("b", {}, group.title), " ", el("span.dim", {}, detail)));
    for (const file of group.files) section.append(links.get(file));
  }
}

/** The file that the fragment names. The default is the input of `first_group`, since source says more than a binary. */
function currentFile() {
  const named = files.find((file) => file.path === readFragment().file);
  const ofFirst = groups[firstGroup]?.files ?? [];
  return named ?? ofFirst.find((file) => baseName(file).startsWith("input.")) ?? ofFirst[0] ?? files[0];
}

/** Every shader has an `input.wgsl` or the like, so the title says whose file this is. */
function titleOf(file) {
  const { title, hash } = groups.find((group) => group.files.includes(file));
  if (!hash) return baseName(file);
  return el("span", {}, el("b", {}, title), `, ${baseName(file)} `, el("span.dim", {}, hash));
}

function showCurrentFile() {
  const file = currentFile();
  if (!file) {
    pane.show({ title: "No file", note: "No shader is tied to this crash." });
    return;
  }
  for (const [other, link] of links) link.ariaCurrent = String(other === file);
  const lines = file.text ? file.text.replace(/\n$/, "").split(/\r?\n/) : [];
  pane.show({ title: titleOf(file), lines, language: file.path.split(".").at(-1), note: file.note });
  pane.list.scrollTo(0);
  finder.refresh();
}

function moveToFile(by) {
  const next = files[files.indexOf(currentFile()) + by];
  if (next) location.hash = linkTo(next);
}

function scrollListing(rows) {
  pane.list.element.focus();
  pane.list.scrollTo(pane.list.topRow + rows);
}

bindKeys(["j"], "Next file", () => moveToFile(1));
bindKeys(["k"], "Previous file", () => moveToFile(-1));
bindKeys(["ArrowDown"], "Scroll the listing down", () => scrollListing(2));
bindKeys(["ArrowUp"], "Scroll the listing up", () => scrollListing(-2));

fill(byId("top-items"), chip("GPU crash", "bad"), el("span.grow"), finder.element);
fill(byId("listing"), pane.element);
byId("what").append(el("p.bad", { id: "summary" }, summary), factList(facts));
showMarkers();
if (waves) showWaves();
showFileList();
addEventListener("hashchange", showCurrentFile);
showCurrentFile();

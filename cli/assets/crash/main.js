// The crash page. The fragment names the file that is shown.

const { facts, markers, groups, waves } = pageData();
const files = groups.flatMap((group) => group.files);
const pane = new CodePane();
const finder = new Finder(() => [pane]);
const baseName = (file) => file.path.split("/").at(-1);

fill(byId("top-items"), chip("GPU crash", "bad"), el("span.grow"), finder.element);
fill(byId("listing"), pane.element);
byId("what").append(factList(facts));

const tones = { unfinished: "bad", "last finished": "good" };
byId("markers").append(...markers.map(({ text, state }) => el("div.marker", {}, chip(state, tones[state]), text)));
byId("markers").hidden = markers.length === 0;

if (waves) {
  const row = ({ count, troubled, instruction, detail }) =>
    el("div.marker", {}, chip(number(count), troubled ? "bad" : ""),
      el("div", {}, el("code", {}, highlight(instruction, "isa")), el(`p.${troubled ? "bad" : "dim"}`, {}, detail)));
  byId("waves").hidden = false;
  byId("waves").append(
    el("p", {}, el("b", {}, waves.headline)),
    ...waves.rows.map(row),
    ...waves.notes.map((note) => el("p.warn", {}, note)),
    el("p.dim", {}, "For listings and registers: shaderdump waves FOLDER -o waves.html"),
  );
}

for (const group of groups) {
  byId("files").append(el("p", {}, el("b", {}, group.title), " ", el("span.dim", {}, group.detail)));
  for (const file of group.files) {
    file.link = el("a.item", { href: fragment.link({ file: file.path }) }, baseName(file));
    byId("files").append(file.link);
  }
}
byId("files").hidden = groups.length === 0;

/** The source says more than the binary, so it is shown first. */
function current() {
  const source = groups[0]?.files.find((file) => baseName(file).startsWith("input."));
  return files.find((file) => file.path === fragment.read().file) ?? source ?? files[0];
}

function show() {
  const file = current();
  if (!file) return pane.show({ title: "No file", note: "No shader is tied to this crash." });
  for (const other of files) other.link.setAttribute("aria-current", other === file);
  const lines = file.text ? file.text.replace(/\n$/, "").split(/\r?\n/) : [];
  pane.show({ title: baseName(file), lines, language: file.path.split(".").at(-1), note: file.note });
  pane.list.scrollTo(0);
  finder.refresh();
}

function step(by) {
  const next = files[files.indexOf(current()) + by];
  if (next) location.hash = next.link.hash;
}

function scroll(rows) {
  pane.list.element.focus();
  pane.list.scrollTo(pane.list.top + rows);
}

bindKeys(["j"], "Next file", () => step(1));
bindKeys(["k"], "Previous file", () => step(-1));
bindKeys(["ArrowDown"], "Scroll the listing down", () => scroll(2));
bindKeys(["ArrowUp"], "Scroll the listing up", () => scroll(-2));
addEventListener("hashchange", show);
show();

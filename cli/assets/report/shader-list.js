// The searchable list of shaders.

const FROM = "from:";

/** What a change did to a shader, in a few words. */
function standingWords({ words, from, is_certain: isCertain }) {
  const lead = { differs: "first differs at", hurt: "hurt from", helped: "helped from" }[words] ?? `${words}; differs at`;
  return from === null ? words : `${lead} ${from}${isCertain ? "" : " or earlier"}`;
}

/** About as many characters as fit on a line of the list. */
const NAME_WIDTH = 23;

/** A name on one line, or on two: its folder and its file, or else its halves at a separator. */
function nameLines(name) {
  const inFolder = name.lastIndexOf("/") + 1;
  if (inFolder === 0 && name.length <= NAME_WIDTH) return [name];
  const from = name.length - NAME_WIDTH - 1;
  const cut = inFolder || from + 1 + Math.max(0, name.slice(from, -9).search(/[-_. ]/));
  return [name.slice(0, cut), name.slice(cut)];
}

class ShaderList {
  constructor(choose) {
    this.choose = choose;
    this.sidebar = new Sidebar(byId("shader-bar"), "Shaders");
    const isTall = data.shaders.some(({ name }) => nameLines(name).length > 1);
    this.list = new ItemList(byId("shaders"), isTall ? 56 : 44, (shader) => this.draw(shader));
    const search = byId("search");
    search.oninput = () => this.filter(search.value);
    search.onkeydown = (event) => {
      if (event.key !== "Enter" || this.list.items.length === 0) return;
      event.preventDefault();
      this.sidebar.close();
      search.blur();
      choose(this.list.items[0]);
    };
    this.filter("");
  }

  search(query = byId("search").value) {
    this.sidebar.open();
    if (query !== byId("search").value) this.filter((byId("search").value = query));
    byId("search").select();
  }

  /** Keeps the shaders whose name, hash, state or error has every word of `query`. */
  filter(query) {
    const words = query.toLowerCase().split(/\s+/).filter(Boolean);
    const pass = query.slice(FROM.length);
    const found = data.shaders.filter(({ name, hash, status, failure, standing }) => {
      if (query.startsWith(FROM)) return standing?.from === pass || standing?.from?.startsWith(`${pass}@`);
      const facts = [name, hash, status, failure?.place, failure?.error, standing && standingWords(standing)];
      return words.length === 0 || words.every((word) => facts.join(" ").toLowerCase().includes(word));
    });
    fill(byId("matches"), words.length > 0 && `${number(found.length)} found`);
    this.list.active = 0;
    this.list.show(found);
    this.list.scrollTo(0);
  }

  select(shader) {
    this.selected = shader;
    this.list.choose(this.list.items.indexOf(shader));
  }

  move(by) {
    const next = this.list.items[this.list.items.indexOf(this.selected) + by];
    if (next) this.choose(next);
  }

  draw(shader) {
    const { name, status, failure, ns, passes, packed, standing } = shader;
    const ending = [
      failure ? `${status} in ${failure.place}` : status !== "ok" && status,
      !failure && counted(passes, "pass"),
      !failure && ns > 0 && duration(ns),
    ];
    const summary = present([standing ? standingWords(standing) : ending, packed === undefined && "left out"]).join(" · ");
    const tone = standing?.tone ?? STATUS_TONES[status];
    return el(
      "a.item",
      { href: linkTo(shader), title: name, "aria-current": shader === this.selected },
      el(`span.dot.${tone}`),
      el(
        "span.grow",
        {},
        el("span.name", {}, nameLines(name).map((line) => squeezed("span", line, line.length > NAME_WIDTH ? 10 : 0))),
        el(`span.small.clip.${standing || failure ? tone : "dim"}`, { title: summary }, summary),
      ),
    );
  }
}

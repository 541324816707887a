// The searchable list of shaders.

class ShaderList {
  constructor(choose) {
    this.choose = choose;
    this.list = new VirtualList(byId("shaders"), 44, (shader) => this.draw(shader));
    const search = byId("search");
    search.oninput = () => this.filter(search.value);
    search.onkeydown = (event) => {
      if (event.key !== "Enter" || this.list.items.length === 0) return;
      search.blur();
      choose(this.list.items[0]);
    };
    this.filter("");
  }

  /** Keeps the shaders whose name, hash, status or error has every word of `query`. */
  filter(query) {
    const words = query.toLowerCase().split(/\s+/).filter(Boolean);
    const found = data.shaders.filter(({ name, hash, status, failure }) => {
      const text = [name, hash, status, failure?.place, failure?.error].join(" ").toLowerCase();
      return words.every((word) => text.includes(word));
    });
    fill(byId("matches"), words.length > 0 && `${number(found.length)} found`);
    this.list.show(found);
    this.list.scrollTo(0);
  }

  select(shader) {
    this.selected = shader;
    this.list.reveal(this.list.items.indexOf(shader));
  }

  move(by) {
    const next = this.list.items[this.list.items.indexOf(this.selected) + by];
    if (next) this.choose(next);
  }

  draw(shader) {
    const { name, status, failure, ns, detail } = shader;
    const passes = detail?.steps.filter((step) => step.kind === "pass").length;
    const summary = [
      failure ? `${status} in ${failure.place}` : status !== "ok" && status,
      !detail ? "passes left out" : !failure && counted(passes, "pass"),
      !failure && ns > 0 && duration(ns),
    ];
    return el(
      "a.item",
      { href: linkTo(shader), title: name, "aria-current": shader === this.selected },
      el(`span.dot.${STATUS_TONES[status]}`),
      el(
        "span.grow",
        {},
        el("span.name.clip", {}, name),
        el(`span.small.clip.${failure ? "bad" : "dim"}`, {}, present(summary).join(" · ")),
      ),
    );
  }
}

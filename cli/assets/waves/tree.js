// The waves of one capture, under their PCs or their hardware units.

class WaveTree {
  constructor(choose) {
    Object.assign(this, { choose, byUnit: false, opened: new Map() });
    this.list = new ItemList(byId("tree"), 26, (row) => this.draw(row));
    byId("search").oninput = () => this.arrange();
    byId("by-unit").onclick = () => this.toggleArrangement();
  }

  toggleArrangement() {
    this.byUnit = !this.byUnit;
    byId("by-unit").setAttribute("aria-pressed", this.byUnit);
    this.select(this.capture, this.id);
  }

  branches() {
    const { groups, waves, byId } = this.capture;
    if (this.byUnit) {
      const units = Map.groupBy(waves, ({ id }) => id.split(".simd")[0]);
      return Array.from(units, ([key, waves]) => ({ key, label: key, waves, trouble: waves.some((wave) => wave.trouble) }));
    }
    return groups.map(({ pc, vmid, place, instruction, trouble, change, waves }) => ({
      key: [vmid, pc, trouble, change].join(),
      label: instruction ?? pc ?? "unread",
      detail: present([change, trouble ?? (place.includes("+") ? `+${place.split("+")[1]}` : pc)]).join(" · "),
      title: `${pc ?? "unread"} (${place}) ${instruction ?? ""}`,
      waves: waves.map((id) => byId.get(id)),
      trouble,
      change,
    }));
  }

  arrange() {
    const wanted = byId("search").value.trim().toLowerCase().replace(/\.sh(?=\d)/, ".sa");
    // "Not halted" is no kind of "halted", so a denied state is found only from its start.
    const hasState = (state) => (state.startsWith("not ") ? state.startsWith(wanted) : state.includes(wanted));
    const matches = ({ id, pc, state, change, instruction }) =>
      hasState(state.toLowerCase()) || [id, pc, change, instruction].some((text) => text?.toLowerCase().includes(wanted));
    this.shown = [];
    const rows = this.branches().flatMap((branch) => {
      const waves = wanted ? branch.waves.filter(matches) : branch.waves;
      if (waves.length === 0) return [];
      for (const wave of waves) this.shown.push(wave.id);
      const isOpen = this.opened.get(branch.key) ?? Boolean(wanted);
      return [{ branch, count: waves.length, isOpen }, ...(isOpen ? waves.map((wave) => ({ wave })) : [])];
    });
    this.list.show(rows.length > 0 ? rows : [{ text: wanted ? "No wave matches." : "No active waves." }]);
  }

  /** `keepClosed` leaves the branches as they are, so that the first screen shows every group. */
  select(capture, id, keepClosed = false) {
    Object.assign(this, { capture, id });
    const branch = this.branches().find(({ waves }) => waves.some((wave) => wave.id === id));
    if (branch && !keepClosed) this.opened.set(branch.key, true);
    this.arrange();
    this.list.choose(this.list.items.findIndex((row) => row.wave && row.wave.id === id));
  }

  move(by) {
    const id = this.shown[this.shown.indexOf(this.id) + by];
    if (id) this.choose(id);
  }

  draw({ text, branch, count, isOpen, wave }) {
    if (text) return el("div.item.dim", {}, text);
    if (wave) {
      return el(
        "div.item.leaf",
        { role: "button", "aria-current": wave.id === this.id, onclick: () => this.choose(wave.id) },
        el("span.grow.clip.mono", {}, wave.id),
        el(`span.small.${toneOf(wave) || "dim"}`, {}, present([this.byUnit && wave.change, wave.state]).join(" · ")),
      );
    }
    const toggle = () => {
      this.opened.set(branch.key, !isOpen);
      this.arrange();
    };
    const holdsSelected = !isOpen && branch.waves.some(({ id }) => id === this.id);
    return el(
      "div.item.branch",
      { role: "button", "aria-expanded": isOpen, "aria-current": holdsSelected, title: branch.title, onclick: toggle },
      el("span.twist", {}, isOpen ? "▾" : "▸"),
      chip(number(count), toneOf(branch)),
      el("span.grow.clip.mono", {}, branch.label),
      el(`span.small.${toneOf(branch) || "dim"}`, {}, branch.detail),
    );
  }
}

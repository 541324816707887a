// A shader's stages, passes and dumps, with the passes that changed nothing folded.

const STEP_ICONS = { stage: "▫", pass: "●", dump: "≡" };

function changeCounts(step) {
  if (step.diff === undefined) return [];
  const { added, removed } = lineCounts(step);
  return [
    added > 0 && el("span.small.good", {}, `+${number(added)} `),
    removed > 0 && el("span.small.bad", {}, `−${number(removed)} `),
  ];
}

class StepList {
  /** `link(step)` gives a step's URL, and `choose(step)` goes there. */
  constructor(link, choose) {
    Object.assign(this, { link, choose, showsAll: false, opened: new Set() });
    this.list = new VirtualList(byId("steps"), 25, (row) => this.draw(row));
    byId("unfold").onclick = () => this.toggleUnchanged();
  }

  toggleUnchanged() {
    this.showsAll = !this.showsAll;
    this.opened.clear();
    byId("unfold").setAttribute("aria-pressed", this.showsAll);
    this.layOut();
  }

  select(shader, step) {
    Object.assign(this, { shader, selected: step });
    this.layOut();
    this.list.reveal(this.list.items.indexOf(step));
  }

  /** A row is a step, or an array of folded ones. */
  layOut() {
    const rows = [];
    for (const step of this.shader ? stepsOf(this.shader) : []) {
      const isOpen = this.showsAll || this.opened.has(step) || step === this.selected;
      if (isOpen || !changedNothing(step)) rows.push(step);
      else if (Array.isArray(rows.at(-1))) rows.at(-1).push(step);
      else rows.push([step]);
    }
    this.list.show(rows);
  }

  move(by) {
    const steps = this.list.items.filter((row) => !Array.isArray(row));
    const next = steps[steps.indexOf(this.selected) + by];
    if (next) this.choose(next);
  }

  draw(row) {
    const indent = `padding-left: ${12 + Math.min((row[0] ?? row).depth, 6) * 12}px`;
    return Array.isArray(row) ? this.drawFold(row, indent) : this.drawStep(row, indent);
  }

  drawFold(steps, style) {
    const onclick = () => {
      for (const step of steps) this.opened.add(step);
      this.layOut();
    };
    const title = steps.slice(0, 40).map((step) => step.title).join(", ");
    return el(
      "div.item.folded.dim",
      { role: "button", style, title, onclick },
      el("span.icon", {}, "▸"),
      el("span.clip", {}, `${number(steps.length)} unchanged: ${title}`),
    );
  }

  drawStep(step, style) {
    const failed = step.outcome === "failed" || step.title === this.shader.failure?.place;
    const isIdle = changedNothing(step) || step.outcome === "skipped";
    const tone = failed ? "bad" : isIdle || step.kind === "stage" ? "dim" : step.kind === "pass" ? "changed" : "";
    return el(
      `a.item.${tone}`,
      { href: this.link(step), style, title: step.title, "aria-current": step === this.selected },
      el("span.icon", {}, failed ? "✕" : isIdle ? "○" : STEP_ICONS[step.kind]),
      el("span.name.grow.clip", {}, step.title),
      ["skipped", "misreported"].includes(step.outcome) && el("span.small.warn", {}, step.outcome),
      changeCounts(step),
      step.ns > 0 && step.diff === undefined && el("span.time.small.dim", {}, duration(step.ns)),
    );
  }
}

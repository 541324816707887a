// A shader's pipeline, or its two beside each other, with the passes that changed nothing folded.

const STEP_ICONS = { stage: "▫", pass: "●", dump: "≡" };

function changeCounts(change, texts) {
  if (!change) return [];
  if (options.matchesIds && isRenumbering(change, texts)) return [el("span.small.dim", {}, "only ids changed")];
  const sum = (field) => editsOf(change, texts).diff.reduce((total, edit) => total + edit[field], 0);
  const [removed, added] = [sum(1), sum(3)];
  return [
    added > 0 && el("span.small.good", {}, `+${number(added)} `),
    removed > 0 && el("span.small.bad", {}, `−${number(removed)} `),
  ];
}

const isIdle = (step) => changedNothing(step) || step.outcome === "skipped";

const stepTone = (step) =>
  hasFailed(step) ? "bad" : isIdle(step) || step.kind === "stage" ? "dim" : step.kind === "pass" ? "changed" : "";

/** The sign between the two steps of a rung, its tone, and what it means. */
function likeness({ is_same: isSame, change, texts }) {
  if (isSame === null) return ["?", "dim", "no dump or digest compares A and B here"];
  if (isSame) return ["=", "dim", "the same in A and B"];
  const onlyIds = options.matchesIds && change && isRenumbering(change, texts);
  return onlyIds ? ["≈", "dim", "A and B differ only in ids"] : ["≠", "warn", "A and B differ"];
}

class StepList {
  /** `link(stop)` gives a stop's URL, and `choose(stop)` goes there. */
  constructor(link, choose) {
    Object.assign(this, { link, choose, showsAll: false, opened: new Set() });
    this.sidebar = new Sidebar(byId("pipeline"), "Pipeline");
    this.list = new ItemList(byId("steps"), 25, (row) => this.draw(row));
    byId("unfold").onclick = () => this.toggleUnchanged();
    byId("step-heads").hidden = !isComparison;
  }

  toggleUnchanged() {
    this.showsAll = !this.showsAll;
    this.opened.clear();
    byId("unfold").ariaPressed = this.showsAll;
    this.select(this.shader, this.selected);
  }

  select(shader, stop) {
    Object.assign(this, { shader, selected: stop });
    this.layOut();
    this.list.choose(this.list.items.indexOf(stop));
  }

  /** A row is a stop, or an array of folded ones. */
  layOut() {
    const rows = [];
    for (const stop of this.shader?.stops ?? []) {
      const isOpen = this.showsAll || this.opened.has(stop) || stop === this.selected || stop === this.shader.divergence;
      const steps = (stop.steps ?? [stop]).filter((_, at) => this.shader.sides[at]);
      if (isOpen || !steps.every((step) => step && changedNothing(step))) rows.push(stop);
      else if (Array.isArray(rows.at(-1))) rows.at(-1).push(stop);
      else rows.push([stop]);
    }
    this.list.show(rows);
  }

  move(by) {
    const stops = this.list.items.filter((row) => !Array.isArray(row));
    const next = stops[stops.indexOf(this.selected) + by];
    if (next) this.choose(next);
  }

  draw(row) {
    const style = `padding-left: ${12 + Math.min((row[0] ?? row).depth ?? 0, 6) * 12}px`;
    if (Array.isArray(row)) return this.drawFold(row, style);
    const attributes = { href: this.link(row), style, title: row.title, "aria-current": row === this.selected };
    return row.steps ? this.drawRung(row, attributes) : this.drawStep(row, attributes);
  }

  drawFold(stops, style) {
    const onclick = () => {
      for (const stop of stops) this.opened.add(stop);
      this.layOut();
    };
    const title = stops.slice(0, 40).map((stop) => stop.title).join(", ");
    return el(
      "div.item.folded.dim",
      { role: "button", style, title, onclick },
      el("span.icon", {}, "▸"),
      el("span.clip", {}, `${number(stops.length)} unchanged: ${title}`),
    );
  }

  drawStep(step, attributes) {
    return el(
      `a.item.${stepTone(step)}`,
      attributes,
      el("span.icon", {}, hasFailed(step) ? "✕" : isIdle(step) ? "○" : STEP_ICONS[step.kind]),
      squeezed("span.name.grow", step.title, 2),
      ["skipped", "misreported"].includes(step.outcome) && el("span.small.warn", {}, step.outcome),
      changeCounts(step.change, step.side.texts),
      step.ns > 0 && !step.change && el("span.time.small.dim", {}, duration(step.ns)),
    );
  }

  drawRung(rung, attributes) {
    const [a, b] = rung.steps.map((step) =>
      !step ? el("span.name.grow.dim", {}, "–") :
      squeezed(`span.name.grow.${stepTone(step)}.${step.outcome === "skipped" ? "skipped" : ""}`, step.title, 2));
    const [sign, tone, title] = likeness(rung);
    const isFirst = rung === this.shader.divergence;
    return el(`a.item.${isFirst ? "divergence" : ""}`, attributes, a, el(`b.icon.${tone}`, { title }, sign), b);
  }
}

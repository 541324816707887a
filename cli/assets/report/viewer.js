// One step in two panes: its diff, or the input beside the IR.

const leftOut = (what, shader) =>
  `${what} left out to keep this page small. Make a report with --shaders ${shader.hash}, or a larger --max-size.`;

const stateTitle = (step) => (step.kind === "pass" ? ["after ", el("b", {}, step.title)] : el("b", {}, step.title));

class Viewer {
  constructor() {
    this.panes = [new CodePane(), new CodePane()];
    this.showsAll = false;
    fill(byId("panes"), this.panes.map((pane) => pane.element));
    for (const [from, to] of [this.panes, this.panes.toReversed()]) {
      from.list.element.addEventListener("scroll", () => this.follow(from.list, to.list));
    }
    byId("expand").onclick = () => this.toggleLines();
    byId("find").oninput = () => this.find(0);
    byId("find").onkeydown = (event) => event.key === "Enter" && this.find(event.shiftKey ? -1 : 1);
  }

  /** The echo of a followed scroll is ignored, or it would stop a smooth one. */
  follow(from, to) {
    const top = from.element.scrollTop;
    if (!this.isDiff || from.followedTo === top) return;
    from.followedTo = undefined;
    to.element.scrollTop = top;
    to.followedTo = to.element.scrollTop;
    to.render(false);
  }

  show(shader, step, view) {
    const showedInput = this.shader === shader && !this.isDiff;
    Object.assign(this, { shader, step, opened: new Set(), change: 0, hit: 0 });
    this.isDiff = step?.diff !== undefined && view !== "input";
    byId("step-tools").hidden = byId("panes").hidden = !step;
    fill(byId("found"));
    if (!step) {
      return this.say(shader.detail ? "Nothing was recorded of this shader." : leftOut("Its passes were", shader));
    }
    const about = present([step.outcome ?? step.kind, step.ns > 0 && duration(step.ns)]);
    const summary = el("span.dim", {}, `${about.join(" · ")} `);
    fill(byId("step-title"), el("b", {}, step.title), summary, changeCounts(step));
    byId("view-diff").disabled = step.diff === undefined;
    byId("expand").disabled = !this.isDiff;
    byId("view-diff").setAttribute("aria-pressed", this.isDiff);
    byId("view-input").setAttribute("aria-pressed", !this.isDiff);
    if (!this.isDiff) return this.showInput(showedInput);
    this.showDiff();
    for (const { list } of this.panes) list.scrollTo(this.changes[0], CONTEXT_LINES + 1);
  }

  say(note) {
    fill(byId("step-note"), note ? el("p.note", {}, note) : undefined);
  }

  /** Names the passes after one step and up to another whose changes no dump shows. */
  unseen(from, to) {
    const passes = this.shader.detail.steps.slice(from + 1, to + 1).filter(isUnseen);
    const names = passes.slice(0, 5).map((pass) => pass.title).join(", ");
    return passes.length > 5 ? `${names} and ${passes.length - 5} more` : names;
  }

  showDiff() {
    const { step } = this;
    const earlier = this.shader.detail.steps[step.since];
    const [before, after] = [textOf(earlier.text), textOf(step.text)];
    const isOpen = (name) => this.showsAll || this.opened.has(name);
    const open = (name) => {
      this.opened.add(name);
      this.showDiff();
    };
    const { left, right, changes } = sideBySide(before, after, data.diffs[step.diff], isOpen, open);
    const unseen = this.unseen(earlier.index, step.index);
    this.say(unseen && `This diff may include changes by passes with no dump here: ${unseen}.`);
    this.changes = changes;
    this.panes[1].element.hidden = false;
    this.panes[0].show({ ...before, title: stateTitle(earlier), rows: left });
    this.panes[1].show({ ...after, title: stateTitle(step), rows: right });
  }

  contentOf(step) {
    if (step.omitted) return { note: leftOut("This dump was", this.shader) };
    const text = textOf(step.text);
    return text.lines?.length === 0 ? { note: "This dump is empty." } : text;
  }

  showInput(keepsPlace) {
    const { shader, step, panes } = this;
    const { steps, mark } = shader.detail;
    const input = inputOf(shader);
    const isIr = (other) => hasDump(other) && other !== input && !other.attached;
    // A step without a dump shows the IR as it last stood.
    const shown = hasDump(step) && step !== input ? step : steps.slice(0, step.index).findLast(isIr);
    const unseen = shown === step ? "" : this.unseen(shown?.index ?? -1, step.index);
    this.say(unseen && `No dump shows the IR after ${unseen}. The flag DUMP_AFTER_PASSES dumps every pass, and FAIL_HISTORY saves them with a failure.`);

    const missing = { note: "The input was not dumped. The flag DUMPS writes it." };
    const source = input && hasDump(input) ? this.contentOf(input) : missing;
    const rows = (source.lines ?? []).map((_, line) => ({ line }));
    if (mark && rows[mark.line]) {
      const holds = ({ start, text }) =>
        mark.column !== null && start <= mark.column && mark.column < start + text.length;
      Object.assign(rows[mark.line], { tone: "fault", marks: () => holds });
    }
    panes[1].element.hidden = !shown;
    panes[0].show({ ...source, title: el("b", {}, "input"), rows });
    // The input stays where it was while the reader steps through the passes.
    if (!keepsPlace) panes[0].list.scrollTo(mark?.line ?? 0, 8);
    if (!shown) return panes[1].show({});
    const isSame = shown.since !== undefined && shown.diff === undefined;
    const same = isSame && el("span.dim", {}, `, same as ${steps[shown.since].title}`);
    panes[1].show({ ...this.contentOf(shown), title: el("span", {}, stateTitle(shown), same) });
    panes[1].list.scrollTo(0);
  }

  toggleLines() {
    this.showsAll = !this.showsAll;
    byId("expand").setAttribute("aria-pressed", this.showsAll);
    if (!this.isDiff) return;
    this.opened.clear();
    this.showDiff();
    this.moveToChange(0);
  }

  moveToChange(by) {
    if (!this.isDiff) return;
    this.change = Math.min(Math.max(this.change + by, 0), this.changes.length - 1);
    for (const { list } of this.panes) list.scrollTo(this.changes[this.change], CONTEXT_LINES + 1);
  }

  /** The browser's own search sees only the rows in sight. */
  find(by) {
    const text = byId("find").value;
    const hits = this.panes.flatMap((pane) => (text ? pane.search(text) : []).map((line) => ({ pane, line })));
    if (hits.length > 0 && this.isDiff && !this.showsAll) this.toggleLines();
    this.hit = by === 0 || hits.length === 0 ? 0 : (this.hit + by + hits.length) % hits.length;
    const hit = hits[this.hit];
    for (const pane of this.panes) pane.point(pane === hit?.pane ? hit.line : undefined);
    fill(byId("found"), text && (hit ? `${number(this.hit + 1)} of ${number(hits.length)}` : "none"));
  }
}

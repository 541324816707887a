// The main area of the report, which shows a `DumpPair` in one of three views:
// - `diff`: the two dumps side by side, scrolling together;
// - `input`: the shader's input beside the IR;
// - `graph`: the control-flow graph, beside a unified diff.

import { CodePane, longestLength, plainRows } from "../shell/code-pane.js";
import { byId, el, fill } from "../shell/dom.js";
import { Finder } from "../shell/finder.js";
import { tokenize } from "../shell/highlight.js";
import { CONTEXT_LINES, sideBySide, unified } from "./diff.js";
import { Trace, followLine, translate } from "./follow.js";
import { GraphHistory, compareFunctions } from "./graph-history.js";
import { GraphPane } from "./graph-pane.js";
import { hasDump, hasLines, hiddenChange, isInput, options, shownDiff } from "./model.js";
import { showOccurrences } from "./occurrences.js";
import { IdNavigator, resetSourceBar, showSourceLine, sourceRemark } from "./references.js";
/** @import { PaneContent } from "../shell/code-pane.js" */
/** @import { ShaderRow, Side, Step } from "./data.js" */
/** @import { DumpPair } from "./model.js" */

/** How many rows stay in sight above an edit that is scrolled to: its context and a fold. */
const ROWS_ABOVE_EDIT = CONTEXT_LINES + 1;
/** How many rows stay in sight above the failure in the `input` view. */
const ROWS_ABOVE_FAILURE = 8;
/** How many characters of width a pane adds for the source lines after the code. */
const REMARK_WIDTH = 80;

function leftOutNote(whatWas, shader) {
  return `${whatWas} left out to keep this page small. Make a report with --shaders ${shader.hash}, or a larger --max-size.`;
}

function showNotes(...notes) {
  fill(
    byId("step-note"),
    notes.filter(Boolean).map((note) => el("p.note", {}, note)),
  );
}

/** The title of a pane, such as "B, after dce:1, ids matched". */
function paneTitle(step, remark) {
  return el(
    "span",
    {},
    step.side.name && `${step.side.name}, `,
    ["pass", "edit"].includes(step.kind) && "after ",
    el("b", {}, step.title),
    remark && el("span.dim", {}, `, ${remark}`),
  );
}

/** The step whose dump the graph would show, if that dump has functions. Before there is an IR, the input will do. */
function stepToGraph({ before, after, side, isAcross }) {
  const step = after ?? (isAcross ? before : side.steps.find(isInput));
  return step && side.texts.structures[step.text]?.functions.length > 0 ? step : undefined;
}

/** The steps whose dumps `view` shows, from left to right. A pane without a dump has `undefined`. */
function stepsToShow(dumps, view) {
  const { side, before, after, isAcross } = dumps;
  if (view === "graph") return [stepToGraph(dumps)];
  if (view === "input") return [side.steps.find(isInput), after ?? (isAcross ? before : undefined)];
  return [before, after];
}

/** The places in the dump at `step` that the shader's failure points to. */
const failureMarks = (step) => (step ? step.side.marks.filter((mark) => mark.step === step.index) : []);

/** The token that a failure mark points to, as ranges for `highlight`. */
function rangesOfMark({ line, column, is_definition: isDefinition }, { lines, language }) {
  if (column === null) return [];
  const text = lines?.[line] ?? "";
  // Ids are aligned to the right. A matched id may be wider than the true one, and so start before `column`.
  const start = isDefinition ? text.indexOf("%") : column;
  const length = tokenize(text.slice(start), language)[0]?.text.length ?? 0;
  return [{ start, end: start + length, selector: "mark" }];
}

/** Says that the marks in `steps` are guesses, if they are. */
function guessNote(steps) {
  const guesses = (step) => failureMarks(step).filter((mark) => mark.is_definition);
  const step = steps.find((step) => guesses(step).length > 0);
  if (!step || !hasLines(step)) return undefined;
  const { lines } = step.side.texts.get(step.text);
  const ids = guesses(step).map(({ line, column }) => lines[line].slice(column).match(/[^\s=:]*/)[0]);
  const where = `where this dump defines ${[...new Set(ids)].join(", ")}, which the error mentions`;
  return `The error gives no position. The dashed mark is a guess: it is ${where}.`;
}

/**
 * Where the reader is in a pane.
 * @typedef {{ step: Step, line: number, rowsAbove: number, scrollLeft: number }} Place
 */

/** Scrolls all `panes` to a row, and sideways to the row's first mark in the last pane that has one. */
function scrollToRow(panes, row, rowsAbove) {
  for (const { list } of panes) list.scrollTo(row, rowsAbove);
  let scrollLeft = 0;
  for (const pane of panes.toReversed()) {
    if (!pane.scrollSideways(row, "mark")) continue;
    scrollLeft = pane.list.element.scrollLeft;
    break;
  }
  for (const { list } of panes) list.element.scrollLeft = scrollLeft;
}

export class Viewer {
  /** @type {ShaderRow | undefined} */
  shader;
  /** @type {DumpPair | undefined} */
  #dumps;
  /** @type {"diff" | "input" | "graph" | undefined} */
  #view;
  #left = new CodePane();
  #right = new CodePane();
  #panes = [this.#left, this.#right];
  /**
   * The step whose dump each pane shows.
   * @type {Map<CodePane, Step | undefined>}
   */
  #stepInPane = new Map();
  /**
   * The lines that a pane shows in the place of its dump's own, while ids are matched.
   * @type {Map<CodePane, string[] | undefined>}
   */
  #matchedLines = new Map();
  #panesShareIds = false;
  /** The ids of the folds that the reader has opened in this diff. */
  #openFolds = new Set();
  /** The first row of each edit in this diff. */
  #editRows = [];
  /**
   * The edit that was scrolled to last, and the row that was then at the top.
   * @type {{ row: number, topRow: number } | undefined}
   */
  #lastEdit;
  /** The scroll offsets that `#syncScroll` last gave to each pane. */
  #syncedOffsets = new Map();
  /**
   * What `#traces` were made for.
   * @type {{ shader?: ShaderRow, text?: string, matchesIds?: boolean }}
   */
  #lastSearch = {};
  /** @type {Map<Side, Trace>} */
  #traces = new Map();
  /** The panes as the Find box sees them: each looks for the query in the ids of its own dump. */
  #searchables = this.#panes.map((pane) => ({
    pane,
    search: () => this.#search(pane),
    goToLine: (line) => {
      pane.goToLine(line);
      if (line === undefined) return;
      // A scroll event of the other pane may be pending, and would otherwise pull this pane back.
      this.#syncScroll(pane, pane === this.#left ? this.#right : this.#left);
      if (this.#view === "graph") this.graph.selectBlockAt(line.oldLine ?? line, line.oldLine !== undefined);
    },
  }));

  graph = new GraphPane((block) => this.#showBlockLines(block));
  ids = new IdNavigator(this.#panes, () => this.#panesShareIds);
  #finder = new Finder(
    () => this.#searchables.filter(({ pane }) => !pane.element.hidden),
    (query) => this.#updateOccurrences(query),
  );

  /**
   * @param {(step: Step) => string} linkToStep Gives the link to what a step did in its own run.
   * @param {(step: Step) => void} showStep Follows that link at once.
   */
  constructor(linkToStep, showStep) {
    this.linkToStep = linkToStep;
    this.showStep = showStep;
    byId("panes").append(this.#left.element, this.#right.element);
    byId("step-title").after(this.#finder.element);
    this.#left.list.element.addEventListener("scroll", () => this.#syncScroll(this.#left, this.#right));
    this.#right.list.element.addEventListener("scroll", () => this.#syncScroll(this.#right, this.#left));
    for (const pane of this.#panes) {
      pane.list.element.addEventListener("pointerover", ({ target }) => {
        const step = this.#stepInPane.get(pane);
        const line = pane.list.items[pane.list.indexOf(target)]?.line;
        if (step && line !== undefined) showSourceLine(step, line);
      });
    }
  }

  /**
   * @param {ShaderRow} shader
   * @param {DumpPair | undefined} dumps Undefined if the page has no step of `shader`.
   * @param {string | undefined} wantedView If `dumps` cannot be shown so, the diff or the input is shown.
   * @param {string} [functionName] The function that the graph should show.
   */
  show(shader, dumps, wantedView, functionName) {
    const [oldDumps, oldView, place] = [this.#dumps, this.#view, this.#placeInSight()];
    const isSameDumps = ["side", "before", "after"].every((field) => oldDumps?.[field] === dumps?.[field]);
    const oldFunction = this.graph.functionName;
    const wasShowingInput = oldView === "input" && oldDumps.side === dumps?.side;
    this.shader = shader;
    this.#dumps = dumps;
    if (!isSameDumps) this.#openFolds.clear();
    this.#matchedLines.clear();
    this.#panesShareIds = false;
    this.#lastEdit = undefined;
    this.ids.clear();
    byId("step-tools").hidden = !dumps;
    byId("panes").hidden = !dumps;
    if (!dumps) {
      this.#view = undefined;
      byId("source-bar").hidden = true;
      this.#updateOccurrences(undefined);
      showNotes(
        shader.packed === undefined ? leftOutNote("Its passes were", shader) : "Nothing was recorded of this shader.",
      );
      return;
    }

    this.#chooseView(wantedView);
    // The notes and the bar take height from the panes, so they must be there before a pane scrolls.
    const shownSteps = stepsToShow(dumps, this.#view);
    const hidden = this.#view === "diff" && hiddenChange(dumps.change, dumps.side.texts);
    showNotes(
      dumps.note,
      hidden === "ids" && "Only ids changed. Switch off Match ids to see the new numbers.",
      hidden && hidden !== "ids" && `Only ${hidden} changed. Switch off Ignore spaces to see how.`,
      guessNote(shownSteps),
    );
    byId("source-bar").hidden = !shownSteps.some((step) => step?.side.texts.hasSourceLines(step.text));
    resetSourceBar();
    if (this.#view === "graph") this.#showGraph(functionName);
    else if (this.#view === "input") this.#showInput(wasShowingInput, place);
    else this.#showDiff();

    this.#finder.refresh();
    const isOtherFunction = this.#view === "graph" && this.graph.functionName !== oldFunction;
    if (isSameDumps && this.#view === oldView && !isOtherFunction) this.#returnTo(place);
  }

  /** The name in links of the function in the graph, if the graph is shown and would not open at that function. */
  get functionToLink() {
    return this.#view === "graph" && !this.graph.isAtFirstChoice ? this.graph.functionName : undefined;
  }

  /**
   * The current line of the right pane if that is in sight, or else the line at which an edit would be.
   * @returns {Place | undefined}
   */
  #placeInSight() {
    const { list, currentLine, element } = this.#right;
    const step = this.#stepInPane.get(this.#right);
    if (!step || !element.checkVisibility()) return undefined;
    const top = Math.ceil(list.topRow);
    const rows = list.items.slice(top, top + list.rowsInSight);
    const hasLine = ({ line }) => line !== undefined;
    const row =
      rows.find((row) => hasLine(row) && row.line === currentLine) ??
      (top > 0 || this.#view === "diff" ? rows.slice(ROWS_ABOVE_EDIT).find(hasLine) : undefined) ??
      rows.find(hasLine);
    if (!row) return undefined;
    const rowsAbove = top + rows.indexOf(row) - list.topRow;
    return { step, line: row.line, rowsAbove, scrollLeft: list.element.scrollLeft };
  }

  /** Scrolls the right pane to what has become of `place`. Returns false if its dump has no such place. */
  #returnTo(place) {
    const [pane, step] = [this.#right, this.#stepInPane.get(this.#right)];
    const line = place && step && followLine(place.line, place.step, step);
    if (line === undefined) return false;
    const row = pane.unfold(Math.min(line, pane.lines.length - 1));
    for (const { list } of this.#view === "diff" ? this.#panes : [pane]) {
      list.scrollTo(row, place.rowsAbove);
      list.element.scrollLeft = place.scrollLeft;
    }
    return true;
  }

  focus() {
    const candidates = [this.graph.canvas, this.#left.list.element, this.#right.list.element];
    candidates.find((element) => element.checkVisibility())?.focus();
  }

  /** Sets `#view`, and makes the buttons and the panes agree with it. */
  #chooseView(wanted) {
    const dumps = this.#dumps;
    const isPossible = {
      diff: dumps.change !== undefined || dumps.isAcross === true,
      input: true,
      graph: stepToGraph(dumps) !== undefined,
    };
    if (wanted === "graph" && isPossible.graph) this.#view = "graph";
    else if (wanted !== "input" && isPossible.diff) this.#view = "diff";
    else this.#view = "input";

    for (const view of ["diff", "input", "graph"]) {
      byId(`view-${view}`).disabled = !isPossible[view];
      byId(`view-${view}`).ariaPressed = String(view === this.#view);
    }
    byId("expand").disabled = this.#view !== "diff";
    byId("expand").ariaPressed = String(options.showsAllLines);
    byId("match-ids").ariaPressed = String(options.matchesIds);
    byId("ignore-space").ariaPressed = String(options.ignoresSpace);
    this.graph.element.hidden = this.#view !== "graph";
    this.#left.element.hidden = this.#view === "graph";
    this.#right.element.hidden = false;
  }

  #shownPanes() {
    return this.#panes.filter(({ element }) => !element.hidden);
  }

  /** The occurrences are the same at every step of a shader, so they are searched only for a new shader or query. */
  #updateOccurrences(query) {
    const search = { shader: this.shader, text: query?.text, matchesIds: options.matchesIds };
    if (Object.keys(search).every((field) => search[field] === this.#lastSearch[field])) return;
    // The reader takes an id from what is on the screen. In another shader, the text is all that there is.
    const seen = query && search.shader === this.#lastSearch.shader ? this.#dumpsThatShow(query) : [];
    this.#lastSearch = search;
    const sides = query ? this.shader.sides.filter(Boolean) : [];
    const traceOf = (side) => new Trace(side, query, seen.find(({ step }) => step.side === side));
    this.#traces = new Map(sides.map((side) => [side, traceOf(side)]));
    showOccurrences(query, this.#traces, { linkTo: this.linkToStep, goTo: (change) => this.#goToChange(change) });
  }

  /** The dumps on the screen in which the reader sees `query`, each with the query in its true ids. */
  #dumpsThatShow(query) {
    const seen = [];
    const add = (step, matchedLines) => {
      if (!step || !hasLines(step)) return;
      const { lines } = step.side.texts.get(step.text);
      if (!(matchedLines ?? lines).some((line) => query.isIn(line))) return;
      seen.push({ step, query: matchedLines ? translate(query, matchedLines, lines) : query });
    };
    // The IR goes before the input beside it, and the old dump of a diff before the new one.
    if (this.#view !== "input") add(this.#dumps.before);
    for (const pane of this.#shownPanes().reverse()) add(this.#stepInPane.get(pane), this.#matchedLines.get(pane));
    return seen;
  }

  /** Marks the hits in `pane`, in the ids that the pane shows. */
  #search(pane) {
    const queryAt = (step) => step && this.#traces.get(step.side)?.queryAt(step);
    const [step, matchedLines] = [this.#stepInPane.get(pane), this.#matchedLines.get(pane)];
    let query = queryAt(step);
    if (query && matchedLines) query = translate(query, step.side.texts.get(step.text).lines, matchedLines);
    return pane.search(query, this.#view === "graph" ? queryAt(this.#dumps.before) : undefined);
  }

  /** Shows the step of `change`, at a hit that the step removed or added, or else at a hit in the step's own dump. */
  #goToChange({ step, before, after }) {
    this.showStep(step);
    const tone = after < before ? "removed" : "added";
    const linesWithTone = ({ list }) => list.items.flatMap((row) => (row.tone?.includes(tone) ? row.line ?? row : []));
    const changed = new Map(this.#panes.map((pane) => [pane, new Set(linesWithTone(pane))]));
    this.#finder.goToBest(({ pane }, line) => {
      if (changed.get(pane).has(line)) return 2;
      return this.#stepInPane.get(pane) === step ? 1 : 0;
    });
  }

  /**
   * Scrolls the pane `to` like the pane `from`. That raises a scroll event in `to`, which must be
   * ignored: scrolling `from` in answer would stop a smooth scroll that is under way there.
   */
  #syncScroll(from, to) {
    const offsetsOf = ({ list }) => `${list.element.scrollLeft} ${list.element.scrollTop}`;
    if (this.#view !== "diff" || this.#syncedOffsets.get(from) === offsetsOf(from)) return;
    this.#syncedOffsets.delete(from);
    to.list.element.scrollTo(from.list.element.scrollLeft, from.list.element.scrollTop);
    this.#syncedOffsets.set(to, offsetsOf(to));
    to.list.render();
  }

  /**
   * @param {Step} step
   * @param {number} [textId] The text to show, if that is the step's dump in matched ids.
   * @returns {PaneContent & { isMatched?: boolean }}
   */
  #contentOf(step, textId = step.text) {
    if (step.omitted) return { title: paneTitle(step), note: leftOutNote("This dump was", this.shader) };
    const { texts } = step.side;
    const { lines, language, note } = texts.get(textId);
    const hasSourceLines = texts.hasSourceLines(step.text);
    return {
      title: paneTitle(step, textId !== step.text && "ids matched"),
      lines,
      linesToCopy: () => texts.get(step.text).lines,
      isMatched: textId !== step.text,
      language,
      note: lines?.length === 0 ? "This dump is empty." : note,
      width: longestLength(lines ?? []) + (hasSourceLines ? REMARK_WIDTH : 0),
      remark: hasSourceLines ? (line) => sourceRemark(step, line) : undefined,
    };
  }

  /** Shows the dump at `step` in `pane`, with the failure marked. Returns the row of the first mark, or -1. */
  #fillPane(pane, step, content, rows = plainRows(content.lines ?? [])) {
    const markedRows = [];
    for (const mark of failureMarks(step)) {
      const index = rows.findIndex((row) => row.line === mark.line);
      markedRows.push(index);
      if (index < 0) continue;
      const ranges = rangesOfMark(mark, content);
      const tone = `${mark.is_definition ? "guess" : "fault"}.${rows[index].tone ?? ""}`;
      rows[index] = { line: mark.line, tone, marks: () => ranges };
    }
    this.#stepInPane.set(pane, step);
    this.#matchedLines.set(pane, content.isMatched ? content.lines : undefined);
    pane.show(content, rows);
    return markedRows[0] ?? -1;
  }

  /** Shows the diff, scrolled to the failure or else to the first edit. */
  #showDiff() {
    const failureRow = this.#fillDiffPanes();
    if (failureRow >= 0) scrollToRow(this.#panes, failureRow, ROWS_ABOVE_EDIT);
    else this.#scrollToEdit(this.#editRows[0] ?? 0);
  }

  /** Lays the diff out in both panes, without scrolling. Returns the row of the failure's mark, or -1. */
  #fillDiffPanes() {
    const { before, after, change, side } = this.#dumps;
    const { diff, matchedText } = change ? shownDiff(change, side.texts) : { diff: [] };
    const oldContent = before ? this.#contentOf(before) : { title: "A", note: "No dump." };
    const newContent = after ? this.#contentOf(after, matchedText) : { title: "B", note: "No dump." };

    // Without a diff, each pane lists its own lines.
    let layout = { left: undefined, right: undefined, editRows: [] };
    if (change && oldContent.lines && newContent.lines) {
      // A fold must not hide the failure, nor be all that there is to see.
      const hasMarks = failureMarks(before).length > 0 || failureMarks(after).length > 0;
      const foldsNothing = options.showsAllLines || hasMarks || diff.length === 0;
      layout = sideBySide(oldContent, newContent, diff, {
        isOpen: (id) => foldsNothing || this.#openFolds.has(id),
        open: (id) => {
          this.#openFolds.add(id);
          this.#fillDiffPanes();
        },
      });
    }
    this.#editRows = layout.editRows;
    this.#panesShareIds = !change?.matched || options.matchesIds;
    // With one width, the panes can scroll sideways together to the end.
    const width = Math.max(oldContent.width ?? 0, newContent.width ?? 0);
    const leftFailureRow = this.#fillPane(this.#left, before, { ...oldContent, width }, layout.left);
    const rightFailureRow = this.#fillPane(this.#right, after, { ...newContent, width }, layout.right);
    return rightFailureRow >= 0 ? rightFailureRow : leftFailureRow;
  }

  #scrollToEdit(row) {
    scrollToRow(this.#panes, row, ROWS_ABOVE_EDIT);
    this.#lastEdit = { row, topRow: this.#right.list.topRow };
  }

  /**
   * With `keepsScroll`, the input stays where it is, as it should while the reader steps through the passes.
   * The IR is scrolled to the failure, or else stays at `place`.
   */
  #showInput(keepsScroll, place) {
    const [input, step] = stepsToShow(this.#dumps, "input");
    this.#right.element.hidden = !step;
    // Most logs lack the input, and the IR can then have the whole width.
    const isNotInLog = !input && this.#dumps.side.is_imported === true;
    this.#left.element.hidden = isNotInLog && step !== undefined;

    const note = isNotInLog ? "The log has no IR up to here." : "The input was not dumped. The flag DUMPS writes it.";
    const missing = { title: el("b", {}, "input"), note };
    const inputFailureRow = this.#fillPane(
      this.#left,
      input,
      input && hasDump(input) ? this.#contentOf(input) : missing,
    );
    if (!keepsScroll) scrollToRow([this.#left], Math.max(inputFailureRow, 0), ROWS_ABOVE_FAILURE);
    if (!step) {
      this.#fillPane(this.#right, undefined, {});
      return;
    }
    const title = paneTitle(step, step.is_same && `same as ${step.side.steps[step.since].title}`);
    const failureRow = this.#fillPane(this.#right, step, { ...this.#contentOf(step), title });
    if (failureRow < 0 && this.#returnTo(place)) return;
    scrollToRow([this.#right], Math.max(failureRow, 0), ROWS_ABOVE_FAILURE);
  }

  #showGraph(functionName) {
    const { before, change, side } = this.#dumps;
    const step = stepToGraph(this.#dumps);
    const history = GraphHistory.of(this.shader, this.#dumps);
    const { diff, matchedText } = change ? shownDiff(change, side.texts) : { diff: [] };
    const newContent = this.#contentOf(step, matchedText);
    const newFunctions = history.functionsOf(step, before);
    // With no change, the dump is compared with itself, so that nothing is marked.
    const oldContent = change ? this.#contentOf(before) : newContent;
    const oldFunctions = change ? history.functionsOf(before) : newFunctions;

    const width = Math.max(oldContent.width, newContent.width);
    this.#fillPane(this.#right, step, { ...newContent, width }, unified(oldContent, newContent, diff));
    const listings = { before: oldContent.lines, after: newContent.lines, language: newContent.language };
    this.graph.show(history, compareFunctions(oldFunctions, newFunctions, listings), listings, functionName);
  }

  /** Scrolls the listing beside the graph to the first line of `block`. */
  #showBlockLines(block) {
    const [start] = block.lines;
    const isRemoved = block.tone === "removed";
    const { list } = this.#right;
    this.#right.goToLine(isRemoved ? undefined : start);
    const index = list.items.findIndex((row) => (isRemoved ? row.oldLine : row.line) === start);
    if (index >= 0) list.scrollTo(index, 1);
  }

  /** Follows `showsAllLines`. The first changed line in sight keeps its place, or else the first line does. */
  refold() {
    byId("expand").ariaPressed = String(options.showsAllLines);
    if (this.#view !== "diff") return;

    const { list } = this.#right;
    const top = Math.ceil(list.topRow);
    const inSight = list.items.slice(top, top + list.rowsInSight);
    const anchor = inSight.find((row) => row.tone) ?? inSight.find((row) => row.line !== undefined);
    this.#openFolds.clear();
    this.#fillDiffPanes();
    let [index, rowsAbove] = [0, 0];
    if (anchor) {
      // The anchor's line may have gone into a fold.
      const reachesAnchor = ({ line, fold }) => (fold ? fold.end > anchor.line : line >= anchor.line);
      index = list.items.findIndex(reachesAnchor);
      rowsAbove = inSight.indexOf(anchor);
    }
    for (const pane of this.#panes) pane.list.scrollTo(index, rowsAbove);
  }

  /** @param {number} by 1 goes to the next edit of the diff or changed block of the graph, and -1 to the previous one. */
  moveToChange(by) {
    if (this.#view === "graph") this.graph.moveToChange(by);
    if (this.#view !== "diff") return;

    // Near an end of the diff, the view cannot scroll an edit to the top. So the search goes on from
    // the last edit until the reader scrolls. After that it starts half a row behind the place of an
    // edit, so that an edit at that very place is found.
    const { topRow } = this.#right.list;
    const from = this.#lastEdit?.topRow === topRow ? this.#lastEdit.row : Math.round(topRow) + ROWS_ABOVE_EDIT - by / 2;
    const row =
      by > 0 ? this.#editRows.find((start) => start > from) : this.#editRows.findLast((start) => start < from);
    if (row !== undefined) this.#scrollToEdit(row);
  }
}

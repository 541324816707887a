// Cross-references from a line of a dump: to the definition and uses of an id, and to its source line.
//
// The page shows any compiler's IR and has a parser for none, so it finds definitions by how a line
// looks. An id is a token that `tokenize` calls one, such as `%3` or `r7`. For NIR, LLVM IR and the like,
// the command's description says which ids a line defines. In any other IR, a line defines its first id if
// `=` follows that id, or if the line starts with the id, perhaps after `let` or `var`, and `:` follows:
//
//     %3 = add %1 %2      defines %3, and uses %1 and %2
//     32x4 %3 = load      defines %3, after its type
//     %9:                 defines the label %9
//     say "%3"            has no id, since the whole string is one token
//
// An id may have several definitions, as in an IR that numbers each function from 0. A described IR has
// functions, and a click stays within its own if that defines the id. Otherwise it goes to the nearest one above.
// One id at a time is marked, and the marks last until other dumps are shown.

import { byId, counted, el, fill, formatNumber } from "../shell/dom.js";
import { groupsIn, highlight, syntaxOf, tokenize } from "../shell/highlight.js";
/** @import { CodePane } from "../shell/code-pane.js" */
/** @import { Step } from "./data.js" */

/** The tokens of the line `text` that are the id `id`. */
function tokensOfId(text, language, id) {
  if (!text.includes(id)) return [];
  return tokenize(text, language).filter((token) => token.kind === "id" && token.key === id);
}

function isDefinition(text, language, token) {
  const syntax = syntaxOf(language);
  if (syntax) return groupsIn(text, syntax.definition).some(({ start, end }) => start <= token.start && token.start < end);
  const before = text.slice(0, token.start);
  const after = text.slice(token.start + token.text.length);
  if (/^\s*=(?!=)/.test(after)) return !/[%$=("[]/.test(before);
  return /^\s*:/.test(after) && /^\s*(?:(?:let|var)\s+)?$/.test(before);
}

/** The lines of `pane` that define `id`, and those that use it, as seen from `clickedLine`. */
function findReferences({ lines, language }, id, clickedLine) {
  const [definitions, uses] = [[], []];
  for (const [line, text] of lines.entries()) {
    const tokens = tokensOfId(text, language, id);
    if (tokens.some((token) => isDefinition(text, language, token))) definitions.push(line);
    if (tokens.some((token) => !isDefinition(text, language, token))) uses.push(line);
  }
  const syntax = syntaxOf(language);
  if (!syntax || definitions.length < 2 || clickedLine === undefined) return { definitions, uses };

  const beginsFunction = (text) => text.search(syntax.function) >= 0;
  const start = lines.findLastIndex((text, line) => line <= clickedLine && beginsFunction(text));
  const next = lines.findIndex((text, line) => line > clickedLine && beginsFunction(text));
  const isLocal = (line) => line >= start && (next < 0 || line < next);
  if (!definitions.some(isLocal)) return { definitions, uses };
  return { definitions: definitions.filter(isLocal), uses: uses.filter(isLocal) };
}

function describeDefinitions(count, nearest) {
  if (count === 0) return "has no definition here";
  if (count === 1) return `is defined on line ${nearest + 1}`;
  return `is defined in ${formatNumber(count)} places, the nearest on line ${nearest + 1}`;
}

/** Goes to the definition of an id that is clicked, marks its uses, and describes it in the id bar. */
export class IdNavigator {
  /**
   * The id that was clicked last, the pane that it is in, and the lines that use it there.
   * @type {{ id: string, pane: CodePane, uses: number[] } | undefined}
   */
  #marked;
  /**
   * The lines that the reader clicked on, for `back`.
   * @type {{ pane: CodePane, line: number }[]}
   */
  #backStack = [];

  /**
   * @param {CodePane[]} panes
   * @param {() => boolean} panesShareIds Whether an id means the same in all panes, so that all may mark it.
   */
  constructor(panes, panesShareIds) {
    this.panes = panes;
    this.panesShareIds = panesShareIds;
    for (const pane of panes) {
      pane.extraRanges = (text) => this.#rangesIn(pane, text);
      pane.list.element.addEventListener("click", ({ target }) => {
        const token = target.closest(".t-id");
        // A drag that ends on an id selects text, and must not jump.
        if (!token || !getSelection().isCollapsed) return;
        const row = pane.list.items[pane.list.indexOf(target)];
        this.#goToDefinition(pane, token.dataset.key, token.textContent, row.line);
      });
    }
  }

  #rangesIn(pane, text) {
    if (!this.#marked || (pane !== this.#marked.pane && !this.panesShareIds())) return [];
    return tokensOfId(text, pane.language, this.#marked.id).map((token) => ({
      start: token.start,
      end: token.start + token.text.length,
      selector: isDefinition(text, pane.language, token) ? "span.definition" : "span.use",
    }));
  }

  /** `clickedLine` is undefined for a removed line of a unified diff, which is not among the pane's lines. */
  #goToDefinition(pane, id, spelling, clickedLine) {
    const { definitions, uses } = findReferences(pane, id, clickedLine);
    const definition = definitions.findLast((line) => line <= clickedLine) ?? definitions[0];
    if (clickedLine !== undefined && clickedLine !== definition) this.#backStack.push({ pane, line: clickedLine });
    this.#marked = { id, pane, uses };
    const description = ` ${describeDefinitions(definitions.length, definition)}, and used on ${counted(uses.length, "line")}`;
    fill(
      byId("id-bar"),
      el("span.grow.clip", {}, el("b", {}, spelling), description),
      uses.length > 0 &&
        el("button", { id: "next-use", title: "Next use (.)", onclick: () => this.nextUse() }, "Next use"),
      el("button", { title: "Back to where you clicked (b)", onclick: () => this.back() }, "Back"),
      el("button", { title: "Drop the marks (Escape)", onclick: () => this.clear() }, "Close"),
    );
    this.#goTo(pane, definition ?? clickedLine);
  }

  #goTo(pane, line) {
    for (const other of this.panes) {
      if (other !== pane) other.goToLine(undefined);
    }
    pane.goToLine(line, ".definition, .use");
  }

  nextUse() {
    if (!this.#marked) return;
    const { pane, uses } = this.#marked;
    this.#goTo(pane, uses.find((line) => line > pane.currentLine) ?? uses[0]);
  }

  back() {
    const clicked = this.#backStack.pop();
    if (clicked) this.#goTo(clicked.pane, clicked.line);
  }

  clear() {
    if (!this.#marked) return;
    this.#marked = undefined;
    this.#backStack = [];
    fill(byId("id-bar"));
    for (const pane of this.panes) pane.goToLine(undefined);
  }
}

const fileAndLine = ({ file, line }) => `${file.split(/[\\/]/).pop()}:${line}`;

/**
 * The source line to show after `line` of the dump at `step`, if the code of a source line begins there.
 * @param {Step} step
 * @param {number} line
 */
export function sourceRemark(step, line) {
  const source = step.side.texts.sourceLineOf(step.text, line);
  if (!source?.isFirst) return undefined;
  return `${fileAndLine(source)}  ${source.text ?? ""}`.trimEnd();
}

export function resetSourceBar() {
  fill(byId("source-bar"), el("span.dim", {}, "Point at a line to see its source."));
}

/**
 * Shows in the source bar where `line` of the dump at `step` came from.
 * @param {Step} step
 * @param {number} line
 */
export function showSourceLine(step, line) {
  const bar = byId("source-bar");
  const source = step.side.texts.sourceLineOf(step.text, line);
  if (!source) {
    fill(bar, el("span.dim", {}, `Line ${line + 1} has no source line.`));
    return;
  }
  const position = el("b", { title: source.file }, fileAndLine(source));
  if (source.text === null) fill(bar, position, el("span.dim.clip", {}, "The module does not hold this line's text."));
  else fill(bar, position, el("code.clip", {}, highlight(source.text, "source")));
}

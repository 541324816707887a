// Lays a line diff out as rows for the panes, and finds the words that changed within a line.
//
// The command has already found which lines changed. Its `Diff` is a list of edits, such as "old lines
// 10 and 11 became new line 10". That does not say which old line should face the new one:
//
//     load a
//     %2 = mul x y        %2 = mul x x
//
// Taken in order, `load a` would face the `mul`, and every word would be marked as changed. So where an
// edit removes and adds different numbers of lines, `similarLinePairs` first pairs the lines that share
// the most words. Within two lines that face each other, `changedWords` then marks the tokens outside
// their longest common subsequence: here, `y` and the second `x`.
//
// Invariants of `sideBySide`:
// - Both panes get the same number of rows, so one scroll offset serves both.
// - Each line of each text is in exactly one row or fold of its pane, in order.
//
// Both searches take quadratic time. Each therefore has a limit, past which a cruder answer is given.

import { MAX_COLOURED, tokenize } from "../shell/highlight.js";
/** @import { PaneContent, Row } from "../shell/code-pane.js" */
/** @import { TextRange } from "../shell/highlight.js" */
/** @import { Diff } from "./data.js" */

/** How many unchanged lines are shown on each side of an edit. */
export const CONTEXT_LINES = 4;
/** A fold that would hide fewer lines than this saves too little to be worth a click. */
const MIN_FOLDED = 4;
/** How many pairs of tokens may be compared in one pair of lines. Past this, `changedMiddle` is used. */
const MAX_TOKEN_PAIRS = 250000;
/** How many pairs of lines may be compared in one diff. Past this, lines face each other in order. */
const MAX_LINE_PAIRS = 200000;
/** The share of their words that two lines must have in common for one to count as an edit of the other. */
const MIN_SIMILARITY = 0.5;

/** The indices of the `words` that are outside a longest common subsequence with `otherWords`. */
function outsideCommonSubsequence(words, otherWords) {
  // common[i][j] is the length of that subsequence for `words` from i on and `otherWords` from j on.
  const common = Array.from({ length: words.length + 1 }, () => new Uint16Array(otherWords.length + 1));
  for (let i = words.length - 1; i >= 0; i--) {
    for (let j = otherWords.length - 1; j >= 0; j--) {
      if (words[i] === otherWords[j]) common[i][j] = common[i + 1][j + 1] + 1;
      else common[i][j] = Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  const outside = new Set();
  let [i, j] = [0, 0];
  while (i < words.length) {
    if (words[i] === otherWords[j]) {
      i++;
      j++;
    } else if (j < otherWords.length && common[i][j + 1] > common[i + 1][j]) {
      j++;
    } else {
      outside.add(i++);
    }
  }
  return outside;
}

/** What is left of `line` without the prefix and the suffix that it shares with `otherLine`. */
function changedMiddle(line, otherLine) {
  const shortest = Math.min(line.length, otherLine.length);
  let [prefix, suffix] = [0, 0];
  while (prefix < shortest && line[prefix] === otherLine[prefix]) prefix++;
  while (prefix + suffix < shortest && line.at(-1 - suffix) === otherLine.at(-1 - suffix)) suffix++;
  return { start: prefix, end: line.length - suffix, selector: "mark" };
}

/**
 * The parts of `line` that `otherLine` lacks. White space is never marked on its own.
 * @returns {TextRange[]}
 */
function changedWords(line, otherLine, language) {
  const tokens = tokenize(line, language);
  const otherTokens = tokenize(otherLine, language);
  const isLong = Math.max(line.length, otherLine.length) > MAX_COLOURED;
  if (isLong || tokens.length * otherTokens.length > MAX_TOKEN_PAIRS) return [changedMiddle(line, otherLine)];

  const wordOf = (token) => token.text.trim();
  const changed = outsideCommonSubsequence(tokens.map(wordOf), otherTokens.map(wordOf));
  const marked = tokens.filter((token, index) => changed.has(index) && wordOf(token) !== "");
  return marked.map(({ start, text }) => ({ start, end: start + text.length, selector: "mark" }));
}

const wordSet = (line) => new Set(line.slice(0, MAX_COLOURED).match(/[%\w.]+/g));

/** The share of their words that two sets have in common, or 0 if that is below `MIN_SIMILARITY`. */
function similarity(words, otherWords) {
  let shared = 0;
  for (const word of words) {
    if (otherWords.has(word)) shared++;
  }
  const share = (2 * shared) / (words.size + otherWords.size || 1);
  return share >= MIN_SIMILARITY ? share : 0;
}

/** The pairs `[old index, new index]` with the highest total similarity that keep both texts in order. */
function similarLinePairs(oldLines, newLines) {
  const newWordSets = newLines.map(wordSet);
  const score = oldLines.map(wordSet).map((words) => newWordSets.map((other) => similarity(words, other)));
  // best[i][j] is the highest total for `oldLines` from i on and `newLines` from j on.
  const best = Array.from({ length: oldLines.length + 1 }, () => new Float64Array(newLines.length + 1));
  for (let i = oldLines.length - 1; i >= 0; i--) {
    for (let j = newLines.length - 1; j >= 0; j--) {
      best[i][j] = Math.max(best[i + 1][j], best[i][j + 1], best[i + 1][j + 1] + score[i][j]);
    }
  }
  const pairs = [];
  let [i, j] = [0, 0];
  while (i < oldLines.length && j < newLines.length) {
    if (score[i][j] > 0 && best[i][j] === best[i + 1][j + 1] + score[i][j]) pairs.push([i++, j++]);
    else if (best[i][j] === best[i + 1][j]) i++;
    else j++;
  }
  return pairs;
}

/**
 * Lays `diff` out for two panes.
 * @param {PaneContent} before
 * @param {PaneContent} after
 * @param {Diff} diff
 * @param {{ isOpen: (id: number) => boolean, open: (id: number) => void }} folds Says whether a stretch
 *   of unchanged lines is unfolded, and unfolds one. The id of a stretch is its first old line.
 * @returns {{ left: Row[], right: Row[], editRows: number[] }} `editRows` has the first row of each edit.
 */
export function sideBySide(before, after, diff, folds) {
  const [left, right, editRows] = [[], [], []];
  // The next line of each text that has no row yet.
  let [oldLine, newLine] = [0, 0];

  function addEqual(count) {
    for (let added = 0; added < count; added++) {
      left.push({ line: oldLine++ });
      right.push({ line: newLine++ });
    }
  }

  /** Adds the unchanged lines up to `oldEnd`, with all but the first `head` and the last `tail` folded. */
  function addUnchanged(oldEnd, head, tail) {
    const id = oldLine;
    const hidden = oldEnd - oldLine - head - tail;
    if (hidden < MIN_FOLDED || folds.isOpen(id)) {
      addEqual(oldEnd - oldLine);
      return;
    }
    addEqual(head);
    const open = () => folds.open(id);
    left.push({ fold: { start: oldLine, end: oldLine + hidden, open } });
    right.push({ fold: { start: newLine, end: newLine + hidden, open } });
    oldLine += hidden;
    newLine += hidden;
    addEqual(tail);
  }

  /** Adds changed lines that face each other in order. The pane with fewer of them gets gaps. */
  function addChanged(oldEnd, newEnd) {
    while (oldLine < oldEnd && newLine < newEnd) {
      const [oldText, newText] = [before.lines[oldLine], after.lines[newLine]];
      left.push({ line: oldLine++, tone: "removed", marks: () => changedWords(oldText, newText, after.language) });
      right.push({ line: newLine++, tone: "added", marks: () => changedWords(newText, oldText, after.language) });
    }
    while (oldLine < oldEnd) {
      left.push({ line: oldLine++, tone: "removed" });
      right.push({});
    }
    while (newLine < newEnd) {
      left.push({});
      right.push({ line: newLine++, tone: "added" });
    }
  }

  let linePairsLeft = MAX_LINE_PAIRS;
  for (const [oldStart, removed, newStart, added] of diff) {
    addUnchanged(oldStart, editRows.length > 0 ? CONTEXT_LINES : 0, CONTEXT_LINES);
    editRows.push(left.length);
    const [oldEnd, newEnd] = [oldStart + removed, newStart + added];
    const linePairs = removed * added;
    if (removed !== added && linePairs > 0 && linePairs <= linePairsLeft) {
      linePairsLeft -= linePairs;
      const pairs = similarLinePairs(before.lines.slice(oldLine, oldEnd), after.lines.slice(newLine, newEnd));
      for (const [i, j] of pairs) {
        // First the unpaired lines above the pair, so that the pair itself lands on one row.
        addChanged(oldStart + i, newStart + j);
        addChanged(oldLine + 1, newLine + 1);
      }
    }
    addChanged(oldEnd, newEnd);
  }
  addUnchanged(before.lines.length, CONTEXT_LINES, 0);
  return { left, right, editRows };
}

/**
 * Lays `diff` out for one pane: every line of `after`, with the removed lines of `before` in between.
 * @param {PaneContent} before
 * @param {PaneContent} after
 * @param {Diff} diff
 * @returns {Row[]}
 */
export function unified(before, after, diff) {
  const rows = [];
  let line = 0;
  for (const [oldStart, removed, newStart, added] of diff) {
    while (line < newStart) rows.push({ line: line++ });
    for (let oldLine = oldStart; oldLine < oldStart + removed; oldLine++) {
      rows.push({ oldLine, text: before.lines[oldLine], tone: "removed" });
    }
    while (line < newStart + added) rows.push({ line: line++, tone: "added" });
  }
  while (line < after.lines.length) rows.push({ line: line++ });
  return rows;
}

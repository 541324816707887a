// Lays a diff out in rows, and finds the words that changed.

const CONTEXT_LINES = 4;
/** A fold that hides fewer lines than this saves nothing. */
const MIN_FOLDED = 4;
const MAX_WORD_CELLS = 250000;
/** The pairs of lines that one diff may compare. Past this, lines face each other in order. */
const MAX_LINE_CELLS = 200000;
/** The share of their words that two lines have in common if one is an edit of the other. */
const MIN_LIKENESS = 0.5;

/** The indices of `own` that are outside a longest subsequence shared with `other`. */
function changedTokens(own, other) {
  const shared = Array.from({ length: own.length + 1 }, () => new Uint16Array(other.length + 1));
  for (let i = own.length - 1; i >= 0; i--) {
    for (let j = other.length - 1; j >= 0; j--) {
      shared[i][j] =
        own[i] === other[j] ? shared[i + 1][j + 1] + 1 : Math.max(shared[i + 1][j], shared[i][j + 1]);
    }
  }
  const changed = new Set();
  for (let i = 0, j = 0; i < own.length; ) {
    if (own[i] === other[j]) [i, j] = [i + 1, j + 1];
    else if (j < other.length && shared[i][j + 1] > shared[i + 1][j]) j++;
    else changed.add(i++);
  }
  return changed;
}

/** Where two lines part, for those that are too long to compare word by word. */
function changedMiddle(own, other) {
  let [start, kept] = [0, 0];
  const most = Math.min(own.length, other.length);
  while (start < most && own[start] === other[start]) start++;
  while (start + kept < most && own.at(-1 - kept) === other.at(-1 - kept)) kept++;
  return { start, end: own.length - kept, as: "mark" };
}

/** The `marks` of a row, worked out only when it is drawn. */
const wordMarks = (own, other, language) => () => {
  const [ownTokens, otherTokens] = [own, other].map((line) => tokenize(line.slice(0, MAX_COLOURED), language));
  const isLong = Math.max(own.length, other.length) > MAX_COLOURED;
  if (isLong || ownTokens.length * otherTokens.length > MAX_WORD_CELLS) return [changedMiddle(own, other)];
  const words = (tokens) => tokens.map(({ text }) => text.trim());
  const changed = changedTokens(words(ownTokens), words(otherTokens));
  const marked = ownTokens.filter(({ text }, index) => changed.has(index) && text.trim() !== "");
  return marked.map(({ start, text }) => ({ start, end: start + text.length, as: "mark" }));
};

/** The `[old, new]` indices of the lines that are most alike, in order. */
function alikeLines(old, fresh) {
  const words = (line) => new Set(line.slice(0, MAX_COLOURED).match(/[%\w.]+/g));
  const freshWords = fresh.map(words);
  const likeness = old.map(words).map((own) =>
    freshWords.map((other) => {
      let shared = 0;
      for (const word of own) shared += other.has(word);
      const share = (2 * shared) / (own.size + other.size || 1);
      return share >= MIN_LIKENESS ? share : 0;
    }),
  );
  const best = Array.from({ length: old.length + 1 }, () => new Float64Array(fresh.length + 1));
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = fresh.length - 1; j >= 0; j--) {
      best[i][j] = Math.max(best[i + 1][j], best[i][j + 1], best[i + 1][j + 1] + likeness[i][j]);
    }
  }
  const pairs = [];
  for (let i = 0, j = 0; i < old.length && j < fresh.length; ) {
    if (likeness[i][j] > 0 && best[i][j] === best[i + 1][j + 1] + likeness[i][j]) pairs.push([i++, j++]);
    else if (best[i][j] === best[i + 1][j]) i++;
    else j++;
  }
  return pairs;
}

/**
 * The rows of both panes, and the row at which each change starts. Unchanged stretches are named
 * by their first old line: `isOpen(name)` says if one is shown, and `open(name)` asks for it.
 */
function sideBySide(before, after, diff, isOpen, open) {
  const [left, right, changes] = [[], [], []];
  let [a, b] = [0, 0];
  const same = (count) => {
    for (; count > 0; count--) {
      left.push({ line: a++ });
      right.push({ line: b++ });
    }
  };
  const unchanged = (end, head, tail) => {
    const [name, hidden] = [a, end - a - head - tail];
    if (hidden < MIN_FOLDED || isOpen(name)) return same(end - a);
    same(head);
    const fold = { label: counted(hidden, "unchanged line"), open: () => open(name) };
    left.push({ ...fold, hides: [a, a + hidden] });
    right.push({ ...fold, hides: [b, b + hidden] });
    [a, b] = [a + hidden, b + hidden];
    same(tail);
  };
  const changed = (oldEnd, newEnd) => {
    while (a < oldEnd || b < newEnd) {
      const [old, fresh] = [before.lines[a], after.lines[b]];
      const isPair = a < oldEnd && b < newEnd;
      const marks = (own, other) => (isPair ? wordMarks(own, other, after.language) : undefined);
      left.push(a < oldEnd ? { line: a++, tone: "removed", marks: marks(old, fresh) } : {});
      right.push(b < newEnd ? { line: b++, tone: "added", marks: marks(fresh, old) } : {});
    }
  };
  let cells = MAX_LINE_CELLS;
  for (const [oldStart, gone, newStart, come] of diff) {
    unchanged(oldStart, changes.length > 0 ? CONTEXT_LINES : 0, CONTEXT_LINES);
    changes.push(left.length);
    const [oldEnd, newEnd] = [oldStart + gone, newStart + come];
    if (gone !== come && gone * come > 0 && gone * come <= cells) {
      cells -= gone * come;
      for (const [i, j] of alikeLines(before.lines.slice(a, oldEnd), after.lines.slice(b, newEnd))) {
        changed(oldStart + i, newStart + j);
        changed(a + 1, b + 1);
      }
    }
    changed(oldEnd, newEnd);
  }
  unchanged(before.lines.length, CONTEXT_LINES, 0);
  return { left, right, changes };
}

/** The rows of one pane: every new line, with the old ones that went in between. Those have `old`. */
function inOneColumn(before, after, diff) {
  const rows = [];
  let line = 0;
  const take = (end, tone) => {
    while (line < end) rows.push({ line: line++, tone });
  };
  for (const [oldStart, gone, newStart, come] of diff) {
    take(newStart);
    for (let old = oldStart; old < oldStart + gone; old++) rows.push({ old, text: before.lines[old], tone: "removed" });
    take(newStart + come, "added");
  }
  take(after.lines.length);
  return rows;
}

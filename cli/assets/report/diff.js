// Lays a diff out side by side, and finds the words that changed.

const CONTEXT_LINES = 4;
/** A fold that hides fewer lines than this saves nothing. */
const MIN_FOLDED = 4;
const MAX_WORD_CELLS = 250000;

/** The indices of `own` that are outside a longest subsequence shared with `other`. */
function changedTokens(own, other) {
  if (own.length * other.length > MAX_WORD_CELLS) return new Set();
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

/** The `marks` of a row, worked out only when it is drawn. */
const wordMarks = (own, other, language) => () => {
  const words = (line) =>
    tokenize(line.slice(0, MAX_COLOURED), language).map(({ text }) => text.trim());
  const changed = changedTokens(words(own), words(other));
  return (token, index) => changed.has(index) && token.text.trim() !== "";
};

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
    left.push(fold);
    right.push(fold);
    [a, b] = [a + hidden, b + hidden];
    same(tail);
  };
  for (const [start, gone, , come] of diff) {
    unchanged(start, changes.length > 0 ? CONTEXT_LINES : 0, CONTEXT_LINES);
    changes.push(left.length);
    for (let row = 0; row < Math.max(gone, come); row++) {
      const [old, fresh] = [before.lines[a + row], after.lines[b + row]];
      const marks = (own, other) =>
        row < gone && row < come ? wordMarks(own, other, after.language) : undefined;
      left.push(row < gone ? { line: a + row, tone: "removed", marks: marks(old, fresh) } : {});
      right.push(row < come ? { line: b + row, tone: "added", marks: marks(fresh, old) } : {});
    }
    [a, b] = [a + gone, b + come];
  }
  unchanged(before.lines.length, CONTEXT_LINES, 0);
  return { left, right, changes };
}

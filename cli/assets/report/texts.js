// A shader's dumps, rebuilt from the edits that hold them.

const splitLines = (text) => text.split("\n").slice(0, -1);

function applyDiff(old, diff, added) {
  const lines = [];
  let [kept, taken] = [0, 0];
  for (const [start, gone, , come] of diff) {
    while (kept < start) lines.push(old[kept++]);
    for (let left = come; left > 0; left--) lines.push(added[taken++]);
    kept += gone;
  }
  return lines.concat(old.slice(kept));
}

class Texts {
  static RECENT = 8;

  constructor({ texts, diffs, anatomies, source_lines: sourceLines }) {
    // The next text that is asked for is usually one edit from a recent one.
    Object.assign(this, { texts, diffs, anatomies, sourceLines, recent: new Map() });
  }

  isNote(id) {
    return this.texts[id].note !== undefined;
  }

  /** Gives `{ lines, language }` or `{ note }`. */
  get(id) {
    const { texts, recent } = this;
    if (this.isNote(id)) return texts[id];
    const edits = [];
    let at = id;
    for (; !recent.has(at) && texts[at].base !== undefined; at = texts[at].base) edits.push(texts[at]);
    let { lines, language } = recent.get(at) ?? { ...texts[at], lines: splitLines(texts[at].lines) };
    for (const { diff, added } of edits.reverse()) lines = applyDiff(lines, this.diffs[diff], splitLines(added));
    recent.delete(id);
    if (recent.size >= Texts.RECENT) recent.delete(recent.keys().next().value);
    recent.set(id, { lines, language });
    return { lines, language };
  }

  /** The source line that debug information gives to a line of a text, and whether it begins there. */
  originOf(id, line) {
    const [start, origin] = this.anatomies[id]?.origins.findLast(([start]) => start <= line) ?? [];
    return typeof origin === "number" ? { ...this.sourceLines[origin], begins: start === line } : undefined;
  }
}

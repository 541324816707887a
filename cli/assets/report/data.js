// The data of the report as `cli/src/pages/report/data.rs` writes it, and the decoding of its dumps.
//
// The Rust types describe each field. Most have the same names as the types here, but `Step` is
// `ShownStep` there, `Failure` is `ShownFailure`, `Change` is `TextChange` and `SourceLine` is
// `QuotedLine`. The fields that say "Added" are not in the JSON: `model.js` adds them.

import { describeLanguages } from "../shell/highlight.js";
import { readPageData } from "../shell/page.js";

/** @typedef {[label: string, value: string]} Fact */
/** @typedef {"ok" | "failed" | "crashed" | "running" | "unfinished"} Status */
/** @typedef {"good" | "bad" | "warn" | "dim"} Tone */
/** @typedef {{ phrase: string, error: string, offset: number | null }} Failure */

/**
 * What the page reads when it opens.
 * @typedef {object} ReportData
 * @property {Fact[][]} facts
 * @property {string[]} notices
 * @property {{ title: string, detail: string, heading: string, output: string }[]} troubles
 * @property {number} total
 * @property {number} failed
 * @property {number} ns
 * @property {FailureGroup[]} groups
 * @property {number} more_groups
 * @property {{ name: string, runs: number, ns: number }[]} times
 * @property {Card[] | null} summary
 * @property {ShaderRow[]} shaders
 * @property {Record<string, string>[]} languages
 */

/** @typedef {{ status: Status, place: string | null, error: string, count: number, distinct_inputs: number }} FailureGroup */
/** @typedef {{ title: string, tone: Tone | null, chart: Chart | null, items: CardItem[] }} Card */
/** @typedef {{ line?: string, table?: Table, more?: number }} CardItem */
/** @typedef {{ titles: string[], rows: [cells: string[], subject: { shader?: string, cause?: string } | null][] }} Table */
/** @typedef {{ affected: number, bars: Bar[] }} Chart */
/** @typedef {{ name: string, hash: string, values: [number, number], percent: number | null, is_hurt: boolean }} Bar */
/** @typedef {{ tone: Tone, words: string, from: string | null, is_certain: boolean, is_stop?: boolean }} Standing */

/**
 * @typedef {object} ShaderRow
 * @property {string} name
 * @property {string} hash
 * @property {Status} status
 * @property {number} ns
 * @property {number} passes
 * @property {Failure} [failure]
 * @property {[group: number, rank: number]} [group]
 * @property {[search: string, rank: number][]} [causes]
 * @property {Standing} [standing]
 * @property {number} [packed]
 * @property {string} key Added: the shader's name in links.
 * @property {(Side | null)[]} [sides] Added by `loadShader`.
 * @property {Entry[]} [pipeline] Added by `loadShader`.
 * @property {StepPair} [firstDifference] Added by `loadShader`: where A and B first differ.
 * @property {Entry} [defaultEntry] Added by `loadShader`: what to show if a link names no pass.
 */

/**
 * The steps and dumps of one shader, which are unpacked when the reader goes to that shader.
 * @typedef {object} ShaderDetail
 * @property {(Side | null)[]} sides
 * @property {StoredStepPair[]} rungs `step_pairs` in Rust.
 * @property {number | null} first
 * @property {StoredText[]} texts
 * @property {Diff[]} diffs
 * @property {Record<number, Structure>} anatomies `structures` in Rust.
 * @property {SourceLine[]} source_lines
 */

/**
 * @typedef {object} Side
 * @property {Status} status
 * @property {boolean} [is_imported]
 * @property {Failure | null} failure
 * @property {Step[]} steps
 * @property {Fact[]} facts
 * @property {[name: string, value: number][]} metrics
 * @property {string[]} messages
 * @property {{ step: number, line: number, column: number | null, is_definition: boolean }[]} marks
 * @property {number | null} opens_at
 * @property {number} unsearched
 * @property {string} name Added: "A" or "B", or "" in the report of one run.
 * @property {TextStore} texts Added. Both sides of a shader share one store.
 */

/**
 * @typedef {object} Step
 * @property {"stage" | "pass" | "edit" | "dump"} kind
 * @property {string} title
 * @property {string} [part]
 * @property {string} [outcome]
 * @property {boolean} [believed]
 * @property {boolean} [has_same_text]
 * @property {string} [location]
 * @property {number} [depth]
 * @property {number} [ns]
 * @property {boolean} [attached]
 * @property {boolean} [is_elsewhere]
 * @property {number} [text]
 * @property {number} [since]
 * @property {boolean} [is_same]
 * @property {Change} [change]
 * @property {boolean} [omitted]
 * @property {"failed" | "skipped" | "unchanged"} [state]
 * @property {number} [ir]
 * @property {string} [unseen]
 * @property {boolean} [may_be_earlier]
 * @property {boolean} [never_ended]
 * @property {string} key Added: the step's name in links.
 * @property {Side} side Added.
 * @property {number} index Added: the position in `side.steps`.
 */

/** @typedef {{ steps: (number | null)[], states: (number | null)[], is_same: boolean | null, stopped?: number, change?: Change }} StoredStepPair */
/** @typedef {{ diff: number, spaceless?: number, matched?: { text: number, diff: number, spaceless?: number, only_ids: boolean } }} Change */
/** @typedef {[oldStart: number, removed: number, newStart: number, added: number][]} Diff */
/** @typedef {{ language?: string, lines?: string, base?: number, diff?: number, added?: string, note?: string }} StoredText */
/** @typedef {{ functions: GraphFunction[], origins: [line: number, sourceLine: number | null][] }} Structure */
/** @typedef {{ name: string | null, line: number, blocks: GraphBlock[] }} GraphFunction */
/** @typedef {{ lines: [start: number, end: number], edges: [target: number, condition: string][], merge?: number, continue_target?: number }} GraphBlock */
/** @typedef {{ file: string, line: number, text: string | null }} SourceLine */
/** @import { Entry, StepPair } from "./model.js" */

/** @type {ReportData} */
export const data = readPageData();
describeLanguages(data.languages);

/** Whether this is the report of two runs, A and B. */
export const isComparison = data.summary !== null;

const CACHED_TEXTS = 8;

/** Every line of a stored text ends in a line feed. */
const splitLines = (text) => text.split("\n").slice(0, -1);

/** Applies `diff` to `oldLines`. `addedLines` are the new lines of all its edits, in order. */
function applyDiff(oldLines, diff, addedLines) {
  const lines = [];
  let nextOld = 0;
  let nextAdded = 0;
  for (const [oldStart, removed, , added] of diff) {
    while (nextOld < oldStart) lines.push(oldLines[nextOld++]);
    for (let count = 0; count < added; count++) lines.push(addedLines[nextAdded++]);
    nextOld += removed;
  }
  return lines.concat(oldLines.slice(nextOld));
}

/**
 * The dumps of one shader, by text id. Most are stored as edits to an earlier text, which may itself
 * be stored as edits, so `get` rebuilds a text by replaying that chain.
 */
export class TextStore {
  /**
   * The texts that were rebuilt last, oldest first. The next text that the reader asks for is usually
   * one edit away from one of these.
   * @type {Map<number, { lines: string[], language: string }>}
   */
  #cache = new Map();
  #texts;
  #sourceLines;

  /** @param {ShaderDetail} detail */
  constructor(detail) {
    this.#texts = detail.texts;
    this.#sourceLines = detail.source_lines;
    this.diffs = detail.diffs;
    this.structures = detail.anatomies;
  }

  /**
   * Whether the text `id` is only a note that says why there is no dump.
   * @param {number} id
   */
  isNote(id) {
    return this.#texts[id].note !== undefined;
  }

  /**
   * @param {number} id
   * @returns {{ lines?: string[], language?: string, note?: string }}
   */
  get(id) {
    const texts = this.#texts;
    const cache = this.#cache;
    if (this.isNote(id)) return { note: texts[id].note };

    const edits = [];
    let base = id;
    while (!cache.has(base) && texts[base].base !== undefined) {
      edits.push(texts[base]);
      base = texts[base].base;
    }
    const start = cache.get(base) ?? { language: texts[base].language, lines: splitLines(texts[base].lines) };
    let { lines } = start;
    for (const { diff, added } of edits.reverse()) lines = applyDiff(lines, this.diffs[diff], splitLines(added));

    const text = { lines, language: start.language };
    cache.delete(id);
    if (cache.size >= CACHED_TEXTS) cache.delete(cache.keys().next().value);
    cache.set(id, text);
    return text;
  }

  /**
   * Whether the text `id` is SPIR-V with debug information about source lines.
   * @param {number | undefined} id
   */
  hasSourceLines(id) {
    return this.structures[id]?.origins.length > 0;
  }

  /**
   * The source line that debug information gives for `line` of the text `id`. `isFirst` says that
   * `line` begins a stretch of code from that source line.
   * @param {number} id
   * @param {number} line
   * @returns {SourceLine & { isFirst: boolean } | undefined}
   */
  sourceLineOf(id, line) {
    const [start, index] = this.structures[id]?.origins.findLast(([start]) => start <= line) ?? [];
    if (typeof index !== "number") return undefined;
    return { ...this.#sourceLines[index], isFirst: start === line };
  }
}

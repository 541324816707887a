// Follows each function and block of a shader's IR through its passes, and says what a pass changed.
//
// A block should stay where it is on the screen while the reader steps through the passes. Its id
// cannot say which block it is, because a pass may renumber every id. So each function and block gets
// a key when it is first seen, and hands that key on to its counterpart in the next dump.
//
// The counterpart comes from the command's id matching, which gives the new dump a second time, line
// for line, in the ids of the old dump. For example:
//
//     old dump          new dump          new dump in the old ids
//     %20 = OpLabel     %7 = OpLabel      %20 = OpLabel
//
// Here the block `%7` takes the key that `%20` had. A block with no counterpart gets a new key.
//
// Invariants:
// - No two functions or blocks of one dump have the same key.
// - A function is laid out once, from the blocks and branches of all its dumps together. So a key has
//   one cell of the grid for the whole pipeline.

import { groupsIn, syntaxOf } from "../shell/highlight.js";
import { assignCells } from "./graph-layout.js";
import { options } from "./model.js";
/** @import { ShaderRow, Step, TextStore } from "./data.js" */
/** @import { Cell } from "./graph-layout.js" */
/** @import { DumpPair } from "./model.js" */

/** @typedef {{ key: string, id: string, name: string | null, blocks: KeyedBlock[] }} KeyedFunction */

/**
 * A block that refers to other blocks by their keys.
 * @typedef {object} KeyedBlock
 * @property {string} key
 * @property {string} id Its label in the dump, such as `%7`. In a text IR, the name of its function comes first.
 * @property {[start: number, end: number]} lines
 * @property {{ target: string, condition: string }[]} edges
 * @property {string} [merge]
 * @property {string} [continueTarget]
 */

/** @typedef {"added" | "removed" | "changed" | ""} DiffTone */
/** @typedef {{ target: string, condition: string, tone: DiffTone }} ComparedEdge */
/** @typedef {Omit<KeyedBlock, "edges"> & { tone: DiffTone, edges: ComparedEdge[], added: number, removed: number, oldLines?: number[], newLines?: number[] }} ComparedBlock */
/** @typedef {Omit<KeyedFunction, "blocks"> & { tone: DiffTone, blocks: ComparedBlock[], markedBlocks: number }} ComparedFunction */

/**
 * The label of the block that begins with `line`. In a listing of SPIR-V that is the first word, as for a function.
 * @param {string} line
 * @param {string} language
 */
export function labelOf(line, language) {
  const syntax = syntaxOf(language);
  return syntax ? (groupsIn(line, syntax.block)[0]?.text ?? "(entry)") : line.trim().split(" ")[0];
}

export class GraphHistory {
  /** The history of each side, and of each shader for A beside B. */
  static #cache = new WeakMap();

  /**
   * The functions of each step's dump, by the earlier step whose keys they took. With A beside B, one
   * dump of B may be compared with several of A. The first entry is the one that later steps build on.
   * @type {Map<Step, Map<Step | undefined, KeyedFunction[]>>}
   */
  #functions = new Map();
  /** @type {Map<string, Map<string, Cell>>} */
  #cellsByFunction = new Map();
  #texts;

  /**
   * The history that `dumps` belong to. With A beside B, the keys run down the steps of A, and each
   * dump of B takes its keys from the dump of A that it faces.
   * @param {ShaderRow} shader
   * @param {DumpPair} dumps
   * @returns {GraphHistory}
   */
  static of(shader, { side, isAcross }) {
    const owner = isAcross ? shader : side;
    if (GraphHistory.#cache.has(owner)) return GraphHistory.#cache.get(owner);

    const history = new GraphHistory(side.texts);
    const { steps } = isAcross ? shader.sides[0] : side;
    for (const step of steps) history.#add(step, steps[step.since], step.change);
    if (isAcross) {
      for (const { states, change } of shader.pipeline) {
        const [a, b] = states;
        if (b) history.#add(b, a, change);
      }
    }
    GraphHistory.#cache.set(owner, history);
    return history;
  }

  /** @param {TextStore} texts */
  constructor(texts) {
    this.#texts = texts;
  }

  /**
   * The functions in the dump at `step`, with the keys that they took from `earlier`, if that is given.
   * @param {Step} step
   * @param {Step} [earlier]
   * @returns {KeyedFunction[]}
   */
  functionsOf(step, earlier) {
    const byEarlier = this.#functions.get(step);
    if (!byEarlier) return [];
    const [first] = byEarlier.values();
    return byEarlier.get(earlier) ?? first;
  }

  /**
   * The cell of every block that a function has in any dump.
   * @param {string} functionKey
   */
  cellsOf(functionKey) {
    if (!this.#cellsByFunction.has(functionKey)) {
      const dumps = new Set([...this.#functions.values()].flatMap((byEarlier) => [...byEarlier.values()]));
      const versions = [...dumps].flatMap((functions) => functions.filter(({ key }) => key === functionKey));
      this.#cellsByFunction.set(functionKey, assignCells(versions.flatMap(({ blocks }) => blocks)));
    }
    return this.#cellsByFunction.get(functionKey);
  }

  #add(step, earlier, change) {
    if (!this.#texts.structures[step.text] || this.#functions.get(step)?.has(earlier)) return;
    const oldFunctions = this.functionsOf(earlier);
    const functions = earlier?.text === step.text ? oldFunctions : this.#inheritKeys(step, oldFunctions, change);
    if (!this.#functions.has(step)) this.#functions.set(step, new Map());
    this.#functions.get(step).set(earlier, functions);
  }

  /** @returns {KeyedFunction[]} */
  #inheritKeys(step, oldFunctions, change) {
    const oldItems = oldFunctions.flatMap((oldFunction) => [oldFunction, ...oldFunction.blocks]);
    const keyByOldId = new Map(oldItems.map(({ id, key }) => [id, key]));
    const takenKeys = new Set(keyByOldId.values());
    const { lines, language } = this.#texts.get(step.text);
    const linesInOldIds = this.#texts.get(change?.matched?.text ?? step.text).lines;

    // A text IR names its functions, and may count the blocks of each from 0.
    const isText = syntaxOf(language) !== undefined;

    /** The id and the key of the function or block that starts at `line`. */
    function identify(line, name, isFunction) {
      const idAt = (text) => {
        if (!isText) return labelOf(text, language);
        return isFunction ? name : `${name} ${labelOf(text, language)}`;
      };
      const [id, oldId] = [idAt(lines[line]), idAt(linesInOldIds[line])];
      let key = keyByOldId.get(oldId);
      keyByOldId.delete(oldId);
      if (key === undefined) {
        // A block that only B has finds no counterpart at any step pair. A key made from its id lets
        // the block keep its cell all the same.
        key = `${step.side.name}${step.part ?? ""}${id}`;
        while (takenKeys.has(key)) key += "'";
        takenKeys.add(key);
      }
      return { id, key };
    }

    return this.#texts.structures[step.text].functions.map(({ name, line, blocks }) => {
      const identities = blocks.map((block) => identify(block.lines[0], name, false));
      const keyOf = (index) => identities[index]?.key;
      const keyedBlocks = blocks.map((block, index) => ({
        ...identities[index],
        lines: block.lines,
        edges: block.edges.map(([target, condition]) => ({ target: keyOf(target), condition })),
        merge: keyOf(block.merge),
        continueTarget: keyOf(block.continue_target),
      }));
      return { name, ...identify(line, name, true), blocks: keyedBlocks };
    });
  }
}

/** `[old, new]` for each key: first those of `newItems` in order, then those that only `oldItems` has. */
function pairByKey(oldItems, newItems) {
  const oldByKey = new Map(oldItems.map((item) => [item.key, item]));
  const newKeys = new Set(newItems.map(({ key }) => key));
  const pairs = newItems.map((item) => [oldByKey.get(item.key), item]);
  for (const item of oldItems) {
    if (!newKeys.has(item.key)) pairs.push([item, undefined]);
  }
  return pairs;
}

/** @returns {DiffTone} */
function diffTone(oldItem, newItem, isChanged) {
  if (!oldItem) return "added";
  if (!newItem) return "removed";
  return isChanged ? "changed" : "";
}

/** Counts the lines on each side that have no equal on the other. A line that only moved is not counted. */
function countUnmatchedLines(oldLines, newLines) {
  const surplus = new Map();
  for (const line of oldLines) surplus.set(line, (surplus.get(line) ?? 0) - 1);
  for (const line of newLines) surplus.set(line, (surplus.get(line) ?? 0) + 1);
  let [removed, added] = [0, 0];
  for (const count of surplus.values()) {
    if (count > 0) added += count;
    else removed -= count;
  }
  return { removed, added };
}

/** The edges of the new block, and then those that only the old block has. */
function compareEdges(oldEdges = [], newEdges = []) {
  const oldTargets = new Set(oldEdges.map(({ target }) => target));
  const newTargets = new Set(newEdges.map(({ target }) => target));
  const edges = newEdges.map((edge) => ({ ...edge, tone: oldTargets.has(edge.target) ? "" : "added" }));
  for (const edge of oldEdges) {
    if (!newTargets.has(edge.target)) edges.push({ ...edge, tone: "removed" });
  }
  return edges;
}

/** @returns {ComparedBlock} */
function compareBlocks(oldBlock, newBlock, listings) {
  const compared = (line) => (options.ignoresSpace ? line.replace(/\s/g, "") : line);
  const oldLines = oldBlock ? listings.before.slice(...oldBlock.lines).map(compared) : [];
  const newLines = newBlock ? listings.after.slice(...newBlock.lines).map(compared) : [];
  return {
    ...(newBlock ?? oldBlock),
    oldLines: oldBlock?.lines,
    newLines: newBlock?.lines,
    ...countUnmatchedLines(oldLines, newLines),
    edges: compareEdges(oldBlock?.edges, newBlock?.edges),
    tone: diffTone(oldBlock, newBlock, oldLines.join("\n") !== newLines.join("\n")),
  };
}

/**
 * Merges the functions before and after a step. What the step removed is kept, with the tone `removed`.
 * @param {KeyedFunction[]} oldFunctions
 * @param {KeyedFunction[]} newFunctions
 * @param {{ before: string[], after: string[] }} listings The lines of the two dumps.
 * @returns {ComparedFunction[]}
 */
export function compareFunctions(oldFunctions, newFunctions, listings) {
  return pairByKey(oldFunctions, newFunctions).map(([oldFunction, newFunction]) => {
    const blockPairs = pairByKey(oldFunction?.blocks ?? [], newFunction?.blocks ?? []);
    const blocks = blockPairs.map(([oldBlock, newBlock]) => compareBlocks(oldBlock, newBlock, listings));
    const markedBlocks = blocks.filter(({ tone }) => tone).length;
    const tone = diffTone(oldFunction, newFunction, markedBlocks > 0);
    return { ...(newFunction ?? oldFunction), blocks, markedBlocks, tone };
  });
}

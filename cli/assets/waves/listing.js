// The code of a wave's shader: each word's offset, value and disassembly, scrolled to the wave's PC.

import { byId, copyButton, counted, el, fill, showNote } from "../shell/dom.js";
import { MAX_COLOURED, highlight } from "../shell/highlight.js";
import { VirtualList } from "../shell/virtual-list.js";
import { hex } from "./data.js";
/** @import { Query } from "../shell/finder.js" */
/** @import { Capture, Wave } from "./data.js" */

const WORD_BYTES = 4;

/** What the reader must know about the listing of `shader`, if anything. */
function noteOn(wave, shader) {
  if (!shader) return "The capture has no shader for this wave.";
  if (!shader.listing) return "This listing did not fit in the page.";
  if (shader.listing.length === 0) return "The capture does not hold this shader's code.";
  if (!shader.listing.some(({ offset }) => offset === wave.offset)) return "The PC is outside the captured code.";
  if (shader.guessed) return "umr found no shader here. The first words may be part of an instruction.";
  return undefined;
}

/** The captured `words` of a shader of `size` bytes, with `{ gap: bytes }` for each stretch that is missing. */
function rowsWithGaps(words, size) {
  const rows = [];
  let nextOffset = 0;
  for (const word of words) {
    if (word.offset > nextOffset) rows.push({ gap: word.offset - nextOffset });
    rows.push(word);
    nextOffset = word.offset + WORD_BYTES;
  }
  if (words.length > 0 && size > nextOffset) rows.push({ gap: size - nextOffset });
  return rows;
}

const asText = (words) =>
  words.map(({ offset, word, text }) => `0x${hex(offset, 4)}  ${hex(word)}  ${text ?? ""}\n`).join("");

/** A `Searchable` for the Find box. Its line numbers are indices of rows. */
export class Listing {
  #list = new VirtualList(byId("listing"), 20, (row, index) => this.#drawRow(row, index));
  /** @type {Wave | undefined} */
  #wave;
  /**
   * The waves in this shader, by the offset of their PC.
   * @type {Map<number, Wave[]>}
   */
  #wavesAt;
  /** @type {Query | undefined} */
  #query;
  #currentLine;

  /**
   * @param {Capture} capture
   * @param {Wave} wave
   */
  show(capture, wave) {
    const shader = capture.shaders[wave.shader];
    const words = shader?.listing ?? [];
    const wavesInShader = capture.waves.filter((other) => other.shader === wave.shader && other.change !== "gone");
    this.#wave = wave;
    this.#wavesAt = Map.groupBy(wavesInShader, ({ offset }) => offset);

    fill(
      byId("code-title"),
      el("span.grow.clip", {}, shader ? `${shader.guessed ? "Code from" : "Shader"} ${shader.id}` : "No shader"),
      shader?.size && !shader.guessed && el("span.dim.small", {}, counted(shader.size, "byte")),
      words.length > 0 && copyButton("Copy", () => asText(words)),
    );
    showNote(byId("code-note"), noteOn(wave, shader));
    const longest = words.reduce((most, { text }) => Math.max(most, text?.length ?? 0), 0);
    this.#list.content.style.width = `${Math.min(longest, MAX_COLOURED) + 24}ch`;
    this.#list.setItems(rowsWithGaps(words, shader?.size));
    this.scrollToPc();
  }

  scrollToPc() {
    const index = this.#list.items.findIndex(({ offset }) => offset === this.#wave?.offset);
    this.#list.scrollTo(Math.max(index, 0), Math.floor(this.#list.rowsInSight / 2));
  }

  /** @param {Query | undefined} query */
  search(query) {
    this.#query = query;
    this.goToLine(undefined);
    return this.#list.items.flatMap(({ text }, index) => (text && query?.isIn(text) ? [index] : []));
  }

  /** @param {number | undefined} line */
  goToLine(line) {
    this.#currentLine = line;
    this.#list.redraw();
    this.#list.reveal(line ?? -1);
  }

  #drawRow({ gap, offset, word, text }, index) {
    if (gap) return el("div.line.gap", { "data-number": "⋯" }, `${counted(gap, "byte")} not captured`);
    const isPc = offset === this.#wave.offset;
    const code = text ?? "";
    const wavesHere = this.#wavesAt.get(offset);
    return el(
      `div.line.${isPc ? "pc" : ""}.${index === this.#currentLine ? "found" : ""}`,
      { "data-number": `${isPc ? "▶ " : ""}0x${hex(offset, 4)}` },
      el("span.word", {}, hex(word)),
      el("span", {}, highlight(code.slice(0, MAX_COLOURED), "isa", this.#query?.rangesIn(code))),
      wavesHere && el("span.others", {}, counted(wavesHere.length, "wave")),
    );
  }
}

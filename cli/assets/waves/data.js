// The data of the wave page, as `cli/src/pages/waves.rs` writes it.
//
// A wave is a group of GPU threads, its lanes, that share one program counter (PC). A capture is a
// snapshot of all active waves, taken with umr. Several captures in a row show which waves are stuck.
// Waves, groups, shaders and registers have the form that `shaderdump waves --json` prints.

import { readPageData } from "../shell/page.js";

/**
 * @typedef {object} WavesData
 * @property {Capture[]} captures In the order in which they were taken.
 * @property {string[]} notices
 * @property {string | null} wave The id of the wave to show first.
 * @property {string} view How to show VGPRs at first: `int`, `uint`, `hex` or `float`.
 */

/**
 * @typedef {object} Capture
 * @property {string} name
 * @property {string} headline
 * @property {string | null} fault_page
 * @property {string | null} why_no_waves
 * @property {Group[]} groups
 * @property {Wave[]} waves This includes the waves of earlier captures that have gone.
 * @property {Record<string, Shader>} shaders
 * @property {Record<string, Registers>} registers By wave id. A wave whose registers did not fit is absent.
 * @property {Map<string, Wave>} wavesById Added by this module.
 */

/**
 * Waves that are at one PC, and are alike in `trouble` and `change`.
 * @typedef {object} Group
 * @property {string[]} waves Their ids.
 * @property {string | null} pc
 * @property {number | null} vmid
 * @property {string} place The shader and the offset in it, such as `6@0x800000200900+0xdc`.
 * @property {string | null} instruction
 * @property {string | null} trouble
 * @property {string | null} change
 */

/**
 * @typedef {object} Wave
 * @property {string} id Such as `se0.sa1.wgp2.simd0.wave1`.
 * @property {string | null} pc
 * @property {boolean} halted
 * @property {string} state
 * @property {string | null} trouble The trap or fault, if there is one.
 * @property {string | null} change How the wave differs from earlier captures, such as `stuck` or `gone`.
 * @property {number | null} vmid
 * @property {string | null} shader A key of `Capture.shaders`.
 * @property {number | null} offset Of the PC in the shader, in bytes.
 * @property {string | null} instruction
 * @property {number} lanes
 * @property {string | null} exec The mask of active lanes, in hex.
 * @property {number | null} active_threads
 */

/**
 * @typedef {object} Shader
 * @property {string} id
 * @property {number | null} size In bytes.
 * @property {boolean} guessed umr found no shader, and listed the memory around the PC instead.
 * @property {CodeWord[]} [listing] Absent if it did not fit in the page.
 */

/**
 * `text` is empty for a later word of an instruction, and null where nothing is disassembled.
 * @typedef {{ offset: number, word: number, text: string | null }} CodeWord
 */

/**
 * @typedef {object} Registers
 * @property {{ name: string, value: number | null, fields: Record<string, number> }[]} registers
 * @property {number[]} sgprs
 * @property {number[]} ttmps
 * @property {number[][]} vgprs By register, then by lane.
 */

/** @type {WavesData} */
export const data = readPageData();
for (const capture of data.captures) {
  capture.wavesById = new Map(capture.waves.map((wave) => [wave.id, wave]));
}

/**
 * The wave `id` in `capture`, unless the wave is absent there or has gone.
 * @param {Capture} capture
 * @param {string} id
 */
export function activeWave(capture, id) {
  const wave = capture.wavesById.get(id);
  return wave?.change === "gone" ? undefined : wave;
}

/**
 * The class that colours a wave or a group.
 * @param {{ trouble?: string | boolean | null, change?: string | null }} waveOrGroup
 */
export function toneOf({ trouble, change }) {
  if (change === "gone") return "dim";
  if (trouble) return "bad";
  return change === "stuck" ? "warn" : "";
}

/**
 * @param {number} word
 * @param {number} [digits]
 */
export const hex = (word, digits = 8) => word.toString(16).padStart(digits, "0");

// Syntax colouring for shader source, IRs and assembly.
//
// Each line is coloured without a look at the others, so that a virtual list can draw any line of a
// long listing alone. The price is that a comment of several lines is coloured only on its first.

import { el } from "./dom.js";

/**
 * @typedef {object} Token
 * @property {string} text
 * @property {number} start The token's column.
 * @property {string} kind `plain`, or else the rest of a class `t-…` in `code.css`.
 * @property {string} [key] For an id, what its definition and its uses have in common: `7` for `%7` and for `7:`.
 */

/**
 * A text IR that the command has a description of. `crates/store/src/text_ir/languages.rs` explains each expression.
 * @typedef {Record<"token" | "ids" | "definition" | "opcode" | "function" | "block", RegExp>} Syntax
 */

/**
 * Columns of a line that are to stand out, such as a search hit or a changed word.
 * @typedef {object} TextRange
 * @property {number} start
 * @property {number} end
 * @property {string} selector The element that wraps the text, as `el` takes it.
 */

/** Only this many characters of a line are coloured. */
export const MAX_COLOURED = 2000;

const KEYWORDS = new Set(
  `alias break case cbuffer const continue continuing default define discard do else enable false
  fn for func if in inout layout let loop out override return struct switch true uniform var
  while`.split(/\s+/),
);
const TYPE =
  /^(?:[A-Z]\w*|[iuf]\d+|[biud]?(?:vec|mat)\d\w*|(?:float|double|half|u?int|bool)[\dx]*|void|array|atomic|ptr|sampler\w*|texture_\w+)$/;
/** The languages, by extension, in which `;` starts a comment and a line's first word is an opcode. */
const ASSEMBLY = new Set(["spv", "spvasm", "asm", "s", "ll", "isa", "dxil", "visaasm"]);

/** A pattern that matches one token, with a named group for each kind. The first kind that fits wins. */
function tokenPattern(comment, id = /[%$][\w.]+'*|\[\d+\]|\b[rsv](?:\d+\b|\[\d+:\d+\])/) {
  const kinds = {
    comment,
    string: /"(?:[^"\\]|\\.)*"?/,
    id,
    keyword: /[@#][A-Za-z_]\w*/,
    number: /0x[\da-fA-F]+|\d+(?:\.\d+)?(?:e[-+]?\d+)?\w*/,
    word: /[\p{L}_][\p{L}\w]*/u,
    plain: /\s+|[^]/,
  };
  const groups = Object.entries(kinds).map(([kind, { source }]) => `(?<${kind}>${source})`);
  return new RegExp(groups.join("|"), "gu");
}

const SOURCE_TOKEN = tokenPattern(/\/\/.*|\/\*.*?(?:\*\/|$)/);
const ASSEMBLY_TOKEN = tokenPattern(/(?:;|\/\/).*/);

/** @type {Map<string, Syntax>} */
const SYNTAXES = new Map();

/** Takes the command's descriptions of text IRs. */
export function describeLanguages(descriptions) {
  for (const description of descriptions) {
    const built = (field) => new RegExp(description[field], "dgu");
    const ids = new RegExp(`${description.id}|${description.symbol}`, "gu");
    SYNTAXES.set(description.name, {
      token: tokenPattern(built("comment"), ids),
      ids,
      ...Object.fromEntries(["definition", "opcode", "function", "block"].map((field) => [field, built(field)])),
    });
  }
}

/** @returns {Syntax | undefined} */
export const syntaxOf = (language) => SYNTAXES.get(language);

/**
 * The text and the columns of the group that took part in each match of `expression`, which is one of a `Syntax`.
 * @returns {{ text: string, start: number, end: number }[]}
 */
export function groupsIn(line, expression) {
  return Array.from(line.slice(0, MAX_COLOURED).matchAll(expression), ({ indices }) => {
    const [start, end] = indices.findLast(Boolean);
    return { text: line.slice(start, end), start, end };
  });
}

const idToken = (match, offset) => ({
  text: match[0],
  start: offset + match.index,
  kind: "id",
  key: match.findLast((group) => group !== undefined),
});

/** The tokens of a line in a described IR. A comment may hold ids, as LLVM's `; preds = %2` does. */
function describedTokens(line, syntax) {
  const [opcode] = groupsIn(line, syntax.opcode);
  const tokens = [];
  for (const match of line.matchAll(syntax.token)) {
    const [text, start] = [match[0], match.index];
    const kind = Object.keys(match.groups).find((name) => match.groups[name] !== undefined);
    if (kind === "id") {
      tokens.push(idToken(match, 0));
    } else if (kind === "comment") {
      let end = 0;
      for (const id of text.matchAll(syntax.ids)) {
        tokens.push({ text: text.slice(end, id.index), start: start + end, kind }, idToken(id, start));
        end = id.index + id[0].length;
      }
      tokens.push({ text: text.slice(end), start: start + end, kind });
    } else if (opcode && opcode.start <= start && start < opcode.end) {
      tokens.push({ text, start, kind: "keyword" });
    } else {
      const wordKind = TYPE.test(text) ? "type" : "plain";
      tokens.push({ text, start, kind: kind === "word" ? wordKind : kind });
    }
  }
  return tokens.filter(({ text }) => text !== "");
}

/**
 * Splits the first `MAX_COLOURED` characters of `line` into tokens, with no gaps between them.
 * @param {string} line
 * @param {string} language The extension of the line's file.
 * @returns {Token[]}
 */
export function tokenize(line, language) {
  if (SYNTAXES.has(language)) return describedTokens(line.slice(0, MAX_COLOURED), syntaxOf(language));
  const isAssembly = ASSEMBLY.has(language);
  const tokens = [];
  let expectsOpcode = isAssembly;
  for (const match of line.slice(0, MAX_COLOURED).matchAll(isAssembly ? ASSEMBLY_TOKEN : SOURCE_TOKEN)) {
    const text = match[0];
    let kind = Object.keys(match.groups).find((name) => match.groups[name] !== undefined);
    if (kind === "word") {
      if (expectsOpcode || KEYWORDS.has(text)) kind = "keyword";
      else kind = TYPE.test(text) ? "type" : "plain";
      expectsOpcode = false;
    }
    tokens.push({ text, start: match.index, kind, key: text });
  }
  return tokens;
}

/** Cuts a token wherever one of `ranges` begins or ends, and wraps each piece for the ranges that cover it. */
function wrapRanges({ text, start }, ranges) {
  const end = start + text.length;
  const overlapping = ranges.filter((range) => range.start < end && range.end > start);
  const cuts = overlapping.flatMap((range) => [range.start, range.end]).filter((cut) => start < cut && cut < end);
  const borders = [...new Set([start, end, ...cuts])].sort((a, b) => a - b);
  const pieces = [];
  for (let at = 1; at < borders.length; at++) {
    const [from, to] = [borders[at - 1], borders[at]];
    let piece = text.slice(from - start, to - start);
    for (const range of overlapping) {
      if (range.start < to && range.end > from) piece = el(range.selector, {}, piece);
    }
    pieces.push(piece);
  }
  return pieces;
}

/**
 * The whole of `line` as coloured nodes.
 * @param {string} line
 * @param {string} language
 * @param {TextRange[]} [ranges] These may overlap each other, and may begin or end inside a token.
 * @returns {(Node | string)[]}
 */
export function highlight(line, language, ranges = []) {
  const uncoloured = { text: line.slice(MAX_COLOURED), start: MAX_COLOURED, kind: "plain" };
  return [...tokenize(line, language), uncoloured].flatMap((token) => {
    const pieces = wrapRanges(token, ranges);
    return token.kind === "plain" ? pieces : [el(`span.t-${token.kind}`, token.kind === "id" ? { "data-key": token.key } : {}, pieces)];
  });
}

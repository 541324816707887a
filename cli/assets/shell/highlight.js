// Colours one line at a time, so that any line of a long listing can be drawn alone.

/** Past this, a line is not coloured. */
const MAX_COLOURED = 2000;

const KEYWORDS = new Set(
  `alias break case cbuffer const continue continuing default define discard do else enable false
  fn for func if in inout layout let loop out override return struct switch true uniform var
  while`.split(/\s+/),
);
const TYPE = /^(?:[A-Z]\w*|[iuf]\d+|[biud]?(?:vec|mat)\d\w*|(?:float|half|u?int|bool)[\dx]*|void|array|atomic|ptr|sampler\w*|texture_\w+)$/;
/** Languages, by extension, in which `;` starts a comment and an instruction starts a line. */
const ASSEMBLY = new Set(["spv", "spvasm", "asm", "s", "ll", "isa", "dxil", "visaasm"]);

function tokenPattern(comment) {
  const kinds = {
    comment,
    string: /"(?:[^"\\]|\\.)*"?/,
    id: /[%$][\w.]+'*|\[\d+\]|\b[rsv](?:\d+\b|\[\d+:\d+\])/,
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

/** Gives `{ text, start, kind }` for each token. Together they are the whole line. */
function tokenize(line, language) {
  const isAssembly = ASSEMBLY.has(language);
  let wantsOpcode = isAssembly;
  return Array.from(line.matchAll(isAssembly ? ASSEMBLY_TOKEN : SOURCE_TOKEN), (match) => {
    const text = match[0];
    let kind = Object.keys(match.groups).find((name) => match.groups[name] !== undefined);
    if (kind === "word") {
      kind = wantsOpcode || KEYWORDS.has(text) ? "keyword" : TYPE.test(text) ? "type" : "plain";
      wantsOpcode = false;
    }
    return { text, start: match.index, kind };
  });
}

/**
 * The line as nodes. Each of `ranges` is `{ start, end, as }`, and the text in it goes into an
 * element with the selector `as`.
 */
function highlight(line, language, ranges = []) {
  const rest = { text: line.slice(MAX_COLOURED), start: MAX_COLOURED, kind: "plain" };
  return [...tokenize(line.slice(0, MAX_COLOURED), language), rest].flatMap(({ text, start, kind }) => {
    const end = start + text.length;
    const within = ranges.filter((range) => range.start < end && range.end > start);
    const cuts = within.flatMap((range) => [range.start, range.end]).filter((cut) => start < cut && cut < end);
    const borders = [...new Set([start, end, ...cuts])].sort((a, b) => a - b);
    const pieces = borders.slice(1).map((to, at) =>
      within
        .filter((range) => range.start < to && range.end > borders[at])
        .reduce((node, range) => el(range.as, {}, node), line.slice(borders[at], to)));
    return kind === "plain" ? pieces : [el(`span.t-${kind}`, {}, pieces)];
  });
}

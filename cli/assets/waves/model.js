// The page's data, and numbers as a register's views show them.

const data = pageData();
for (const capture of data.captures) {
  capture.byId = new Map(capture.waves.map((wave) => [wave.id, wave]));
}

/** The wave as of a capture, or as last seen before it, with the capture that holds it. */
function findWave(index, id) {
  for (const capture of data.captures.slice(0, index + 1).reverse()) {
    const wave = capture.byId.get(id);
    if (wave && wave.change !== "gone") return { wave, capture };
  }
  return {};
}

/** For a wave or a group. */
function toneOf({ trouble, change }) {
  if (change === "gone") return "dim";
  return trouble ? "bad" : change === "stuck" ? "warn" : "";
}

const hex = (word, digits = 8) => word.toString(16).padStart(digits, "0");

/** The fewest digits that give back the same 32-bit float. */
function float(word) {
  const value = new Float32Array(Uint32Array.of(word).buffer)[0];
  if (Object.is(value, -0)) return "-0";
  if (!Number.isFinite(value)) return String(value);
  let digits = 1;
  while (digits < 9 && Math.fround(Number(value.toPrecision(digits))) !== value) digits++;
  const short = Number(value.toPrecision(digits));
  const isExtreme = short !== 0 && (Math.abs(short) < 1e-4 || Math.abs(short) >= 1e10);
  return isExtreme ? short.toExponential() : String(short);
}

const VIEWS = { int: (word) => String(word | 0), uint: String, hex: (word) => hex(word), float };

// A wave's shader: offset, raw word and disassembly, scrolled to the PC.

class Listing {
  constructor() {
    this.list = new VirtualList(byId("listing"), 20, (item, row) => this.draw(item, row));
  }

  static note(wave, shader) {
    if (!shader) return "The capture has no shader for this wave.";
    if (!shader.listing) return "This listing did not fit in the page.";
    if (shader.listing.length === 0) return "The capture does not hold this shader's code.";
    if (!shader.listing.some(({ offset }) => offset === wave.offset)) return "The PC is outside the captured code.";
    return shader.guessed && "umr found no shader here. The first words may be part of an instruction.";
  }

  show(capture, wave) {
    const shader = capture.shaders[wave.shader];
    const lines = shader?.listing ?? [];
    this.wave = wave;
    const neighbours = capture.waves.filter((other) => other.shader === wave.shader && other.change !== "gone");
    this.standing = Map.groupBy(neighbours, ({ offset }) => offset);

    const rows = [];
    let next = 0;
    for (const line of lines) {
      if (line.offset > next) rows.push({ gap: line.offset - next });
      rows.push(line);
      next = line.offset + 4;
    }
    if (lines.length > 0 && shader.size > next) rows.push({ gap: shader.size - next });

    const copied = () => lines.map(({ offset, word, text }) => `0x${hex(offset, 4)}  ${hex(word)}  ${text ?? ""}\n`).join("");
    fill(
      byId("code-title"),
      el("span.grow.clip", {}, shader ? `${shader.guessed ? "Code from" : "Shader"} ${shader.id}` : "No shader"),
      shader?.size && !shader.guessed && el("span.dim.small", {}, counted(shader.size, "byte")),
      lines.length > 0 && copyButton("Copy", copied),
    );
    const note = Listing.note(wave, shader);
    fill(byId("code-note"), note).hidden = !note;
    const widest = lines.reduce((most, { text }) => Math.max(most, text?.length ?? 0), 0);
    this.list.content.style.width = `${Math.min(widest, MAX_COLOURED) + 24}ch`;
    this.list.show(rows);
    this.toPc();
  }

  toPc() {
    const index = this.list.items.findIndex(({ offset }) => offset === this.wave?.offset);
    this.list.scrollTo(Math.max(index, 0), Math.floor(this.list.element.clientHeight / 40));
  }

  seek(query) {
    this.query = query;
    this.point(undefined);
    return this.list.items.flatMap(({ text }, row) => (text && query?.isIn(text) ? [row] : []));
  }

  point(row) {
    this.found = row;
    this.list.redraw();
    this.list.reveal(row ?? -1);
  }

  draw({ gap, offset, word, text }, row) {
    if (gap) return el("div.line.gap", { "data-number": "⋯" }, `${counted(gap, "byte")} not captured`);
    const isPc = offset === this.wave.offset;
    const standing = this.standing.get(offset)?.length;
    return el(
      `div.line.${isPc ? "pc" : ""}.${row === this.found ? "found" : ""}`,
      { "data-number": `${isPc ? "▶ " : ""}0x${hex(offset, 4)}` },
      el("span.word", {}, hex(word)),
      el("span", {}, highlight((text ?? "").slice(0, MAX_COLOURED), "isa", this.query?.rangesIn(text ?? ""))),
      standing && el("span.others", {}, counted(standing, "wave")),
    );
  }
}

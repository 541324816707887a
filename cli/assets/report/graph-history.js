// Follows each function and block of a shader's SPIR-V through its passes.
//
// Ids change, so each gets a key instead, which it hands on to its partner under the id matching.
// A function is then laid out once, from the blocks and branches of all its passes together. That is
// why a block stays where it is while the reader steps through them.

class GraphHistory {
  /** Kept for each side, and for each shader's view of both. */
  static known = new WeakMap();

  static of(shader, { side, isAcross }) {
    const owner = isAcross ? shader : side;
    if (!GraphHistory.known.has(owner)) {
      const history = new GraphHistory(side.texts);
      for (const step of (isAcross ? shader.sides[0] : side).steps) history.add(step, step.side.steps[step.since], step.change);
      GraphHistory.known.set(owner, history);
      for (const { states: [a, b], change } of isAcross ? shader.stops : []) if (b) history.add(b, a, change);
    }
    return GraphHistory.known.get(owner);
  }

  constructor(texts) {
    Object.assign(this, { texts, frames: new Map(), layouts: new Map(), pairs: new Map() });
  }

  /** The functions of a step's dump, with the keys that follow from an earlier step's. */
  functionsOf(step, earlier) {
    return this.pairs.get(step)?.get(earlier) ?? this.frames.get(step) ?? [];
  }

  add(step, earlier, change) {
    const anatomy = this.texts.anatomies[step.text];
    if (!anatomy || this.pairs.get(step)?.has(earlier)) return;
    const before = this.frames.get(earlier) ?? [];
    const functions = earlier?.text === step.text ? before : this.keyed(step, anatomy, before, change);
    if (!this.frames.has(step)) this.frames.set(step, functions);
    this.pairs.set(step, (this.pairs.get(step) ?? new Map()).set(earlier, functions));
  }

  keyed(step, anatomy, before, change) {
    const keys = new Map(before.flatMap((it) => [it, ...it.blocks]).map(({ id, key }) => [id, key]));
    const [own, matched] = [step.text, change?.matched?.text ?? step.text].map((text) => this.texts.get(text).lines);
    const taken = new Set(keys.values());
    const identify = (line) => {
      const [id, partner] = [own, matched].map((lines) => lines[line].trim().split(" ")[0]);
      let key = keys.get(partner);
      keys.delete(partner);
      if (key === undefined) {
        // What B alone has is new in each rung, and is known again by its id.
        key = `${step.side.name}${step.part ?? ""}${id}`;
        while (taken.has(key)) key += "'";
        taken.add(key);
      }
      return { id, key };
    };
    return anatomy.functions.map(({ name, line, blocks }) => {
      const named = blocks.map((block) => ({ ...block, ...identify(block.lines[0]) }));
      const keyOf = (index) => named[index]?.key;
      const linked = named.map((block) => ({
        ...block,
        edges: block.edges.map(([target, condition]) => ({ target: keyOf(target), condition })),
        merge: keyOf(block.merge),
        continueTarget: keyOf(block.continue_target),
      }));
      return { name, ...identify(line), blocks: linked };
    });
  }

  /** The cell of each block that the function ever has. */
  cellsOf(key) {
    if (!this.layouts.has(key)) {
      const frames = new Set([...this.pairs.values()].flatMap((byEarlier) => [...byEarlier.values()]));
      const versions = [...frames].flatMap((functions) => functions.filter((it) => it.key === key));
      this.layouts.set(key, placeBlocks(versions.flatMap(({ blocks }) => blocks)));
    }
    return this.layouts.get(key);
  }
}

/** How many lines of each block have no equal in the other. A block that only moved has none. */
function loneLines(old, fresh) {
  const balance = new Map();
  for (const [lines, weight] of [[old, -1], [fresh, 1]]) {
    for (const line of lines) balance.set(line, (balance.get(line) ?? 0) + weight);
  }
  const sum = (sign) => [...balance.values()].reduce((total, count) => total + Math.max(sign * count, 0), 0);
  return { removed: sum(-1), added: sum(1) };
}

/**
 * The functions before and after a step, whose listings are `lines`. Each has its blocks, with those
 * that went. A function, a block and an edge have a `tone`: `added`, `removed`, `changed` or none.
 */
function comparedFunctions(before, after, lines) {
  const paired = (old, fresh) => {
    const partners = new Map(old.map((it) => [it.key, it]));
    const kept = new Set(fresh.map(({ key }) => key));
    return [...fresh.map((it) => [partners.get(it.key), it]), ...old.filter(({ key }) => !kept.has(key)).map((it) => [it])];
  };
  const toneOf = (old, fresh, isChanged) => (!old ? "added" : !fresh ? "removed" : isChanged ? "changed" : "");
  return paired(before, after).map(([oldFunction, newFunction]) => {
    const blocks = paired(oldFunction?.blocks ?? [], newFunction?.blocks ?? []).map(([old, fresh]) => {
      const texts = [old, fresh].map((block, side) => (block ? lines[side].slice(...block.lines) : []));
      const [had, has] = [old, fresh].map((block) => new Set(block?.edges.map(({ target }) => target)));
      const edges = [
        ...(fresh?.edges ?? []).map((edge) => ({ ...edge, tone: had.has(edge.target) ? "" : "added" })),
        ...(old?.edges ?? []).filter(({ target }) => !has.has(target)).map((edge) => ({ ...edge, tone: "removed" })),
      ];
      return { ...(fresh ?? old), edges, ...loneLines(...texts), tone: toneOf(old, fresh, texts[0].join("\n") !== texts[1].join("\n")) };
    });
    const changed = blocks.filter(({ tone }) => tone).length;
    return { ...(newFunction ?? oldFunction), blocks, changed, tone: toneOf(oldFunction, newFunction, changed > 0) };
  });
}

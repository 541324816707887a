// Puts the blocks of a function on a grid, and routes its edges between them.
//
// Rows follow the flow, with a loop's exit below the loop. Columns follow the nesting, as indentation
// does. Nothing is moved to save a crossing, since that would let a small change upset the whole.
// Blocks are all of one size, and edges run in the gaps between cells, so neither moves a block.

const CELL = { width: 136, height: 42, gapX: 36, gapY: 34 };
/** Longer stretches of empty rows and columns, left by blocks of other passes, are closed. */
const MAX_ROW_STEP = 3;
const MAX_COLUMN_STEP = 2;

/** The nodes in an order in which all edges lead forward but those that close a circle. */
function flowOrder(nodes, targetsOf) {
  const [seen, finished] = [new Set(), []];
  for (const root of nodes) {
    const stack = seen.has(root) ? [] : [[root, targetsOf(root)]];
    seen.add(root);
    while (stack.length > 0) {
      const next = stack.at(-1)[1].pop();
      if (!next) finished.push(stack.pop()[0]);
      else if (!seen.has(next)) stack.push([next, targetsOf(next)]);
      seen.add(next);
    }
  }
  return finished.reverse().map((node, order) => Object.assign(node, { order }));
}

/** One node for each key among `blocks`, with the edges that any block of that key has. */
function mergedNodes(blocks) {
  const nodes = new Map(blocks.map(({ key }) => [key, { key, targets: new Set(), below: new Set(), branches: [], row: 0 }]));
  for (const { key, edges, merge, continueTarget } of blocks) {
    const node = nodes.get(key);
    for (const { target } of edges) node.targets.add(nodes.get(target));
    for (const later of present([nodes.get(continueTarget), nodes.get(merge)]).filter((later) => later !== node)) {
      node.below.add(later);
      later.header ??= node;
    }
    if (continueTarget !== undefined) node.exit = nodes.get(merge);
  }
  return [...nodes.values()];
}

/** Gives each key among `blocks` its `{ row, column }`. */
function placeBlocks(blocks) {
  const nodes = mergedNodes(blocks);
  const later = (node) => [...node.targets, ...node.below];
  for (const node of flowOrder(nodes, later)) {
    for (const { order, exit } of node.targets) if (exit && order <= node.order) node.below.add(exit);
  }
  const ordered = flowOrder(nodes, later);
  for (const node of ordered) {
    for (const next of later(node).filter(({ order }) => order > node.order)) {
      if (next.row <= node.row) Object.assign(next, { row: node.row + 1, parent: node });
    }
    if (node.header?.order < node.order) node.parent = node.header;
  }
  // A merge block goes straight under its header, and the other blocks that hang on it side by side.
  for (const node of ordered.toReversed()) {
    const children = [...new Set(later(node))].filter(({ parent }) => parent === node);
    node.branches = children.filter(({ header }) => header !== node);
    node.indent = node.branches.length > 0 && children.some((child) => child.header === node && node.targets.has(child)) ? 1 : 0;
    const beside = node.branches.reduce((sum, { width }) => sum + width, node.indent);
    node.width = children.reduce((most, { width }) => Math.max(most, width), Math.max(beside, 1));
  }
  const taken = new Set();
  for (const node of ordered.toSorted((a, b) => a.row - b.row || Boolean(b.parent) - Boolean(a.parent))) {
    node.column ??= node.parent?.column ?? 0;
    while (taken.has(`${node.row} ${node.column}`)) node.column++;
    taken.add(`${node.row} ${node.column}`);
    node.branches.reduce((column, branch) => (branch.column = column) + branch.width, node.column + node.indent);
  }
  return new Map(nodes.map(({ key, row, column }) => [key, { row, column }]));
}

function closedUp(numbers, maxStep) {
  const places = new Map();
  let [last, place] = [-1, -1];
  for (const value of [...new Set(numbers)].sort((a, b) => a - b)) {
    places.set(value, (place += Math.min(value - last, maxStep)));
    last = value;
  }
  return places;
}

/** Lines that share a gap get tracks of their own, unless they have one owner or do not overlap. */
class Tracks {
  gaps = new Map();

  /** Gives a line whose `share` of the gap's width is known after `spread`. */
  claim(gap, owner, from, to) {
    if (!this.gaps.has(gap)) this.gaps.set(gap, new Map());
    const line = this.gaps.get(gap).get(owner) ?? { start: Infinity, end: -Infinity };
    this.gaps.get(gap).set(owner, line);
    return Object.assign(line, { start: Math.min(line.start, from, to), end: Math.max(line.end, from, to) });
  }

  spread() {
    for (const owners of this.gaps.values()) {
      const [lines, ends] = [[...owners.values()].sort((a, b) => a.start - b.start), []];
      for (const line of lines) {
        const free = ends.findIndex((end) => end < line.start);
        line.track = free < 0 ? ends.length : free;
        ends[line.track] = line.end;
      }
      for (const line of lines) line.share = (line.track + 1) / (ends.length + 1);
    }
  }
}

/** Gives each of `blocks` its `x` and `y`, and each edge its `points`. Returns the size of it all. */
function layOutGraph(blocks, cells) {
  const { width, height, gapX, gapY } = CELL;
  const rows = closedUp(blocks.map(({ key }) => cells.get(key).row), MAX_ROW_STEP);
  const columns = closedUp(blocks.map(({ key }) => cells.get(key).column), MAX_COLUMN_STEP);
  for (const block of blocks) {
    const [row, column] = [rows.get(cells.get(block.key).row), columns.get(cells.get(block.key).column)];
    Object.assign(block, { row, column, x: gapX + column * (width + gapX), y: gapY + row * (height + gapY) });
  }
  const byKey = new Map(blocks.map((block) => [block.key, block]));
  const byColumn = Map.groupBy(blocks, ({ column }) => column);
  const isClear = (column, from, to) => !byColumn.get(column).some(({ row }) => from.row < row && row < to.row);
  const [tracks, finishes] = [new Tracks(), []];
  /** These claim a track in the gap above a row or left of a column, and later tell where it is. */
  const across = (row, owner, from, to) => {
    const line = tracks.claim(`row ${row}`, owner, from, to);
    return () => row * (height + gapY) + 4 + line.share * (gapY - 12);
  };
  const along = (column, owner, from, to) => {
    const line = tracks.claim(`column ${column}`, owner, from, to);
    return () => column * (width + gapX) + line.share * gapX;
  };
  for (const from of blocks) {
    for (const edge of from.edges) {
      const to = byKey.get(edge.target);
      const [middle, end, bottom] = [from.x + width / 2, to.x + width / 2, from.y + height];
      edge.isBack = to.row <= from.row;
      const isDirect = !edge.isBack && (isClear(to.column, from, to) || isClear(from.column, from, to));
      const gutter = edge.isBack ? to.column : to.column + 1;
      const gutterX = gutter * (width + gapX) + gapX / 2;
      const start = middle + (from.edges.length > 1 || !isDirect ? Math.sign((isDirect ? end : gutterX) - middle) * 36 : 0);
      if (isDirect) {
        const turnsEarly = from.edges.length > 1 && isClear(to.column, from, to) || !isClear(from.column, from, to);
        const y = start === end ? () => bottom :
          turnsEarly ? across(from.row + 1, `from ${from.key} ${start}`, start, end) : across(to.row, `to ${to.key}`, start, end);
        finishes.push(() => (edge.points = [[start, bottom], [start, y()], [end, y()], [end, to.y]]));
      } else {
        const [out, x] = [across(from.row + 1, `to ${to.key}`, start, gutterX), along(gutter, to.key, from.row + 1, to.row)];
        const back = across(to.row, `to ${to.key}`, gutterX, end);
        finishes.push(() => (edge.points = [[start, bottom], [start, out()], [x(), out()], [x(), back()], [end, back()], [end, to.y]]));
      }
    }
  }
  tracks.spread();
  for (const finish of finishes) finish();
  const furthest = (places) => [...places.values()].at(-1) + 1;
  return { width: gapX + furthest(columns) * (width + gapX), height: gapY + furthest(rows) * (height + gapY) };
}

// Lays out the control-flow graph of a function: puts its blocks on a grid, and routes its edges.
//
// A general layout algorithm reorders blocks to save crossings, so one new edge can move everything.
// This graph is for comparing passes, and must instead change as little as the code does. So it
// follows the structure that SPIR-V declares with merge blocks and continue targets. Rows follow the
// flow, and columns follow the nesting, as indentation does in source:
//
//     if (c) a(); else b();         if (c) a();
//
//     header                        header
//     a       b                             a
//     merge                         merge
//
// The work has two halves. `assignCells` runs once for a function, on its blocks from all passes, and
// gives each block a row and a column. `layOutGraph` runs for each pass that is shown, on the blocks
// which that pass has, and turns their cells into pixels.
//
// Invariants:
// - No two blocks share a cell.
// - Every edge leads to a lower row, except a back edge, which closes a cycle.
// - The merge block of a loop is below the block that branches back to the loop's header.
// - All blocks have one size, and edges run only through gaps and empty cells. So neither the text of
//   a block nor the route of an edge ever moves a block.

/** @import { ComparedBlock, ComparedEdge, KeyedBlock } from "./graph-history.js" */

/** @typedef {{ row: number, column: number }} Cell */
/** @typedef {ComparedEdge & { points: [x: number, y: number][], isBack: boolean }} RoutedEdge */
/** @typedef {Omit<ComparedBlock, "edges"> & Cell & { x: number, y: number, edges: RoutedEdge[] }} PlacedBlock */

/** Sizes in pixels. */
export const BLOCK_WIDTH = 136;
export const BLOCK_HEIGHT = 42;
const GAP_X = 36;
const GAP_Y = 34;
const COLUMN_PITCH = BLOCK_WIDTH + GAP_X;
const ROW_PITCH = BLOCK_HEIGHT + GAP_Y;
/** How far from the middle of a block an edge starts, when the edge must be told from another. */
const EXIT_OFFSET = 36;
/** How far apart edges start that leave on one side of a block, so that each has room for its label. */
const EXIT_SPACING = 18;

/** Blocks of other passes leave empty rows and columns. These limit the distance between used ones. */
const MAX_ROW_STEP = 3;
const MAX_COLUMN_STEP = 2;

/** A block, with the edges that it has in any pass. */
class LayoutNode {
  /** @type {Set<LayoutNode>} */
  targets = new Set();
  /**
   * Nodes that belong below this one even if no edge leads there, such as its merge block.
   * @type {Set<LayoutNode>}
   */
  below = new Set();
  /**
   * The first node that names this one as its merge block or continue target.
   * @type {LayoutNode | undefined}
   */
  header;
  /**
   * The merge block, if this node is the header of a loop.
   * @type {LayoutNode | undefined}
   */
  loopExit;
  /**
   * The node that this one is placed relative to: its header, or else its lowest predecessor.
   * @type {LayoutNode | undefined}
   */
  parent;
  /**
   * The children that go side by side, such as the arms of an `if`. The others go straight below.
   * @type {LayoutNode[]}
   */
  arms = [];
  /** How many columns to the right of this node its first arm goes. */
  indent = 0;
  /** How many columns this node and its descendants need. */
  width = 1;
  /** The position in reverse postorder. */
  order = 0;
  row = 0;
  /** @type {number | undefined} */
  column;

  successors() {
    return [...this.targets, ...this.below];
  }
}

/** @returns {Map<string, LayoutNode>} One node for each key among `blocks`. */
function buildNodes(blocks) {
  const nodes = new Map(blocks.map(({ key }) => [key, new LayoutNode()]));
  for (const { key, edges, merge, continueTarget } of blocks) {
    const node = nodes.get(key);
    for (const { target } of edges) node.targets.add(nodes.get(target));
    for (const later of [nodes.get(continueTarget), nodes.get(merge)]) {
      if (!later || later === node) continue;
      node.below.add(later);
      later.header ??= node;
    }
    if (continueTarget !== undefined) node.loopExit = nodes.get(merge);
  }
  return nodes;
}

/**
 * Returns `nodes` in reverse postorder, in which only back edges lead backwards, and sets their `order`.
 * The search has its own stack, since a function may have thousands of blocks in a row.
 */
function reversePostorder(nodes) {
  const seen = new Set();
  const finished = [];
  for (const root of nodes) {
    if (seen.has(root)) continue;
    seen.add(root);
    const stack = [{ node: root, unvisited: root.successors() }];
    while (stack.length > 0) {
      const next = stack.at(-1).unvisited.pop();
      if (!next) {
        finished.push(stack.pop().node);
      } else if (!seen.has(next)) {
        seen.add(next);
        stack.push({ node: next, unvisited: next.successors() });
      }
    }
  }
  finished.reverse();
  for (const [order, node] of finished.entries()) node.order = order;
  return finished;
}

/** Without this, the code after a loop would start beside the loop's body. */
function keepExitsBelowLoops(nodes) {
  for (const node of reversePostorder(nodes)) {
    for (const target of node.targets) {
      const isBackEdge = target.order <= node.order;
      if (isBackEdge && target.loopExit) node.below.add(target.loopExit);
    }
  }
}

/** Puts each node one row below its lowest predecessor, and chooses its `parent`. */
function assignRows(ordered) {
  for (const node of ordered) {
    for (const next of node.successors()) {
      if (next.order > node.order && next.row <= node.row) {
        next.row = node.row + 1;
        next.parent = node;
      }
    }
    if (node.header && node.header.order < node.order) node.parent = node.header;
  }
}

/** Finds the `arms`, `indent` and `width` of each node, children first. */
function measureWidths(ordered) {
  for (const node of ordered.toReversed()) {
    const children = [...new Set(node.successors())].filter(({ parent }) => parent === node);
    node.arms = children.filter(({ header }) => header !== node);
    // An `if` with no `else` branches straight to its merge block. That edge needs the header's column.
    const skipsArms = children.some((child) => child.header === node && node.targets.has(child));
    node.indent = node.arms.length > 0 && skipsArms ? 1 : 0;
    const armsWidth = node.arms.reduce((sum, arm) => sum + arm.width, node.indent);
    node.width = Math.max(armsWidth, 1);
    for (const child of children) node.width = Math.max(node.width, child.width);
  }
}

/** Goes down the rows. A node whose cell is taken moves right, and nodes with a parent choose first. */
function assignColumns(ordered) {
  const rank = (node) => (node.parent ? 0 : 1);
  const taken = new Set();
  for (const node of ordered.toSorted((a, b) => a.row - b.row || rank(a) - rank(b))) {
    node.column ??= node.parent?.column ?? 0;
    while (taken.has(`${node.row} ${node.column}`)) node.column++;
    taken.add(`${node.row} ${node.column}`);
    let column = node.column + node.indent;
    for (const arm of node.arms) {
      arm.column = column;
      column += arm.width;
    }
  }
}

/**
 * Gives a cell to each key among `blocks`.
 * @param {KeyedBlock[]} blocks The blocks of one function from all passes, so a key may come many times.
 * @returns {Map<string, Cell>}
 */
export function assignCells(blocks) {
  const nodesByKey = buildNodes(blocks);
  const nodes = [...nodesByKey.values()];
  keepExitsBelowLoops(nodes);
  const ordered = reversePostorder(nodes);
  assignRows(ordered);
  measureWidths(ordered);
  assignColumns(ordered);
  return new Map(Array.from(nodesByKey, ([key, { row, column }]) => [key, { row, column }]));
}

/** Maps the row or column numbers in `used` to ones that are at most `maxStep` apart. */
function compact(used, maxStep) {
  const compacted = new Map();
  let [previous, position] = [-1, -1];
  for (const value of [...new Set(used)].sort((a, b) => a - b)) {
    position += Math.min(value - previous, maxStep);
    compacted.set(value, position);
    previous = value;
  }
  return compacted;
}

/**
 * A straight piece of an edge that runs along a gap. `position` is its coordinate across the gap.
 * @typedef {{ start: number, end: number, track?: number, position?: number }} Segment
 */

/**
 * The gap between two rows or two columns. Segments that overlap in it get parallel tracks, unless they
 * have the same owner: all edges to one block, for example, join into one line.
 */
class Gap {
  /** @type {Map<string, Segment>} */
  #segmentsByOwner = new Map();

  /** The tracks lie between the coordinates `origin` and `origin + size`. */
  constructor(origin, size) {
    this.origin = origin;
    this.size = size;
  }

  /** Returns the segment of `owner`, grown to cover `from` and `to`. `assignTracks` gives it a position. */
  claim(owner, from, to) {
    const segment = this.#segmentsByOwner.get(owner) ?? { start: Infinity, end: -Infinity };
    segment.start = Math.min(segment.start, from, to);
    segment.end = Math.max(segment.end, from, to);
    this.#segmentsByOwner.set(owner, segment);
    return segment;
  }

  /** Gives each segment the first track that is free, and spreads the tracks evenly over the gap. */
  assignTracks() {
    const segments = [...this.#segmentsByOwner.values()].sort((a, b) => a.start - b.start);
    const trackEnds = [];
    for (const segment of segments) {
      const free = trackEnds.findIndex((end) => end < segment.start);
      segment.track = free < 0 ? trackEnds.length : free;
      trackEnds[segment.track] = segment.end;
    }
    for (const segment of segments) {
      segment.position = this.origin + ((segment.track + 1) / (trackEnds.length + 1)) * this.size;
    }
  }
}

/** Routes edges from the bottom of one block to the top of another, in horizontal and vertical pieces. */
class EdgeRouter {
  #blocksByColumn;
  #gapAboveRow;
  #gapLeftOfColumn;

  constructor(blocks, rowCount, columnCount) {
    this.#blocksByColumn = Map.groupBy(blocks, ({ column }) => column);
    // The top of a gap between rows is left free for labels, and the bottom for arrowheads.
    this.#gapAboveRow = Array.from({ length: rowCount + 1 }, (_, row) => new Gap(row * ROW_PITCH + 11, GAP_Y - 17));
    this.#gapLeftOfColumn = Array.from(
      { length: columnCount + 1 },
      (_, column) => new Gap(column * COLUMN_PITCH, GAP_X),
    );
  }

  /** Whether `column` has no block in the rows between the blocks `from` and `to`. */
  #isClear(column, from, to) {
    return !this.#blocksByColumn.get(column).some(({ row }) => from.row < row && row < to.row);
  }

  /** The column on whose left an edge passes the blocks in its way, or `undefined` if it can go straight down. */
  #detour(from, to) {
    const isForward = to.row > from.row;
    if (isForward && (this.#isClear(to.column, from, to) || this.#isClear(from.column, from, to))) return undefined;
    // A forward edge passes on the right of its target's column, and a back edge on the left.
    return isForward ? to.column + 1 : to.column;
  }

  /**
   * The corners of the edges from one block, by their target. A coordinate that depends on a track is a
   * `Segment` instead of a number.
   * @param {PlacedBlock[]} targets Each once.
   * @param {boolean} sharesExits The edges have no labels at their start, so those on one side may leave together.
   */
  route(from, targets, sharesExits) {
    const middle = from.x + BLOCK_WIDTH / 2;
    const ways = targets.map((to) => {
      const column = this.#detour(from, to);
      const towards = column === undefined ? to.x + BLOCK_WIDTH / 2 : column * COLUMN_PITCH + GAP_X / 2;
      const isPlain = column === undefined && from.edges.length === 1;
      return { to, column, towards, side: isPlain ? 0 : Math.sign(towards - middle) };
    });
    const routes = new Map();
    for (const [side, group] of Map.groupBy(ways, ({ side }) => side)) {
      for (const [index, { to, column }] of group.sort((a, b) => a.towards - b.towards).entries()) {
        const spread = sharesExits ? 0 : (index - (group.length - 1) / 2) * EXIT_SPACING;
        const startX = middle + side * EXIT_OFFSET + spread;
        const corners =
          column === undefined ? this.#routeDown(from, to, startX) : this.#routeAround(from, to, startX, column);
        routes.set(to.key, corners);
      }
    }
    return routes;
  }

  /** Goes down the column of one of the two blocks, and across just below `from` or just above `to`. */
  #routeDown(from, to, startX) {
    const endX = to.x + BLOCK_WIDTH / 2;
    const isBranch = from.edges.length > 1;
    const startY = from.y + BLOCK_HEIGHT;
    const turnsEarly = (isBranch && this.#isClear(to.column, from, to)) || !this.#isClear(from.column, from, to);
    let turnY;
    if (startX === endX) turnY = startY;
    else if (turnsEarly) turnY = this.#gapAboveRow[from.row + 1].claim(`from ${from.key} ${startX}`, startX, endX);
    else turnY = this.#gapAboveRow[to.row].claim(`to ${to.key}`, startX, endX);
    return [
      [startX, startY],
      [startX, turnY],
      [endX, turnY],
      [endX, to.y],
    ];
  }

  /** Goes across below `from`, along the gap on the left of `column`, and across above `to`. */
  #routeAround(from, to, startX, column) {
    const endX = to.x + BLOCK_WIDTH / 2;
    const gapMiddle = column * COLUMN_PITCH + GAP_X / 2;
    const owner = `to ${to.key}`;
    const outY = this.#gapAboveRow[from.row + 1].claim(owner, startX, gapMiddle);
    const alongX = this.#gapLeftOfColumn[column].claim(owner, from.row + 1, to.row);
    const inY = this.#gapAboveRow[to.row].claim(owner, gapMiddle, endX);
    return [
      [startX, from.y + BLOCK_HEIGHT],
      [startX, outY],
      [alongX, outY],
      [alongX, inY],
      [endX, inY],
      [endX, to.y],
    ];
  }

  /** Call this after the last `route`. Every `Segment` then has its position. */
  assignTracks() {
    for (const gap of [...this.#gapAboveRow, ...this.#gapLeftOfColumn]) gap.assignTracks();
  }
}

/**
 * Gives the blocks of one pass their places in pixels, and their edges their routes.
 * @param {ComparedBlock[]} blocks
 * @param {Map<string, Cell>} cells From `assignCells`.
 * @returns {{ blocks: PlacedBlock[], width: number, height: number }}
 */
export function layOutGraph(blocks, cells) {
  const rows = compact(
    blocks.map(({ key }) => cells.get(key).row),
    MAX_ROW_STEP,
  );
  const columns = compact(
    blocks.map(({ key }) => cells.get(key).column),
    MAX_COLUMN_STEP,
  );
  const rowCount = [...rows.values()].at(-1) + 1;
  const columnCount = [...columns.values()].at(-1) + 1;
  const placed = blocks.map((block) => {
    const row = rows.get(cells.get(block.key).row);
    const column = columns.get(cells.get(block.key).column);
    return { ...block, row, column, x: GAP_X + column * COLUMN_PITCH, y: GAP_Y + row * ROW_PITCH };
  });

  const byKey = new Map(placed.map((block) => [block.key, block]));
  const router = new EdgeRouter(placed, rowCount, columnCount);
  const routes = new Map();
  for (const from of placed) {
    const targets = new Set(from.edges.map(({ target }) => byKey.get(target)));
    const isSwitch = from.edges.some(({ condition }) => condition === "default");
    routes.set(from, router.route(from, [...targets], isSwitch));
  }
  router.assignTracks();
  const inPixels = (coordinate) => (typeof coordinate === "number" ? coordinate : coordinate.position);
  for (const from of placed) {
    from.edges = from.edges.map((edge) => ({
      ...edge,
      points: routes.get(from).get(edge.target).map((corner) => corner.map(inPixels)),
      isBack: byKey.get(edge.target).row <= from.row,
    }));
  }
  return { blocks: placed, width: GAP_X + columnCount * COLUMN_PITCH, height: GAP_Y + rowCount * ROW_PITCH };
}

import dagre from '@dagrejs/dagre';
import type { Diagram, DiagramNode, Point } from '../../api';
import { END_OFFSET } from '../../diagram';

/** Two columns make up the distance from a For-Each to its new End, so that one node fits between. */
const COLUMN = END_OFFSET / 2;
const GAP = 40;
/** Three edges and their labels fit between two rows. */
const ROW_GAP = 56;
export const TILE_WIDTH = COLUMN - GAP;
const TILE_HEIGHT = 68;
const BRANCH_HEIGHT = 22;
const PADDING = { x: 12, y: 36 };
/** Keeps an empty loop open. No node has an empty id. */
const VACANCY = '';

export interface Box extends Point, Size {}

export type Positions = Map<string, Point>;

interface Block extends Size {
  tiles: [string, Point][];
}

export function heightOf({ branches = [] }: DiagramNode): number {
  return TILE_HEIGHT + branches.length * BRANCH_HEIGHT;
}

function isHead({ kind }: DiagramNode): boolean {
  return kind === 'loop' || kind === 'transaction';
}

export interface Size {
  width: number;
  height: number;
}

/** Below this zoom a pipeline is wrapped into rows, if that makes it larger. */
const COMFORTABLE_ZOOM = 0.75;
/** Below this zoom text cannot be read, and only a part of the pipeline is shown. */
const LEAST_ZOOM = 0.6;
/** Leaves room for the edges that go around. */
const MARGIN = 28;
/** The shares of the full width at which wrapping is tried. */
const WRAPS = [0.8, 0.6, 0.5, 0.4, 0.3, 0.2];
const MOST_WRAPPED = 150;

function zoomFor(content: Size, view: Size): number {
  return Math.min(1, (view.width - 2 * MARGIN) / content.width, (view.height - 2 * MARGIN) / content.height);
}

/** The top left corner of each tile: as the document says, or if it says nothing, in columns from left to right. */
export function layOut(diagram: Diagram, view?: Size): Positions {
  const byId = new Map(diagram.nodes.map((node) => [node.id, node]));
  let best = arrange(diagram, byId, Infinity);
  if (diagram.nodes.some(({ position }) => position)) return aroundThePlaced(diagram, new Map(best.tiles));

  const { width } = best;
  for (const share of view && diagram.nodes.length <= MOST_WRAPPED ? WRAPS : []) {
    if (zoomFor(best, view!) >= COMFORTABLE_ZOOM) break;
    const wrapped = arrange(diagram, byId, Math.max(width * share, 3 * COLUMN));
    // Rows are harder to follow than one line, so they must gain something.
    if (zoomFor(wrapped, view!) > 1.1 * zoomFor(best, view!)) best = wrapped;
  }
  return new Map(best.tiles);
}

/** The height of the view that a pipeline needs, if at this width it can be read without wrapping. */
export function heightUnwrapped(diagram: Diagram, width: number): number | undefined {
  const block = arrange(diagram, new Map(diagram.nodes.map((node) => [node.id, node])), Infinity);
  return zoomFor(block, { width, height: Infinity }) >= COMFORTABLE_ZOOM
    ? block.height + 2 * MARGIN
    : undefined;
}

/** The view that shows everything, or if that could not be read, as much as it can around one tile. */
export function viewportFor(
  diagram: Diagram,
  positions: Positions,
  view: Size,
  focus?: string,
): Point & { zoom: number } {
  const tiles = diagram.nodes.map((node) => boxOf(node, positions));
  if (!tiles.length) return { x: 0, y: 0, zoom: 1 };
  const all = around([...tiles, ...regionsOf(diagram, positions).map(([, box]) => box)]);
  const zoom = Math.max(LEAST_ZOOM, zoomFor(all, view));
  const wanted =
    tiles[
      Math.max(
        0,
        diagram.nodes.findIndex(({ id }) => id === focus),
      )
    ];
  const offset = (axis: keyof Point, extent: keyof Size): number => {
    const centred = (box: Box): number => view[extent] / 2 - (box[axis] + box[extent] / 2) * zoom;
    const slack = Math.max(0, (all[extent] * zoom - view[extent]) / 2 + MARGIN);
    return Math.min(Math.max(centred(wanted), centred(all) - slack), centred(all) + slack);
  };
  return { x: offset('x', 'width'), y: offset('y', 'height'), zoom };
}

export function boxOf(node: DiagramNode, positions: Positions): Box {
  return { ...positions.get(node.id)!, width: TILE_WIDTH, height: heightOf(node) };
}

/** Where the edges of a branch leave a tile. One for a branch that does not exist leaves with the first. */
export function exitOf(node: DiagramNode, branch: string | undefined, positions: Positions): Point {
  const { x, y } = positions.get(node.id)!;
  const row = node.branches && Math.max(0, node.branches.indexOf(branch ?? null));
  return {
    x: x + TILE_WIDTH,
    y: y + (row === undefined ? TILE_HEIGHT / 2 : TILE_HEIGHT + (row + 0.5) * BRANCH_HEIGHT),
  };
}

function around(boxes: Box[]): Box {
  const [x, y] = [Math.min(...boxes.map((box) => box.x)), Math.min(...boxes.map((box) => box.y))];
  const right = Math.max(...boxes.map((box) => box.x + box.width));
  const bottom = Math.max(...boxes.map((box) => box.y + box.height));
  return { x, y, width: right - x, height: bottom - y };
}

/** Breaks columns of boxes into rows, as words are broken into lines. */
function wrap(boxes: Box[], widest: number): void {
  const middleOf = ({ x, width }: Box): number => x + width / 2;
  const rows: Box[][] = [];
  for (const middle of [...new Set(boxes.map(middleOf))].sort((a, b) => a - b)) {
    const column = boxes.filter((box) => middleOf(box) === middle);
    if (rows.length && around([...rows.at(-1)!, ...column]).width <= widest) rows.at(-1)!.push(...column);
    else rows.push(column);
  }
  let top = 0;
  for (const row of rows) {
    const { x, y, height } = around(row);
    for (const box of row) Object.assign(box, { x: box.x - x, y: box.y - y + top });
    top += height + ROW_GAP;
  }
}

/** Each region is laid out by itself and then taken as one block, so that no stranger ends up inside it. */
function arrange(
  diagram: Diagram,
  byId: Map<string, DiagramNode>,
  widest: number,
  head?: DiagramNode,
): Block {
  const tile = (node: DiagramNode): Block => ({
    width: TILE_WIDTH,
    height: heightOf(node),
    tiles: [[node.id, { x: 0, y: 0 }]],
  });
  const members = diagram.nodes.filter(({ parent }) => parent === head?.id);
  const blocks = new Map(
    members.map((node) => [node.id, isHead(node) ? arrange(diagram, byId, widest, node) : tile(node)]),
  );
  if (head) blocks.set(head.id, tile(head));

  const blockOf = (id: string | undefined): string | undefined =>
    id === undefined || blocks.has(id) ? id : blockOf(byId.get(id)?.parent);
  // Dagre puts the later of two branches on top.
  const arcs = diagram.edges.map(({ from, to }) => [blockOf(from), blockOf(to)]).reverse();
  if (head && members.length === 1 && members[0].kind === 'end') {
    blocks.set(VACANCY, { width: TILE_WIDTH, height: TILE_HEIGHT, tiles: [] });
    arcs.splice(0, Infinity, [head.id, VACANCY], [VACANCY, members[0].id]);
  }

  // Dagre keeps its nodes in plain objects, so it gets numbers for keys and not users' names.
  const keys = new Map<string | undefined, string>([...blocks.keys()].map((id, at) => [id, `n${at}`]));
  const graph = new dagre.graphlib.Graph().setGraph({ rankdir: 'LR', ranksep: GAP, nodesep: 24 });
  for (const [id, { width, height }] of blocks) graph.setNode(keys.get(id)!, { width, height });
  for (const [from, to] of arcs) {
    if (from !== to && keys.has(from) && keys.has(to)) graph.setEdge(keys.get(from)!, keys.get(to)!, {});
  }
  dagre.layout(graph);

  const boxes = [...blocks].map(([id, block]) => {
    const centre = graph.node(keys.get(id)!) as Point;
    return { ...block, x: centre.x - block.width / 2, y: centre.y - block.height / 2 };
  });
  wrap(boxes, widest);

  const margin = head ? PADDING.y : 0;
  const tiles = boxes.flatMap((box) =>
    box.tiles.map(([id, { x, y }]): [string, Point] => [id, { x: box.x + x, y: box.y + y + margin }]),
  );
  const { width, height } = boxes.length ? around(boxes) : { width: 0, height: 0 };
  return { width, height: height + 2 * margin, tiles };
}

/** A node with no position goes to the right of what it waits for, in the first row that is free. */
function aroundThePlaced({ nodes, edges }: Diagram, arranged: Positions): Positions {
  const positions: Positions = new Map(
    nodes.flatMap(({ id, position }) => (position ? [[id, position]] : [])),
  );
  const unplaced = nodes.filter(({ position }) => !position);
  for (const node of unplaced.sort((a, b) => arranged.get(a.id)!.x - arranged.get(b.id)!.x)) {
    const before = edges.flatMap(({ from, to }) => (to === node.id && positions.get(from)) || []);
    const head = node.kind === 'end' ? positions.get(node.parent!) : undefined;
    const xs = [...before.map(({ x }) => x + COLUMN), ...(head ? [head.x + END_OFFSET] : [])];
    const { y } = head ?? before[0] ?? arranged.get(node.id)!;
    const spot = { x: xs.length ? Math.max(...xs) : arranged.get(node.id)!.x, y };

    const width = node.kind === 'loop' ? END_OFFSET + TILE_WIDTH : TILE_WIDTH;
    const isTaken = (other: DiagramNode): boolean => {
      const at = positions.get(other.id);
      if (!at || at.x >= spot.x + width || spot.x >= at.x + TILE_WIDTH) return false;
      return at.y < spot.y + heightOf(node) && spot.y < at.y + heightOf(other);
    };
    while (nodes.some(isTaken)) spot.y += TILE_HEIGHT + GAP;
    positions.set(node.id, spot);
  }
  return positions;
}

/** The box around each head and all that is inside it, outer ones first. */
export function regionsOf({ nodes }: Diagram, positions: Positions): [DiagramNode, Box][] {
  const regionsIn = (head: DiagramNode): [DiagramNode, Box][] => {
    const members = nodes.filter(({ parent }) => parent === head.id);
    const inner = members.filter(isHead).flatMap(regionsIn);
    const tiles = [head, ...members].map((node) => boxOf(node, positions));
    const { x, y, width, height } = around([...tiles, ...inner.map(([, box]) => box)]);
    const box = {
      x: x - PADDING.x,
      y: y - PADDING.y,
      width: width + 2 * PADDING.x,
      height: height + 1.5 * PADDING.y,
    };
    return [[head, box], ...inner];
  };
  return nodes.filter((node) => isHead(node) && node.parent === undefined).flatMap(regionsIn);
}

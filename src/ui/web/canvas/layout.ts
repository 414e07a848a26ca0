import dagre from '@dagrejs/dagre';
import type { Diagram, DiagramNode, Point } from '../../api';
import { END_OFFSET } from '../../diagram';

/** Two columns make up the distance from a For-Each to its new End, so that one node fits between. */
const COLUMN = END_OFFSET / 2;
const GAP = 40;
export const TILE_WIDTH = COLUMN - GAP;
const TILE_HEIGHT = 68;
const BRANCH_HEIGHT = 22;
const PADDING = { x: 12, y: 36 };
/** Keeps an empty loop open. No node has an empty id. */
const VACANCY = '';

export interface Box extends Point {
  width: number;
  height: number;
}

export type Positions = Map<string, Point>;

interface Block {
  width: number;
  height: number;
  tiles: [string, Point][];
}

export function heightOf({ branches = [] }: DiagramNode): number {
  return TILE_HEIGHT + branches.length * BRANCH_HEIGHT;
}

function isHead({ kind }: DiagramNode): boolean {
  return kind === 'loop' || kind === 'transaction';
}

/** The top left corner of each tile: as the document says, or if it says nothing, in columns from left to right. */
export function layOut(diagram: Diagram): Positions {
  const arranged = new Map(arrange(diagram, new Map(diagram.nodes.map((node) => [node.id, node]))).tiles);
  return diagram.nodes.some(({ position }) => position) ? aroundThePlaced(diagram, arranged) : arranged;
}

/** Each region is laid out by itself and then taken as one block, so that no stranger ends up inside it. */
function arrange(diagram: Diagram, byId: Map<string, DiagramNode>, head?: DiagramNode): Block {
  const tile = (node: DiagramNode): Block => ({
    width: TILE_WIDTH,
    height: heightOf(node),
    tiles: [[node.id, { x: 0, y: 0 }]],
  });
  const members = diagram.nodes.filter(({ parent }) => parent === head?.id);
  const blocks = new Map(
    members.map((node) => [node.id, isHead(node) ? arrange(diagram, byId, node) : tile(node)]),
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

  const margin = head ? PADDING.y : 0;
  const tiles = [...blocks].flatMap(([id, block]) => {
    const centre = graph.node(keys.get(id)!) as Point;
    const [left, top] = [centre.x - block.width / 2, centre.y - block.height / 2 + margin];
    return block.tiles.map(([each, { x, y }]): [string, Point] => [each, { x: left + x, y: top + y }]);
  });
  const { width = 0, height = 0 } = graph.graph() as Partial<Box>;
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
  const tileBox = (node: DiagramNode): Box => ({
    ...positions.get(node.id)!,
    width: TILE_WIDTH,
    height: heightOf(node),
  });
  const around = (head: DiagramNode): [DiagramNode, Box][] => {
    const members = nodes.filter(({ parent }) => parent === head.id);
    const inner = members.filter(isHead).flatMap(around);
    const boxes = [...[head, ...members].map(tileBox), ...inner.map(([, box]) => box)];
    const x = Math.min(...boxes.map((box) => box.x)) - PADDING.x;
    const y = Math.min(...boxes.map((box) => box.y)) - PADDING.y;
    const right = Math.max(...boxes.map((box) => box.x + box.width)) + PADDING.x;
    const bottom = Math.max(...boxes.map((box) => box.y + box.height)) + PADDING.y / 2;
    return [[head, { x, y, width: right - x, height: bottom - y }], ...inner];
  };
  return nodes.filter((node) => isHead(node) && node.parent === undefined).flatMap(around);
}

import type { Diagram, DiagramEdge, Point } from '../../api';
import { boxOf, exitOf, type Box, type Positions } from './layout';

/** An edge leaves to the right as far as `out`, runs along `lane`, and comes into its target from `back`. */
export interface Detour {
  out: number;
  lane: number;
  back: number;
}

/** How far from a tile a line may turn. A lane has room for a label. */
const TURNS = [12, 20, 28, 36, 52, 220];
const LANES = [14, 28, 42, 56];
/** Lanes are looked for this far above and below an edge's ends. */
const REACH = 200;
const MOST_TILES = 150;
const COST = { behindTile: 100_000, onLine: 2000 };

function lineFrom(a: Point, b: Point, margin: number): Box {
  const [x, y] = [Math.min(a.x, b.x) - margin, Math.min(a.y, b.y) - margin];
  return { x, y, width: Math.abs(a.x - b.x) + 2 * margin, height: Math.abs(a.y - b.y) + 2 * margin };
}

function overlap(a: Box, b: Box): boolean {
  return a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
}

function cheapest<T>(options: T[], costOf: (option: T) => number): [T, number] {
  return options
    .map((option): [T, number] => [option, costOf(option)])
    .reduce((a, b) => (b[1] < a[1] ? b : a));
}

/** A way of its own for each edge that leads back, or that would pass behind a tile. */
export function detoursOf({ nodes, edges }: Diagram, positions: Positions): Map<DiagramEdge, Detour> {
  const detours = new Map<DiagramEdge, Detour>();
  if (nodes.length > MOST_TILES) return detours;
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const tiles = nodes.map((node) => boxOf(node, positions));
  const lanes = [
    ...new Set(tiles.flatMap(({ y, height }) => LANES.flatMap((gap) => [y - gap, y + height + gap]))),
  ];
  const taken = { across: [] as Box[], down: [] as Box[] };

  function costOf(a: Point, b: Point, others: Box[] = []): number {
    const line = lineFrom(a, b, 3);
    const count = (boxes: Box[]): number => boxes.filter((box) => overlap(box, line)).length;
    return line.width + line.height + COST.behindTile * count(tiles) + COST.onLine * count(others);
  }

  for (const edge of edges) {
    const exit = exitOf(byId.get(edge.from)!, edge.branch, positions);
    const target = boxOf(byId.get(edge.to)!, positions);
    const start = { x: exit.x + 4, y: exit.y };
    const end = { x: target.x - 4, y: target.y + target.height / 2 };
    if (start.x < end.x && !tiles.some((tile) => overlap(tile, lineFrom(start, end, 1)))) continue;

    const turn = (from: Point, way: number, lane: number): [number, number] =>
      cheapest(
        TURNS.map((gap) => from.x + way * gap),
        (x) => costOf(from, { x, y: from.y }) + costOf({ x, y: from.y }, { x, y: lane }, taken.down),
      );
    const near = lanes.filter(
      (y) => y > Math.min(start.y, end.y) - REACH && y < Math.max(start.y, end.y) + REACH,
    );
    const options = near.map((lane) => {
      const [[out, leaving], [back, arriving]] = [turn(start, 1, lane), turn(end, -1, lane)];
      const along = costOf({ x: out, y: lane }, { x: back, y: lane }, taken.across);
      return { out, lane, back, cost: leaving + along + arriving };
    });
    if (!options.length) continue;
    const [{ out, lane, back }] = cheapest(options, ({ cost }) => cost);
    detours.set(edge, { out, lane, back });
    taken.across.push(lineFrom({ x: out, y: lane }, { x: back, y: lane }, 9));
    taken.down.push(
      lineFrom({ x: out, y: start.y }, { x: out, y: lane }, 3),
      lineFrom({ x: back, y: lane }, { x: back, y: end.y }, 3),
    );
  }
  return detours;
}

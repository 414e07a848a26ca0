import type { DiagramEdge, DiagramNode } from './api';

/** How far to the right of its For-Each a new End stands, in pixels. */
export const END_OFFSET = 400;

/** An id for a tile that has no name of its own. No node can be named like this. */
export function reservedId(key: string | number): string {
  return `$fanfold/${key}`;
}

/** The same for two edges that say the same. */
export function edgeKey({ from, to, branch, on }: DiagramEdge): string {
  return JSON.stringify([from, to, branch, on]);
}

/** A transaction has no End node, but its region needs a tile for the edges that leave it. */
export function commitOf(transaction: string): DiagramNode {
  const id = reservedId(`commit/${transaction}`);
  return { id, name: 'Commit', type: 'transaction', kind: 'end', parent: transaction, generated: true };
}

/** The edges from a node's last tile through the nodes of its `undo`. */
export function undoEdges(exit: string, undo: string[]): DiagramEdge[] {
  return undo.map((to, at) => ({ from: at ? undo[at - 1] : exit, to, fixed: true, undo: true }));
}

/** The edges that tie the loose ends of a body to its head and its end. */
export function framingEdges(
  head: string,
  end: string,
  members: { entry: string; exit: string }[],
  edges: DiagramEdge[],
): DiagramEdge[] {
  if (!members.length) return [{ from: head, to: end, fixed: true }];
  const inside = new Set([head, ...members.map(({ exit }) => exit)]);
  const led = new Set(edges.filter(({ from }) => inside.has(from)).map(({ to }) => to));
  const leading = new Set(edges.filter(({ undo, on }) => !undo && on !== 'failure').map(({ from }) => from));
  return members.flatMap(({ entry, exit }) => [
    ...(led.has(entry) ? [] : [{ from: head, to: entry, fixed: true }]),
    ...(leading.has(exit) ? [] : [{ from: exit, to: end, fixed: true }]),
  ]);
}

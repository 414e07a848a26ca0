import type { Graph, Outline, PlanNode } from '../../../engine/plan';
import type { Diagram } from '../api';
import { commitOf, framingEdges, undoEdges } from '../diagram';

function exitOf(node: PlanNode): string {
  if (node.kind === 'step') return node.name;
  return node.kind === 'loop' ? node.end : commitOf(node.name).id;
}

export function diagramOf({ graph, names, finally: last = [] }: Outline): Diagram {
  const diagram: Diagram = { nodes: [], edges: [] };
  draw(diagram, graph);
  draw(diagram, last, undefined, 'finally');
  const drawn = new Set(diagram.nodes.map(({ id }) => id));
  // The plan keeps nothing of an orphan but its name.
  for (const name of names) {
    if (!drawn.has(name)) diagram.nodes.push({ id: name, name, type: 'orphan', kind: 'step' });
  }
  return diagram;
}

function draw(diagram: Diagram, graph: Graph, parent?: string, list?: 'finally'): void {
  const { nodes, edges } = diagram;
  const own = graph.flatMap(({ name, after }) =>
    after.map(({ from, branch, on }) => ({ from: exitOf(graph[from]), to: name, branch, on })),
  );
  for (const edge of own) edges.push(edge);

  for (const node of graph) {
    const { name, type, kind } = node;
    const ways = new Set(own.filter(({ from }) => from === name).map(({ branch }) => branch ?? null));
    const routes = [...ways].some((branch) => branch !== null);
    const part = node.onRemoval ? 'onRemoved' : list;
    nodes.push({ id: name, name, type, kind, parent, part, ...(routes && { branches: [...ways] }) });
    const undo = node.undo ?? [];
    nodes.push(
      ...undo.map((step) => ({
        id: step.name,
        name: step.name,
        type: step.type,
        kind: step.kind,
        parent,
        undoes: name,
      })),
    );
    edges.push(
      ...undoEdges(
        exitOf(node),
        undo.map((step) => step.name),
      ),
    );
    if (node.kind === 'step') continue;

    draw(diagram, node.body, name);
    nodes.push(
      node.kind === 'loop'
        ? { id: node.end, name: node.end, type: 'endForEach', kind: 'end', parent: name }
        : commitOf(name),
    );
    const members = node.body.map((member) => ({ entry: member.name, exit: exitOf(member) }));
    edges.push(...framingEdges(name, exitOf(node), members, edges));
  }
}

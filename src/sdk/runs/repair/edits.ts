import { isDeepStrictEqual } from 'node:util';
import { orderOf } from '../../../engine/graph';
import { allNodes, outputName, type Graph, type Plan } from '../../../engine/plan';
import { compileTemplate } from '../../../language/expressions/template';

/** A stored plan has been through JSON, and a new one has not. */
export function isSame(a: unknown, b: unknown): boolean {
  return isDeepStrictEqual(JSON.parse(JSON.stringify(a ?? null)), JSON.parse(JSON.stringify(b ?? null)));
}

/** The nodes whose request a corrected pipeline may change: by their config, by vars, or by way of another such node. */
export function editedNodes(before: Plan, after: Plan): string[] {
  const edited = new Set<string>();
  const readsChangedVars = (name: string): boolean => {
    const { config, uses } = after.sources[name];
    const members = compileTemplate(config)
      .references.filter(({ variable }) => variable === 'vars')
      .map(({ member }) => member);
    const differs = (member?: string): boolean =>
      member === undefined
        ? !isSame(before.vars, after.vars)
        : !isSame(before.vars[member], after.vars[member]);
    // A script's reads are not known by name.
    return members.length ? members.some(differs) : uses.includes('vars') && differs();
  };

  function visit(graph: Graph): void {
    for (const node of orderOf(graph).map((position) => graph[position])) {
      const { config, uses } = after.sources[node.name];
      const inputs = uses.includes('input') ? node.after.map(({ from }) => outputName(graph[from])) : [];
      const isEdited = !isSame(before.sources[node.name]?.config, config) || readsChangedVars(node.name);
      if (node.kind !== 'step') visit(node.body);
      const inside = node.kind === 'step' ? [] : [...allNodes(node.body)].map(({ name }) => name);
      if (isEdited || [...node.reads, ...inputs, ...inside].some((name) => edited.has(name)))
        edited.add(node.name).add(outputName(node));
    }
  }
  visit(after.outline.graph);
  return [...edited];
}

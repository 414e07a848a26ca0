import type { Source } from '../loop/loop-record';
import { allNodes, type LoopNode, type NodeSource, type PlanNode } from '../plan';
import { itemsOf, type Scope } from '../run';
import { compileTemplate } from '../../language/expressions/template';
import type { Reference, Variables } from '../../language/expressions/types';
import { fieldReferences } from '../../nodes/references';
import { isObject, pagesOf } from '../../platform/values/collection';
import { FanfoldError } from '../../platform/values/errors';
import { keysOf } from '../../platform/values/key-order';
import { didYouMean, inAnyCase, nearMiss, nearest } from '../../platform/values/suggest';
import type { Json, Value, ValueObject } from '../../platform/values/value';
import type { Job } from './job';

// A field that is missing reads as null, so a misspelt one would be sent as null for every item.

/** For each field of the item that a loop cannot do without: the first node that reads it. */
type Needs = ReadonlyMap<string, string>;

const MOST_LISTED = 20;

/** An inner loop opens for each outer item, so what its templates say is kept. */
const analyses = new WeakMap<LoopNode, { needs: Needs; references: Reference[] }>();

/** Throws if the loop reads a column that its table lacks, or a field that no item has and one nearly has. */
export async function checkFields(
  job: Job,
  loop: LoopNode,
  scope: Scope,
  source: Source,
  variables: Variables,
): Promise<void> {
  if (!analyses.has(loop)) {
    const { references } = compileTemplate(job.plan.sources[loop.name].config.sourceArray);
    analyses.set(loop, { needs: needsOf(job, loop, itemsOf(scope).length), references });
  }
  const { needs, references } = analyses.get(loop)!;
  const missing = new Set(needs.keys());
  if (!missing.size) return;

  const outputs = references.flatMap(({ variable, member }) => {
    if (variable === 'input') return variables.get('input') as Value[];
    return variable === 'node' && member ? [(variables.get('node') as ValueObject)[member]] : [];
  }) as (ValueObject | null)[];
  const tables = outputs
    .map((output) => (output?._metadata as ValueObject | undefined)?.columns)
    .filter(Array.isArray) as string[][];
  const nearMisses = new Map<string, string>();
  let columns: string[] | undefined;
  let previous: string[] = [];
  for await (const page of pagesOf(source.items)) {
    for (const element of page) {
      const item = source.keyed ? (element as Value[])[1] : element;
      if (!isObject(item)) continue;
      const keys = keysOf(item);
      if (keys.length === previous.length && keys.every((key, at) => key === previous[at])) continue;
      // The items are a table's rows, however filtered or sorted, for as long as they have no other fields.
      columns = (previous.length ? [columns] : tables).find((names) =>
        keys.every((key) => names?.includes(key)),
      );
      previous = keys;
      for (const name of missing) {
        if (Object.hasOwn(item, name) || (columns && inAnyCase(name, keys).length === 1))
          missing.delete(name);
        const near = nearMiss(name, keys);
        if (near !== undefined) nearMisses.set(name, near);
      }
      if (!missing.size) return;
    }
  }
  for (const name of missing) {
    const reads = `"${needs.get(name)}" reads`;
    const near = nearMisses.get(name);
    if (columns && !columns.includes(name))
      refuse(`${reads} the column "${name}", which the table lacks.${hintFor(name, columns)}`);
    if (near !== undefined)
      refuse(`${reads} the field "${name}", which no item has. Did you mean "${near}"?`);
  }
}

function refuse(problem: string): never {
  throw new FanfoldError('EXPRESSION', `${problem} If it may be missing, write \`?? null\` after it.`);
}

function hintFor(name: string, columns: string[]): string {
  const listed = columns
    .slice(0, MOST_LISTED)
    .map((column) => `"${column}"`)
    .join(', ');
  return didYouMean(name, columns) || ` The nearest is "${nearest(name, columns)}". It has ${listed}.`;
}

/** A field is not needed if any template allows for it to be missing, since that may be what guards the others. */
function needsOf(job: Job, loop: LoopNode, depth: number): Needs {
  const needs = new Map<string, string>();
  const optional = new Set<string>();
  const note = (
    node: PlanNode,
    references: Reference[],
    { variables }: Pick<NodeSource, 'variables'>,
    isInnermost: boolean,
  ): void => {
    for (const { variable, member, logic, optional: mayBeMissing } of references) {
      const named = Object.hasOwn(variables, variable) ? variables[variable] : undefined;
      const isItem = variable === 'item' ? isInnermost : named?.depth === depth && named.of === 'item';
      if (!isItem || member === undefined) continue;
      // In a rule, a name that is unknown is null by definition.
      if (mayBeMissing || logic) optional.add(member);
      else if (!needs.has(member)) needs.set(member, node.name);
    }
  };
  const referencesIn = (...templates: (Json | undefined)[]): Reference[] =>
    compileTemplate(templates.map((each) => each ?? null)).references;

  const loops = [loop, ...allNodes(loop.body)].filter((node) => node.kind === 'loop');
  const inInnerLoops = new Set(loops.slice(1).flatMap((inner) => [...allNodes(inner.body)]));
  for (const node of loops) {
    const { perItem } = job.plan.sources[node.name];
    if (perItem)
      note(node, referencesIn(perItem.itemKey, perItem.inOrderBy, perItem.cost), perItem, node === loop);
  }
  for (const node of allNodes(loop.body)) {
    const source = job.plan.sources[node.name];
    const definition = node.kind === 'step' ? job.services.registry.get(node.type) : undefined;
    const inConfig = Object.entries(source.config).flatMap(([field, value]) =>
      definition ? fieldReferences(definition, field, value).references : referencesIn(value),
    );
    note(node, [...referencesIn(source.when, source.limits), ...inConfig], source, !inInnerLoops.has(node));
  }
  for (const name of optional) needs.delete(name);
  return needs;
}

import { isDeepStrictEqual } from 'node:util';
import { allNodes, outputName, type Plan, type PlanNode } from '../../engine/plan';
import type { NodeRun } from '../../engine/run';
import { compileTemplate, isTemplate } from '../../language/expressions/template';
import type { Manifest } from '../../protocol/pipeline';
import type { RunState } from '../../protocol/state';
import { materialize } from '../../platform/values/collection';
import type { Json, JsonObject } from '../../platform/values/value';

/** What a retry needs to know of the run that it repairs. */
export interface Repaired {
  manifest: Manifest;
  hasCommitted: boolean;
  /** That of a top-level node. */
  runOf(node: string): NodeRun | undefined;
}

/**
 * The state that a retry begins with. It reads no source again, so a watermark such as `now()` must stay as it
 * was staged: a later one would pass over what has come in between. Only what reads a node that runs again, such
 * as a loop's count, is worked out afresh.
 */
export async function stateForRetry(
  { manifest, hasCommitted, runOf }: Repaired,
  { outline, sources }: Plan,
  reused: string[],
): Promise<RunState | undefined> {
  const { state, plan: old, execution } = manifest;
  if (!state || old.outline.name !== outline.name) return undefined;

  const redone = outline.graph.filter(({ name }) => !reused.includes(name));
  const staged: RunState['staged'] = {};
  for (const node of redone) {
    if (node.kind !== 'step' || node.role !== 'state') continue;
    const { output } = runOf(node.name) ?? {};
    const before = output?.result ? await materialize(output.result) : (state.staged?.[node.name] ?? {});
    const stays = ([name]: [string, Json]): boolean => {
      const [was, is] = [old.sources, sources].map((all) => templateOf(all[node.name]?.config.values, name));
      return is !== undefined && isDeepStrictEqual(was, is) && !readsAny(is, node, redone, outline.graph);
    };
    staged[node.name] = Object.fromEntries(Object.entries(before as JsonObject).filter(stays));
  }
  // A run's own commit does not stand in the way of its retry.
  return { ...state, staged, head: hasCommitted ? execution : state.head };
}

function templateOf(values: Json | undefined, name: string): Json | undefined {
  return values === undefined || isTemplate(values) ? values : (values as JsonObject)[name];
}

function readsAny(template: Json, reader: PlanNode, nodes: PlanNode[], graph: PlanNode[]): boolean {
  const names = [...allNodes(nodes)].map(outputName);
  const inputs = reader.after.map(({ from }) => outputName(graph[from]));
  return compileTemplate(template).references.some(({ variable, member }) => {
    const read = { node: member === undefined ? reader.reads : [member], input: inputs, '*': reader.reads }[
      variable
    ];
    return Array.isArray(read) && read.some((name) => names.includes(name));
  });
}

import { allNodes, topLevelOf, isForeign, type PlanNode, type StepNode } from '../../engine/plan';
import type { Registry } from '../../nodes/registry';
import type { JsonObject } from '../../platform/values/value';
import type { RunRecord } from './history/record';
import { itemLines } from './items';
import type { NodeCalls, RunReport } from './types';

/** For each node that a dry run got to, in the order of the document: its calls, and the first of them. */
export async function callsOf(
  record: RunRecord,
  { nodes }: RunReport,
  registry: Registry,
): Promise<NodeCalls[]> {
  const { compiled } = record.history;
  const all = [...allNodes(compiled ? topLevelOf(compiled.outline) : [])];
  const inLoops = new Set(all.flatMap((node) => (node.kind === 'loop' ? [...allNodes(node.body)] : [])));
  const undos = new Set(all.flatMap(({ undo = [] }) => undo));

  async function firstOf(node: PlanNode, isHeld: boolean): Promise<JsonObject | undefined> {
    // Of an undo only the counts are kept.
    if (undos.has(node) || !inLoops.has(node)) return nodes[node.name].request;
    for await (const { request, status } of itemLines(record, node.name, {}))
      if (request && status !== 'failed' && (request.sent === false) === isHeld) return request;
  }

  const calls: NodeCalls[] = [];
  for (const node of all) {
    const { status, dryRun, count = Number(status === 'completed'), failedCount = 0 } = nodes[node.name];
    // A workflow makes the call of a user's own activity, and keeps no such counts.
    const { held, reads = isForeign(node) && node.callKind === 'read' ? count - failedCount : 0 } =
      dryRun ?? {};
    if (held === undefined && !reads) continue;
    const isCommit = (node as StepNode).batch !== undefined || 'batch' in (registry.get(node.type) ?? {});
    calls.push({ node: node.name, reads, held, isCommit, first: await firstOf(node, held !== undefined) });
  }
  return calls;
}

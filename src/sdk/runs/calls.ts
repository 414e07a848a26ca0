import { allNodes, type PlanNode } from '../../engine/plan';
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
  const all = [...allNodes(record.history.compiled?.outline.graph ?? [])];
  const undos = new Set(all.flatMap(({ undo = [] }) => undo));

  async function firstOf(node: PlanNode, isHeld: boolean): Promise<JsonObject | undefined> {
    // Of an undo only the counts are kept.
    if (undos.has(node) || !record.pathTo(node.name).some(({ kind }) => kind === 'loop'))
      return nodes[node.name].request;
    for await (const { request } of itemLines(record, node.name, {}))
      if (request && (request.sent === false) === isHeld) return request;
  }

  const calls: NodeCalls[] = [];
  for (const node of all) {
    const {
      status,
      count = Number(status !== 'skipped'),
      failedCount = Number(status === 'failed'),
      dryRun,
    } = nodes[node.name];
    const held = dryRun?.held;
    const isCommit =
      node.kind === 'step' && (node.batch !== undefined || 'batch' in (registry.get(node.type) ?? {}));
    const reads = node.callKind === 'read' && !isCommit ? count : 0;
    // A template may make a read of what could have been a write.
    const others =
      node.kind === 'step' && node.callsOut && !node.bulk && !isCommit
        ? count - failedCount - (held ?? 0)
        : 0;
    if (held !== undefined || reads || others)
      calls.push({
        node: node.name,
        reads: reads || others,
        held,
        isCommit,
        first: await firstOf(node, held !== undefined),
      });
  }
  return calls;
}

// Why a retry cannot be made as it was asked for: it would repeat what has succeeded, or pass over a correction.

import { isDeepStrictEqual } from 'node:util';
import { obstacleToReuse } from '../../../engine/log/repair';
import {
  allNodes,
  outputName,
  type Graph,
  type LoopNode,
  type Plan,
  type PlanNode,
} from '../../../engine/plan';
import { compileTemplate } from '../../../language/expressions/template';
import type { ConsumerDefinition } from '../../../nodes/define';
import type { Registry } from '../../../nodes/registry';
import type { Past, PastNode } from './past';

/** Why a node's result cannot be taken over. */
export function obstacleToKeeping(past: Past, next: Plan, old: PlanNode, node: PlanNode): string | undefined {
  const definition = ({ sources }: Plan, of: PlanNode): unknown =>
    [...allNodes([of])].map(({ name, type }) => [name, type, sources[name].config, sources[name].when]);
  if (!isSame(definition(past.manifest.plan, old), definition(next, node)))
    return `"${node.name}" has changed, but it has run already and a retry does not repeat it.`;
}

/** Why a loop cannot go on from its journal. */
export function obstacleToGoingOn(
  past: Past,
  next: Plan,
  redone: PlanNode[],
  old: LoopNode,
  loop: LoopNode,
): string | undefined {
  const { plan } = past.manifest;
  const { config } = next.sources[loop.name];
  if (!isSame(plan.sources[loop.name].config, config)) {
    return 'its source has changed. Correct single items with --set-item';
  }
  for (const { variable, member } of compileTemplate(config).references) {
    const vars = ({ vars: all }: Plan): unknown => (member === undefined ? all : all[member]);
    if ((variable === 'vars' || variable === '*') && !isSame(vars(plan), vars(next))) {
      return 'its source reads vars that have changed';
    }
    const isRead = (node: PlanNode): boolean =>
      variable === 'input'
        ? loop.after.some(({ from }) => next.outline.graph[from] === node)
        : [...allNodes([node])].some((inner) =>
            (member === undefined ? loop.reads : [member]).includes(outputName(inner)),
          );
    const read = ['node', 'input', '*'].includes(variable) && redone.find(isRead);
    if (read) return `its source comes from "${outputName(read)}", which runs again and may give other items`;
  }

  return obstacleToReuse(
    { loop: old, historyDetail: plan.outline.historyDetail },
    loop,
    next.outline.historyDetail,
  );
}

/** A renamed node would look new, and so run again. */
export function forgottenNode({ manifest, nodes }: Past, next: Graph): string | undefined {
  const { graph } = manifest.plan.outline;
  const lastLoop = graph.findLastIndex(({ name }) => nodes.get(name)!.loop);
  for (const node of graph.slice(0, lastLoop < 0 ? undefined : lastLoop + 1)) {
    const { run, loop } = nodes.get(node.name)!;
    const hasSucceeded = loop ? loop.hasSuccess : node.callsOut && run.status === 'completed';
    if (hasSucceeded && !next.some(({ name }) => name === node.name))
      return `the corrected pipeline has no top-level node "${node.name}", so what that did might be done again.`;
  }
}

/** Why a transaction cannot run again. */
export function obstacleToRerun({ node, run }: PastNode, registry: Registry): string | undefined {
  const parts = [...allNodes([node])];
  if (run.status === 'completed') {
    const insert = parts.find(
      ({ type }) => (registry.get(type) as Partial<ConsumerDefinition> | undefined)?.batch?.cumulative,
    );
    return (
      insert &&
      `"${node.name}" has committed, and would run again after the loop, so "${insert.name}" would insert its rows twice.`
    );
  }
  const lasting = parts.find(({ kind, name, type, callsOut, repeat }) => {
    const tally = run.inner?.[name];
    const mayHaveSucceeded = run.status === 'interrupted' || (tally && tally.ran > tally.failed);
    const { connectionField, readsOnly } = registry.get(type) ?? {};
    return kind === 'step' && callsOut && !repeat && mayHaveSucceeded && !connectionField && !readsOnly;
  });
  return (
    lasting && `"${node.name}" would run again as a whole, and its rollback has not undone "${lasting.name}".`
  );
}

/** A stored plan has been through JSON, and a new one has not. */
export function isSame(a: unknown, b: unknown): boolean {
  return isDeepStrictEqual(JSON.parse(JSON.stringify(a ?? null)), JSON.parse(JSON.stringify(b ?? null)));
}

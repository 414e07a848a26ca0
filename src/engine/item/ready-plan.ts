import type { Registry } from '../../nodes/registry';
import { allNodes, type Plan } from '../plan';

/** Makes a compiled plan into the one that a run follows. */
export function readyPlan(plan: Plan, registry: Registry, { isDry = false } = {}): void {
  exportCommits(plan, registry);
  if (!isDry) return;
  plan.outline.historyDetail = 'full';
  // Its question is held back like a call, so there is no answer to wait for.
  for (const node of plan.outline.graph)
    if (node.kind === 'step' && node.role === 'approval') node.role = undefined;
}

/** A report shows what each consumer committed, so the loops around one must carry its output out. */
function exportCommits({ outline }: Plan, registry: Registry): void {
  for (const loop of allNodes(outline.graph)) {
    if (loop.kind !== 'loop') continue;
    const inside = [...allNodes(loop.body)];
    const committed = inside.flatMap((node) => {
      if (node.kind === 'loop') return node.commits;
      return node.kind === 'step' && !node.batch && 'batch' in registry.get(node.type)! ? [node.name] : [];
    });
    loop.exports = [...new Set([...loop.exports, ...committed])];
  }
}

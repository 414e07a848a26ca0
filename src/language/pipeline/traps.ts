import {
  allNodes,
  topLevelOf,
  type Graph,
  type Outline,
  type LoopNode,
  type PlanNode,
} from '../../engine/plan';
import { placeOf, type Draft, type Drafts } from './draft';
import type { Findings } from './findings';
import { transactionAround } from './placement';

/** Warns of what is valid, but seldom what its writer meant. */
export function warnOfTraps(outline: Outline, { byName }: Drafts, findings: Findings): void {
  const draftOf = ({ name }: PlanNode): Draft => byName.get(name)!;
  const nodes = [...allNodes(topLevelOf(outline))];
  for (const scope of [
    outline.graph,
    ...nodes.flatMap((node) => (node.kind === 'step' ? [] : [node.body])),
  ]) {
    for (const [node, loop] of callsAfterFailedLoops(scope)) {
      const message = `It runs even if "${loop.name}" has failed. To prevent that, follow the loop with after: {node: ${JSON.stringify(loop.name)}, on: success}. If you mean it, say on: always.`;
      findings.add('RUNS_AFTER_FAILED_LOOP', placeOf(draftOf(node), 'name'), message);
    }
  }
  for (const node of nodes) {
    const draft = draftOf(node);
    if (draft.settings?.retry && !node.retry) {
      const message = 'settings.retry has no effect without retryOnFail or retryOnTimeout.';
      findings.add('NO_EFFECT', placeOf(draft, 'settings', 'retry'), message);
    }
    if (node.kind === 'loop') warnOfLoop(node, draft, findings);
  }
}

/** The first node that calls out on each path of plain edges from an End that its author wrote, if errors can stop its loop. */
function* callsAfterFailedLoops(scope: Graph): Generator<[PlanNode, LoopNode]> {
  const followers = scope.map((): number[] => []);
  scope.forEach(({ after }, position) => {
    for (const { from, on, orderOnly } of after) if (!on && !orderOnly) followers[from].push(position);
  });
  for (const [position, loop] of scope.entries()) {
    if (loop.kind !== 'loop' || loop.spelling === 'body') continue;
    const { stopOnFirst, maxErrorCount, errorThresholdPercent } = loop.policy;
    if (!stopOnFirst && !maxErrorCount && !errorThresholdPercent) continue;
    const reached = new Set(followers[position]);
    for (const next of reached) {
      if (scope[next].callsOut) yield [scope[next], loop];
      else for (const further of followers[next]) reached.add(further);
    }
  }
}

function warnOfLoop({ policy }: LoopNode, loop: Draft, findings: Findings): void {
  const { config } = loop;
  const { dispatch, chunkAbove, stopOnFirst } = policy;
  const idle = (field: string, reason: string | false): void => {
    if (reason && config[field])
      findings.add('NO_EFFECT', placeOf(loop, 'config', field), `config.${field} has no effect ${reason}.`);
  };
  const inTransaction = transactionAround(loop) !== undefined && 'in a transaction';
  const underStopOnFirst = stopOnFirst && 'under stopOnFirst. Set errorMode: continue';
  idle('itemRetryConfig', !policy.itemRetry && (inTransaction || 'unless errorMode is continueWithRetry'));
  idle('maxErrorCount', underStopOnFirst);
  idle('errorThresholdPercent', underStopOnFirst);
  idle('errorThresholdMinItems', !config.errorThresholdPercent && 'without errorThresholdPercent');
  idle('concurrency', config.concurrency !== 1 && inTransaction);
  const neverChunks = dispatch !== 'chunk' && chunkAbove === undefined;
  idle('crashWindow', neverChunks && `under ${dispatch}, only under chunk`);
}

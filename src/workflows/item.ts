import { CancellationScope } from '@temporalio/workflow';
import { runGraph } from '../engine/graph';
import { outcomeOf } from '../engine/outcome';
import type { ItemInput, ItemResult } from '../protocol/loop';
import { Control, onCancel } from './control';
import { workflowFailure } from './failures';
import { TemporalHost } from './host';

/** One attempt at one item, under `dispatch: child`. */
export async function runItem({ job, loop, scope, made, waitMs, paused }: ItemInput): Promise<ItemResult> {
  const item = scope.item!;

  const host = new TemporalHost(job, new Control(paused));
  onCancel(() => host.interrupt());

  if (waitMs) await host.sleep(waitMs, loop);
  const startedAt = Date.now();
  const runs = await runGraph(loop.body, scope, host);
  const outcome = outcomeOf(loop.body, item.index, runs, made + 1, Date.now() - startedAt);
  const result: ItemResult = { kind: 'item', item, outcome };
  if (!outcome && host.interrupted()) await CancellationScope.current().cancelRequested;
  if (outcome?.error) throw workflowFailure(outcome.error, { result });
  return result;
}

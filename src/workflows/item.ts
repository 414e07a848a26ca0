import { CancellationScope } from '@temporalio/workflow';
import { runGraph } from '../engine/graph';
import { outcomeOf } from '../engine/outcome';
import type { ItemInput, ItemResult } from '../protocol/loop';
import { local } from './proxies';
import { Control, onCancel } from './control';
import { workflowFailure } from './failures';
import { TemporalHost } from './host';
import { rewind } from '../engine/steps';

/** One attempt at one item, under `dispatch: child`. */
export async function runItem(input: ItemInput): Promise<ItemResult> {
  const { job, loop, scope, outermost, made, waitMs } = input;
  const item = scope.item!;
  const log = { steps: input.steps };
  const host = new TemporalHost(job, new Control(input), { outermost, log });
  onCancel(() => host.interrupt());

  const isUntouched = (!!waitMs && !(await host.sleep(waitMs, loop))) || undefined;
  const startedAt = Date.now();
  const runs = await runGraph(loop.body, scope, host);
  // Its lane must find out what the items of an inner loop have done, if that could not record it.
  const unrecorded = runs.find(({ dispatch, trail }) => dispatch && !trail);
  if (unrecorded) throw workflowFailure(unrecorded.error!);
  let outcome = outcomeOf(loop.body, item.index, runs, made + 1, Date.now() - startedAt);
  if (outcome && loop.policy.budget !== undefined) {
    const { runs: _, ...ended } = outcome;
    const costed = await CancellationScope.nonCancellable(() =>
      local('Cost').evaluateCost({ job, node: loop.name, scope }, ended),
    );
    outcome = { ...costed, runs };
  }
  if (outcome?.error) rewind(loop.body, log.steps, outcome.fatal);
  const result: ItemResult = { kind: 'item', item, outcome, steps: log.steps, isUntouched };

  if (outcome?.error) throw workflowFailure(outcome.error, { result });
  return result;
}

import { CancellationScope, ChildWorkflowFailure, patched } from '@temporalio/workflow';
import { failedOutcome } from '../engine/outcome';
import { MOST_SLOTS, allNodes, type LoopNode, type StepNode } from '../engine/plan';
import type { Item, Scope } from '../engine/run';
import { childId, summaryOf } from '../protocol/ids';
import type { ItemResult, OpenedLoop } from '../protocol/loop';
import { detailsOf, guarded, local, type Guarded } from './proxies';
import { runCaller } from './caller';
import type { Control } from './control';
import { causeOf } from './failures';
import type { runItem } from './item';

/** What the items of one lane have in common. */
export interface ItemContext {
  job: string;
  loop: LoopNode;
  opened: Omit<OpenedLoop, 'checkpoint'>;
  /** The workflow ids of the loop and of the outermost one. */
  loopId: string;
  outermost?: string;
  control: Control;
  /** Cancelled by a timeout or a Stop. */
  items: CancellationScope;
}

export function itemScope(
  { opened }: ItemContext,
  { index, value, key, salt, origin, change, previous }: Item,
): Scope {
  return {
    parent: opened.scope,
    item: { index, value, key, salt, origin, change, previous },
    total: opened.total,
    outputs: {},
  };
}

/** Makes an attempt at an item, as an activity or as a child workflow. */
export async function attemptItem(
  context: ItemContext,
  item: Item,
  { waitMs, ratePerSecond, slots }: { waitMs?: number; ratePerSecond?: number; slots: number },
): Promise<Omit<ItemResult, 'kind' | 'item'>> {
  const { job, loop, opened, loopId, outermost, control, items } = context;
  const { made = 0, steps, index } = item;
  const scope = itemScope(context, item);
  const summary = `${loop.name} [${index}]`;

  // Under a rate limit the item has to wait for its moment, which takes an activity.
  if (opened.dispatch === 'activity' && loop.policy.onlyCall !== undefined && !ratePerSecond && !waitMs) {
    const node = loop.body.find(({ name }) => name === loop.policy.onlyCall) as StepNode;
    const failsItem = node.onError === 'stopPipeline' && !node.handled;
    const isSameAsItem =
      failsItem && !node.retry && node.repeat !== 'never' && loop.policy.budget === undefined;
    return runCaller(
      { job, node: loop.name, scope, outermost, steps, made },
      {
        control,
        node,
        parentId: childId(loopId, index),
        summary,
        itemRetry: isSameAsItem ? loop.policy.itemRetry : undefined,
      },
    );
  }

  if (opened.dispatch === 'activity') {
    // Temporal's retries would not pass through the rate limit, so under one the driver makes them.
    const policy = ratePerSecond ? undefined : loop.policy.itemRetry;
    const options: Guarded = {
      summary,
      policy,
      atOnce: Math.min(slots, opened.total, MOST_SLOTS),
      tries: { made, lost: 0, since: item.since, steps },
    };
    const result = await guarded(options, (activities, tries) =>
      activities.runItem({ job, node: loop.name, scope, outermost }, tries, {
        retries: policy !== undefined,
        waitMs,
        ratePerSecond,
      }),
    );
    return result ?? options.tries!;
  }

  const options = {
    workflowId: childId(loopId, index),
    staticSummary: summaryOf(summary),
    steered: !outermost || [...allNodes(loop.body)].some(({ kind }) => kind === 'loop'),
  };
  let ended: Partial<ItemResult> = { steps };
  let cause = { code: 'STOPPED', message: 'it was cancelled in Temporal' };
  try {
    ended = await control.runChild<typeof runItem>('runItem', options, {
      job,
      loop,
      scope,
      outermost,
      made,
      steps,
      waitMs,
    });
  } catch (error) {
    const { result } = detailsOf<{ result?: ItemResult }>(error) ?? {};
    ended = result ?? ended;
    if (!ended.outcome && !items.consideredCancelled) cause = causeOf(error);
    if (cause.code === 'STORE') throw error;
    if (!result && error instanceof ChildWorkflowFailure && patched('salvage-items')) {
      ended = await CancellationScope.nonCancellable(() =>
        local(`Salvage ${summary}`).salvageItem({ job, node: loop.name, steps }, options.workflowId),
      );
    }
  }
  if (ended.outcome || items.consideredCancelled) return ended;
  return { steps: ended.steps, outcome: failedOutcome(loop.body, index, made + 1, cause) };
}

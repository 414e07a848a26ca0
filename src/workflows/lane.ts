import { CancellationScope, defineSignal, setHandler } from '@temporalio/workflow';
import type { Orders } from '../engine/loop/orders';
import { LANE_SIGNAL, ORDERS_SIGNAL, type LaneInput, type LaneMessage } from '../protocol/loop';
import { runChunkLane } from './chunk-lane';
import { Control, detachedScope, onCancel, signalWorkflow } from './control';
import { ItemLane } from './item-lane';

/**
 * A lane in a workflow of its own. Its loop may continue as new while it runs, and so cannot await it. It sends
 * what it has by signal instead.
 */
export async function runLane(input: LaneInput): Promise<void> {
  const { job, loopId, outermost, opened, orders, lostAfterMs } = input;
  const control = new Control({ paused: false, control: { number: 0, paused: false }, lostAfterMs });
  const items = detachedScope();
  onCancel(() => items.cancel());
  // A loop that was terminated has no more use for its lanes.
  const send = (message: LaneMessage): Promise<void> =>
    signalWorkflow(loopId, LANE_SIGNAL, message).catch(() => items.cancel());

  if (opened.dispatch === 'chunk') return send(await items.run(() => runChunkLane(input)));
  const host = new ItemLane(
    input,
    { job, loop: input.loop!, opened, loopId, outermost, control, items },
    send,
  );
  let latest = orders.number;
  setHandler(defineSignal<[Orders]>(ORDERS_SIGNAL), (next) => {
    if (next.number > latest) control.setPaused(next.paused);
    latest = Math.max(latest, next.number);
    host.lane.follow(next);
  });
  await send(await CancellationScope.nonCancellable(() => host.run()));
}

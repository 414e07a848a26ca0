import { condition } from '@temporalio/workflow';
import type { Clock } from '../engine/clock';

export const workflowClock: Clock = {
  now: () => Date.now(),
  random: () => Math.random(),
  async until(holds, timeoutMs) {
    if (!holds()) await (timeoutMs === undefined ? condition(holds) : condition(holds, timeoutMs));
  },
  // Temporal looks at every condition after every event.
  notify() {},
};

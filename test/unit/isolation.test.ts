import { setImmediate as tick } from 'node:timers/promises';
import { isolate } from '../../src/activities/isolation';
import { Interrupt } from '../../src/engine/item/interrupt';
import type { Job } from '../../src/engine/item/job';

test.each([
  { run: 'its own', isSuspect: false, waits: true },
  { run: 'its own', isSuspect: true, waits: true },
  { run: 'another', isSuspect: true, waits: true },
  { run: 'another', isSuspect: false, waits: false },
])(
  'beside a suspect, work of $run run (suspect: $isSuspect) waits: $waits',
  async ({ run, isSuspect, waits }) => {
    const job = {} as Job;
    const leave = await isolate(job, true, new Interrupt());
    let hasEntered = false;
    const second = isolate(run === 'another' ? ({} as Job) : job, isSuspect, new Interrupt()).then(
      (leaveToo) => {
        hasEntered = true;
        leaveToo();
      },
    );
    await tick();
    const hasWaited = !hasEntered;
    leave();
    await second;
    expect(hasWaited).toBe(waits);
  },
);

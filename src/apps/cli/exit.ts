import { setTimeout as sleep } from 'node:timers/promises';
import { FanfoldError } from '../../platform/values/errors';

export const EXIT = {
  completed: 0,
  running: 0,
  failed: 1,
  nothingStarted: 2,
  completed_with_errors: 3,
  cancelled: 130,
  terminated: 143,
} as const;

/** Errors that come of something being broken, and not of what was asked. */
const FAULTS = ['STORE', 'VERSION'];

export function isUsageError(error: unknown): boolean {
  return error instanceof FanfoldError && !FAULTS.includes(error.code);
}

/** Exits once all output is written. A plugin's open sockets or timers must not keep a command alive. */
export async function exit(status: number): Promise<never> {
  await Promise.all(
    [process.stdout, process.stderr].map((stream) => new Promise((written) => stream.write('', written))),
  );
  process.exit(status);
}

/** Exits after a clean-up, which gets only so long. */
export async function exitAfter(cleanUp: Promise<unknown>, status: number, mostMs: number): Promise<never> {
  await Promise.race([cleanUp.catch(() => {}), sleep(mostMs)]);
  process.exit(status);
}

/** Resolves at the first SIGINT or SIGTERM. A second ends the process at once. */
export function untilSignal(): Promise<void> {
  return new Promise((resolve) => {
    let wasAsked = false;
    for (const signal of ['SIGINT', 'SIGTERM']) {
      process.on(signal, () => {
        if (wasAsked) process.exit(signal === 'SIGINT' ? EXIT.cancelled : EXIT.terminated);
        wasAsked = true;
        resolve();
      });
    }
  });
}

import type { Client } from '../../sdk/client';
import { EXIT, exitAfter } from './exit';
import { executionOptions, type WorkerFlags } from './options';
import { say } from './output';

const LEAVE_AT_ONCE_MS = 500;
const LEAVE_GRACEFULLY_MS = 25_000;

export interface Interrupts {
  /** The next Ctrl-C does this, instead of ending the command. */
  onNext(action: () => void): void;
}

/**
 * Does a command's work with a client, which is closed however the command ends, so that no server is left behind.
 * `willRun` says that the work is sure to need a worker.
 */
export async function withClient(
  flags: WorkerFlags,
  work: (client: Client, interrupts: Interrupts) => Promise<void>,
  { willRun = false } = {},
): Promise<void> {
  const { openClient } = await import('../../sdk/client/open.js');
  const connecting = openClient({ ...executionOptions(flags), notify: say }, willRun);
  let leaving: Promise<never> | undefined;
  let next: (() => void) | undefined;
  let hasWarned = false;
  const leave = (status: number, mostMs: number): void => {
    leaving = exitAfter(
      connecting.then((client) => client.close()),
      status,
      mostMs,
    );
  };
  process.on('SIGTERM', () => leave(EXIT.terminated, LEAVE_GRACEFULLY_MS));
  process.on('SIGINT', () => {
    if (next) next();
    else leave(EXIT.cancelled, hasWarned ? LEAVE_AT_ONCE_MS : LEAVE_GRACEFULLY_MS);
    next = undefined;
    hasWarned = true;
  });

  const client = await connecting;
  try {
    await work(client, { onNext: (action) => (next = action) });
  } finally {
    // Closing the client fails the requests under way, and that is not worth a message.
    await (leaving ?? client.close());
  }
}

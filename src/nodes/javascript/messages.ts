import type { SharedLookup } from './lookups';

/** One run of a script. Values travel as JSON text, which is also how they enter and leave the sandbox. */
export interface ScriptCall {
  code: string;
  variables: string;
  lookups?: SharedLookup[];
  timeoutMs: number;
}

export type ScriptOutcome =
  | { kind: 'returned'; json: string }
  | { kind: 'threw'; message: string; transient: boolean }
  | { kind: 'timeout' }
  | { kind: 'memory' };

/** The outcomes of the first so many calls of a batch, and how long those took. */
export interface Answer {
  outcomes: ScriptOutcome[];
  ms: number;
}

/** How long a thread works on one batch of calls before it answers, leaving the rest undone. */
export const SLICE_MS = 10;

/** Which call of its batch a thread is on. It is in shared memory, since a stuck thread sends no messages. */
export class Progress {
  private readonly cells: BigInt64Array;

  constructor(readonly buffer = new SharedArrayBuffer(8)) {
    this.cells = new BigInt64Array(buffer);
  }

  /** The place and the time share one cell, so that they are never read half written. */
  begin(place: number): void {
    Atomics.store(this.cells, 0, (monotonicMs() << 16n) | BigInt(place));
  }

  clear(): void {
    Atomics.store(this.cells, 0, 0n);
  }

  read(): { place: number; elapsedMs: number } | undefined {
    const cell = Atomics.load(this.cells, 0);
    if (!cell) return undefined;
    return { place: Number(cell & 0xffffn), elapsedMs: Number(monotonicMs() - (cell >> 16n)) };
  }
}

function monotonicMs(): bigint {
  return process.hrtime.bigint() / 1_000_000n;
}

import { setTimeout as sleep } from 'node:timers/promises';

// gRPC's status codes.
export const NOT_FOUND = 5;
export const FAILED_PRECONDITION = 9;
/** CANCELLED, UNKNOWN, DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED, ABORTED, INTERNAL and UNAVAILABLE. */
const PASSING = new Set([1, 2, 4, 8, 10, 13, 14]);
const PAUSE_MS = 250;

/** Temporal's client throws some gRPC errors bare, and others as a cause. */
export function statusCodeOf(error: unknown): number | undefined {
  const { code, details, cause } = (error ?? {}) as { code?: unknown; details?: unknown; cause?: unknown };
  if (typeof code === 'number' && typeof details === 'string') return code;
  return cause ? statusCodeOf(cause) : undefined;
}

export function isOutage(error: unknown): boolean {
  return PASSING.has(statusCodeOf(error) ?? 0);
}

export interface Patience {
  /** Whether to ask again after this error, so long after the first. By default, for as long as there is an outage. */
  waitsOut?(error: unknown, waitedMs: number): boolean;
  /** False if the wait is not to keep the process alive. */
  ref?: boolean;
}

/** Makes a request to Temporal that is safe to repeat. A server that is busy or restarting is no fault of the caller. */
export async function persistently<T>(
  request: () => Promise<T>,
  { waitsOut = isOutage, ref }: Patience = {},
): Promise<T> {
  // Callers that were turned away together come back apart.
  for (let since: number | undefined; ; await sleep(PAUSE_MS * (0.5 + Math.random()), undefined, { ref })) {
    try {
      return await request();
    } catch (error) {
      if (!waitsOut(error, Date.now() - (since ??= Date.now()))) throw error;
    }
  }
}

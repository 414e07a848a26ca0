import type { z } from 'zod';
import type { TokenListener } from '../../../nodes/connections/renewal';
import type { Environment } from '../../../nodes/environment';
import { Deadline } from '../../../engine/item/deadline';
import { FanfoldError, type Failure } from '../../../platform/values/errors';
import { formatDuration } from '../../../platform/values/duration';
import type { TaskCall } from '../call';
import type { Message } from '../message';
import { hardError, type Ending, type HardError } from '../outcome';
import type { Connectors } from './connectors';

/** What a worker lends to an integration for one call. */
export interface Outside {
  environment: Environment;
  connectors: Connectors;
  signal: AbortSignal;
  runId: string;
  idempotencyKey: string;
  onToken: TokenListener;
  untimed<T>(promise: Promise<T>): Promise<T>;
  /** The whole message, as the call sees it. */
  message(): Promise<Message>;
}

/** A function that calls a connector. A transient error that it throws is retried. */
export interface Integration<Schema extends z.ZodType = z.ZodType> {
  input: Schema;
  run(input: z.output<Schema>, call: TaskCall, outside: Outside): Promise<void>;
  /** Whether a call that the other side failed is a skip, rather than a hard error. */
  skipsFailure?(input: z.output<Schema>): boolean;
}

export function defineIntegration<Schema extends z.ZodType>(integration: Integration<Schema>): Integration {
  return integration;
}

/** Refuses a field that is given together with its alias. */
export function oneSpelling(aliases: Record<string, string>) {
  return (input: Record<string, unknown>, issues: z.RefinementCtx): void => {
    for (const [alias, field] of Object.entries(aliases)) {
      if (alias in input && field in input)
        issues.addIssue({
          code: 'custom',
          path: [alias],
          message: `it is another name for "${field}": give only one`,
        });
    }
  };
}

/** Ends at the time limit even if the work ignores its signal. */
export async function within<T>(
  ms: number,
  outer: AbortSignal,
  work: (signal: AbortSignal, deadline: Deadline) => Promise<T>,
): Promise<T> {
  const controller = new AbortController();
  let abort!: (reason: unknown) => void;
  const aborted = new Promise<never>((_, reject) => {
    abort = (reason) => {
      reject(reason as Error);
      controller.abort(reason);
    };
  });
  const onAbort = (): void => abort(outer.reason);
  const deadline = new Deadline(ms);
  deadline.start(() =>
    abort(new FanfoldError('TIMEOUT', `no answer in ${formatDuration(ms)}`, { transient: true })),
  );
  outer.addEventListener('abort', onAbort);
  try {
    outer.throwIfAborted();
    return await Promise.race([aborted, work(controller.signal, deadline)]);
  } finally {
    deadline.cancel();
    outer.removeEventListener('abort', onAbort);
  }
}

/** The kinds of dataflow-rs, for the codes with which the other side can fail a call. */
const REMOTE_KINDS = new Map([
  ['TIMEOUT', 'TIMEOUT_ERROR'],
  ['CONNECTION', 'IO_ERROR'],
  ['AUTH', 'IO_ERROR'],
  ['BAD_RESPONSE', 'DESERIALIZATION_ERROR'],
  ['KAFKA', 'FUNCTION_ERROR'],
]);

function remoteError({ code, message }: Failure): HardError | undefined {
  const status = /^HTTP_(\d+)$/.exec(code)?.[1];
  if (status) return hardError('HTTP_ERROR', `${status} - ${message.replace(/^HTTP \d+:? ?/, '')}`);
  return REMOTE_KINDS.has(code) ? hardError(REMOTE_KINDS.get(code)!, message) : undefined;
}

/** How a call ends that has failed for good. */
export function endingOf(failure: Failure, skipsFailure: boolean): Ending {
  const error = remoteError(failure);
  if (error) return skipsFailure ? 'skip' : { error };
  const code = ({ EXPRESSION: 'VALIDATION_ERROR', FAILED: 'FUNCTION_ERROR' } as Record<string, string>)[
    failure.code
  ];
  return { error: hardError(code ?? failure.code, failure.message) };
}

/** An error as it is recorded and passed between processes. */
export interface Failure {
  code: string;
  message: string;
  /** Another attempt might succeed. */
  transient?: boolean;
  /** The least wait before another attempt. */
  retryAfterMs?: number;
}

export interface FanfoldErrorOptions {
  transient?: boolean;
  retryAfterMs?: number;
  cause?: unknown;
}

/** An error that the user can act on. It is shown by its message, without a stack. */
export class FanfoldError extends Error {
  override readonly name: string = 'FanfoldError';
  readonly transient: boolean;
  readonly retryAfterMs?: number;

  constructor(
    readonly code: string,
    message: string,
    { transient = false, retryAfterMs, cause }: FanfoldErrorOptions = {},
  ) {
    super(message, cause === undefined ? undefined : { cause });
    this.transient = transient;
    this.retryAfterMs = retryAfterMs;
  }
}

export function messageOf(error: unknown): string {
  const message = (error as { message?: unknown } | null | undefined)?.message;
  return typeof message === 'string' ? message : String(error);
}

/** Plugins throw errors of their own, so this goes by fields rather than by class. */
export function toFailure(error: unknown): Failure {
  const { code, transient, retryAfterMs } = (error ?? {}) as Partial<Failure>;
  const failure: Failure = {
    code: typeof code === 'string' && code ? code : 'FAILED',
    message: messageOf(error),
  };
  if (transient === true) failure.transient = true;
  if (Number.isFinite(retryAfterMs)) failure.retryAfterMs = retryAfterMs;
  return failure;
}

import type { Json } from './value';

/** The code of a step that must not repeat, and may or may not have taken effect. */
export const UNKNOWN_OUTCOME = 'UNKNOWN_OUTCOME';

/** The code of a write that has succeeded, and would now be sent with another request. */
export const ALREADY_DONE = 'ALREADY_DONE';

/** In a dry run: the work cannot go on without what was held back. Its item is then skipped, and has not failed. */
export const HELD_BACK = 'HELD_BACK';

/** An error as it is recorded and passed between processes. */
export interface Failure {
  code: string;
  message: string;
  /** Another attempt might succeed. */
  transient?: boolean;
  /** The least wait before another attempt. */
  retryAfterMs?: number;
  /** The call is known to have changed nothing, as when its connection was refused. */
  noEffect?: boolean;
  /** Of the HTTP reply that failed. */
  status?: number;
  /** Of the HTTP reply that failed, parsed as a result would be. */
  body?: Json;
}

export interface FanfoldErrorOptions extends Omit<Failure, 'code' | 'message'> {
  cause?: unknown;
}

/** An error that the user can act on. It is shown by its message, without a stack. */
export class FanfoldError extends Error {
  override readonly name: string = 'FanfoldError';
  readonly transient: boolean;
  readonly retryAfterMs?: number;
  readonly noEffect?: boolean;
  readonly status?: number;
  readonly body?: Json;

  constructor(
    readonly code: string,
    message: string,
    { transient = false, retryAfterMs, noEffect, status, body, cause }: FanfoldErrorOptions = {},
  ) {
    super(message, cause === undefined ? undefined : { cause });
    this.transient = transient;
    this.retryAfterMs = retryAfterMs;
    this.noEffect = noEffect;
    this.status = status;
    this.body = body;
  }
}

/** The same error, from a caller that knows better whether anything can have changed. */
export function withNoEffect(error: unknown, noEffect: boolean): unknown {
  if (!(error instanceof FanfoldError) || error.code === 'STORE' || noEffect === (error.noEffect ?? false))
    return error;
  const { code, message, transient, retryAfterMs, status, body, cause } = error;
  return new FanfoldError(code, message, { transient, retryAfterMs, noEffect, status, body, cause });
}

export function messageOf(error: unknown): string {
  const message = (error as { message?: unknown } | null | undefined)?.message;
  return typeof message === 'string' ? message : String(error);
}

const NEVER_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|UND_ERR_CONNECT_TIMEOUT)$/;
const CUT_OFF = /^(ECONNRESET|ECONNABORTED|EPIPE|ETIMEDOUT|UND_ERR_(SOCKET|HEADERS_TIMEOUT|BODY_TIMEOUT))$/;

/** What `fetch` and its kin mean by their errors, which a plugin or a function may let through. */
function fetchFailure(error: unknown): Omit<Failure, 'message'> | undefined {
  if (error instanceof FanfoldError) return undefined;
  const { name, code, cause } = (error ?? {}) as {
    name?: string;
    code?: unknown;
    cause?: { code?: unknown };
  };
  if (name === 'TimeoutError') return { code: 'TIMEOUT', transient: true };
  const socketCode = String(cause?.code ?? code);
  if (NEVER_CONNECTED.test(socketCode)) return { code: 'CONNECTION', transient: true, noEffect: true };
  return CUT_OFF.test(socketCode) ? { code: 'CONNECTION', transient: true } : undefined;
}

/** Plugins throw errors of their own, so this goes by fields rather than by class. */
export function toFailure(error: unknown): Failure {
  const { code, transient, retryAfterMs, noEffect, status, body } = (fetchFailure(error) ??
    error ??
    {}) as Partial<Failure>;
  const failure: Failure = {
    code: typeof code === 'string' && code ? code : 'FAILED',
    message: messageOf(error),
  };
  if (transient === true) failure.transient = true;
  if (Number.isFinite(retryAfterMs)) failure.retryAfterMs = retryAfterMs;
  if (noEffect === true) failure.noEffect = true;
  // Other libraries' errors have fields of these names too. A body need not be JSON there, nor a status HTTP's.
  if (error instanceof FanfoldError && status !== undefined)
    Object.assign(failure, { status, body: body ?? null });
  else if (status === 502 || status === 504) failure.status = status;
  return failure;
}

import { z } from 'zod';
import { FanfoldError } from '../platform/values/errors';
import type { Awaitable, JsonObject } from '../platform/values/value';
import type { Conflict } from './fields';

/** Someone who may have to wait for a turn. */
export interface Waiter {
  /** The time until the promise settles is not part of the node's timeout. */
  untimed<T>(promise: Promise<T>): Promise<T>;
  /** Like listening to `signal`, but cheap enough for every call. Gives a function that stops the listening. */
  onAbort(listener: (reason: unknown) => void): () => void;
  /** Says that its wait is over and a request is about to leave, and whether that one got no answer before. */
  noteSending?(isRepeat?: boolean): void;
}

/** An OAuth access token. */
export interface Credential {
  /** The value of the `Authorization` header. */
  readonly authorization: string;
  /** The server has answered with something other than 401. */
  accept(): void;
  /** The server has answered 401. Says whether there will be another token to try. */
  refuse(options: { mayRenew: boolean }): boolean;
}

/** One of a document's `connections`, as all nodes and runs on a worker share it. */
export interface Connection {
  readonly url: string;
  /** For its own origin only, by name in lower case. A bearer token or a password is among them. */
  readonly headers: JsonObject;
  /** Only with OAuth: the token to send now. */
  authorize?(runId: string): Awaitable<Credential>;
  /** Waits until its limits allow one more request. Gives the function to call when that has ended. */
  admit(waiter: Waiter): Awaitable<() => void>;
  /** Holds back all its requests, as a 429 asks. */
  holdFor(ms: number): void;
}

/** For a config field whose mode is `connection`. */
export const connectionName = z.string().min(1).optional().describe("One of the document's `connections`.");

/** A server, as a config names it. */
export interface Target {
  url?: string;
  connection?: string;
}

export interface ConnectionUser extends Waiter {
  /** One of the document's `connections`. The config field that names it must have the mode `connection`. */
  connection(name: string): Promise<Connection>;
}

/** Does one request's worth of work at a URL, or at a connection's URL and within its limits. */
export async function withTarget<T>(
  user: ConnectionUser,
  { url, connection: name }: Target,
  work: (url: string) => Promise<T>,
): Promise<T> {
  if (name === undefined) {
    if (url === undefined)
      throw new FanfoldError('EXPRESSION', 'url or connection is required', { noEffect: true });
    user.noteSending?.();
    return work(url);
  }
  const connection = await user.connection(name);
  const release = await connection.admit(user);
  try {
    user.noteSending?.();
    return await work(connection.url);
  } finally {
    release();
  }
}

/** A `conflict` for a node that takes either a `url` or a `connection`. */
export function bothTargets({ url, connection }: JsonObject): Conflict | undefined {
  if (url === undefined || connection === undefined) return undefined;
  return { field: 'connection', message: 'config.connection cannot be used together with config.url.' };
}

/** A `conflict` for a node that needs a `url` or a `connection`. */
export function noTarget({ url, connection }: JsonObject): Conflict | undefined {
  if (url !== undefined || connection !== undefined) return undefined;
  return { field: 'url', message: 'config.url is required, unless there is a connection.' };
}

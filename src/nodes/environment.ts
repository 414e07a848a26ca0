import { createHash } from 'node:crypto';
import { join } from 'node:path';
import type { Keepers } from '../keepers/kinds';
import { FanfoldError } from '../platform/values/errors';
import type { List, Value } from '../platform/values/value';

export interface EnvironmentOptions {
  /** File paths resolve against this folder, and may not leave it. */
  root: string;
  /** The hosts that nodes may call, each a name or `*.domain`, with or without a port. By default, all. */
  allowedHosts?: string[];
  /** The S3 buckets that files may be read from and written to. By default, none. */
  allowedBuckets?: string[];
  /** The folder for the files that trials write. */
  trials?: string;
  accumulators?: Accumulators;
  keepers?: Keepers;
}

/** One value for the state that a `buffer` or an `aggregator` keeps between runs. */
export interface Addition {
  pipeline: string;
  node: string;
  type: 'buffer' | 'aggregator';
  /** An addition that is repeated under one key counts once, and gets the same answer. */
  key: string;
  value: Value;
  /** How many values make a flush. */
  size: number;
  maxWaitMs?: number;
  /** Answer only once the value has been flushed. */
  waits: boolean;
}

export interface Accumulators {
  /** Gives the values of the flush that this addition receives, or null. */
  add(addition: Addition, signal: AbortSignal): Promise<List | null>;
}

function cannotKeep(): never {
  throw new FanfoldError('FAILED', 'only a worker can keep values between runs');
}

/** Something that a worker opens once and all items share, such as a connection pool. */
export interface Resource<T> {
  open(): T | Promise<T>;
  close(resource: T): unknown;
}

/** What one worker lends to the nodes that it runs. */
export class Environment {
  readonly root: string;
  readonly allowedBuckets: string[];
  readonly accumulators: Accumulators;
  readonly keepers: Keepers;
  readonly allowedHosts?: string[];
  private readonly trials?: string;
  private readonly resources = new Map<string, { opened: Promise<unknown>; close(): Promise<unknown> }>();

  constructor({
    root,
    allowedHosts,
    allowedBuckets = [],
    trials,
    accumulators,
    keepers,
  }: EnvironmentOptions) {
    this.root = root;
    this.trials = trials;
    this.allowedBuckets = allowedBuckets;
    this.accumulators = accumulators ?? { add: cannotKeep };
    this.keepers = keepers ?? { get: cannotKeep };
    this.allowedHosts = allowedHosts?.map((host) => host.toLowerCase());
  }

  /** Where a trial's files go, in the place of the real ones. */
  trialFolder(runId: string): string {
    const name = runId.replace(/[^\w-]/g, '_').slice(0, 100);
    const mark = name === runId ? '' : `-${createHash('sha256').update(runId).digest('hex').slice(0, 8)}`;
    return join(this.trials ?? join(this.root, '.fanfold', 'trials'), name + mark);
  }

  /** The resource under `key`, opened on first use. One that failed to open is tried again by the next caller. */
  shared<T>(key: string, resource: Resource<T>): Promise<T> {
    const known = this.resources.get(key);
    if (known) return known.opened as Promise<T>;
    const opened = (async () => resource.open())();
    this.resources.set(key, { opened, close: async () => resource.close(await opened) });
    opened.catch(() => this.resources.delete(key));
    return opened;
  }

  /** Throws unless nodes may call this host. */
  checkHost(hostname: string, port: string | number): void {
    if (!this.allowedHosts) return;
    const host = hostname.toLowerCase();
    const matches = (pattern: string): boolean =>
      [host, `${host}:${port}`].some((name) =>
        pattern.startsWith('*.') ? name.endsWith(pattern.slice(1)) : name === pattern,
      );
    if (!this.allowedHosts.some(matches)) {
      throw new FanfoldError('HOST_NOT_ALLOWED', `${host}:${port} is not among this worker's allowed hosts`, {
        noEffect: true,
      });
    }
  }

  async close(): Promise<void> {
    const open = [...this.resources.values()];
    this.resources.clear();
    await Promise.allSettled(open.map((resource) => resource.close()));
  }
}

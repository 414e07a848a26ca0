import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from './cluster';
import type { PayloadCodec } from '@temporalio/common';
import { loadCodecs } from './codecs';
import { joinServer, type EmbeddedServer, type JoinOptions } from './embedded';
import { homeOf, openHome, type Owner } from './home';
import { NO_PROXY } from '../system/loopback';
import { FanfoldError, messageOf } from '../values/errors';

const EMBEDDED_PATIENCE_MS = 120_000;

/** Where Fanfold runs. Each option takes the place of an environment variable. */
export interface TargetOptions {
  /** A cluster's `host:port`. Default: `TEMPORAL_ADDRESS`. With neither, the embedded server is used. */
  address?: string;
  /** Default: `TEMPORAL_NAMESPACE`, or `default`. */
  namespace?: string;
  /** Default: `FANFOLD_TASK_QUEUE`, or `fanfold`. */
  taskQueue?: string;
  /** Default: `FANFOLD_HOME`, or `.fanfold`. */
  home?: string;
  /** A directory or `s3://bucket/prefix`. Default: `FANFOLD_STORE`, or `store` in the home. */
  store?: string;
  /** Encode all that is kept: a list, or a module that exports one as `codecs`. Default: `FANFOLD_CODEC`. */
  codecs?: string | PayloadCodec[];
  /** Takes the lines that a user should see, such as that Temporal is being installed. Default: standard error. */
  notify?(line: string): void;
}

export interface Target extends Cluster {
  taskQueue: string;
  home: string;
  store: string;
  codecs: PayloadCodec[];
  notify(line: string): void;
  /** Only without a cluster. Whoever opened the target must leave it. */
  server?: EmbeddedServer;
  /** Only without a cluster, which has its own ways to say who may start a run. */
  owner?: Owner;
}

export async function openTarget(
  options: TargetOptions,
  whileStarting?: JoinOptions['whileStarting'],
): Promise<Target> {
  const { env } = process;
  const home = homeOf(options.home);
  const { notify = (line) => process.stderr.write(`${line}\n`) } = options;
  const common = {
    home,
    notify,
    taskQueue: options.taskQueue ?? (env.FANFOLD_TASK_QUEUE || 'fanfold'),
    store: options.store ?? (env.FANFOLD_STORE || path.join(home, 'store')),
    codecs: await loadCodecs(options.codecs ?? (env.FANFOLD_CODEC || undefined)),
  };
  if (options.address || clusterVariable()) {
    const { findCluster } = await import('./cluster.js');
    const cluster = await findCluster(options);
    // A command that only reads needs no home, and the store says so itself if it cannot be written.
    if (common.store === path.join(home, 'store')) await openHome(home).catch(() => {});
    return { ...common, ...cluster };
  }
  const owner = await openHome(home);
  const server = await joinServer({ home, notify, whileStarting });
  return {
    ...common,
    server,
    owner,
    connection: { address: server.address, channelArgs: NO_PROXY },
    namespace: 'default',
  };
}

/** The variable, if any, that points commands at a cluster. */
export function clusterVariable(): string | undefined {
  return ['TEMPORAL_ADDRESS', 'TEMPORAL_PROFILE'].find((name) => process.env[name]);
}

/** Makes a connection. The embedded server is known to be there, so it is waited for: a busy machine slows it. */
export async function reach<T>(target: Target, connect: () => Promise<T>): Promise<T> {
  for (const giveUpAt = Date.now() + EMBEDDED_PATIENCE_MS; ; await sleep(100)) {
    try {
      return await connect();
    } catch (error) {
      if (!target.server || Date.now() > giveUpAt) throw unreachable(target, error);
    }
  }
}

export function unreachable({ connection, server }: Target, cause: unknown): FanfoldError {
  const advice = server
    ? 'Its log is in the Fanfold home.'
    : 'Check TEMPORAL_ADDRESS and the TLS settings, or unset it to use the embedded server.';
  const reason = messageOf(cause).split('\n')[0];
  return new FanfoldError(
    'CONNECTION',
    `Cannot reach Temporal at ${connection.address} (${reason}). ${advice}`,
    { cause },
  );
}

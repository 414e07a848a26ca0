import type { ConnectorsConfig } from '../../../formats/dataflow';
import type { Log } from '../logging';
import type { TargetOptions } from '../target';
import type { Plugin } from '../../../nodes/plugins';

/** What a worker lends to the pipelines that it runs. */
export interface ExecutionOptions {
  /** File paths resolve against this folder, and may not leave it. Default: the working folder. */
  root?: string;
  /** Modules, or their paths. */
  plugins?: (string | Plugin)[];
  /** The servers that dataflow workflows may call, or the path of a file that lists them. */
  connectors?: string | ConnectorsConfig;
  /** Secrets by name, besides the `FANFOLD_SECRET_*` variables. */
  secrets?: Record<string, string>;
  /** The hosts that nodes may call. Default: `FANFOLD_ALLOWED_HOSTS`, with commas between; or else all. */
  allowedHosts?: string[];
  /** The S3 buckets that `s3://` paths may name. Default: `FANFOLD_ALLOWED_BUCKETS`, with commas between; or else none. */
  allowedBuckets?: string[];
  /** Default: JSON Lines on standard error for `createWorker`, and plain lines for an embedded client. */
  log?: Log;
  /** How long items in flight may take to finish at shutdown. The rest start again elsewhere. Default: 20 s. */
  shutdownGraceMs?: number;
  /** A chunk starts items for about this long. Default: `FANFOLD_CHUNK_MS`, or 30 s. */
  chunkMs?: number;
  /** The silence after which a worker is taken to be lost. Default: `FANFOLD_LOST_AFTER_MS`, or 8 s. */
  lostAfterMs?: number;
}

export interface WorkerOptions extends TargetOptions, ExecutionOptions {
  /** A port on loopback, or `host:port`, at which to answer `GET /health`. */
  health?: string | number;
  /** A port on loopback, or `host:port`, at which to serve Prometheus metrics. */
  metrics?: string | number;
  /** On the embedded server, also gives secrets, files and plugins to runs that were started without the home's token. */
  trustLocal?: boolean;
  /** The least level of Temporal's own lines that is logged. Default: `INFO`. */
  temporalLogLevel?: 'INFO' | 'WARN' | 'ERROR';
}

export interface Worker {
  /** Takes work until `shutdown` is called, and resolves once all that the worker held is released. */
  run(): Promise<void>;
  /** Takes no more work, and lets the items in flight finish. */
  shutdown(): void;
}

import type { Plugin } from '../../nodes/plugins';
import type { Json } from '../../platform/values/value';
import type { RunReport } from '../runs/types';

/* eslint-disable @typescript-eslint/no-explicit-any -- Only the test knows what its pipeline sends. */

/** For `http`, `{method, url, headers, body}`. For other nodes, the evaluated config. Secrets are `***`. */
export type RecordedRequest = Record<string, any>;

export interface MockContext {
  /** Of the innermost loop. Null outside loops. */
  item: any;
  index: number | null;
  /** From 1: how often this node has run for this item, or has sent this very request, if that is more. */
  attempt: number;
}

/** What the mock of an `http` node gives. */
export interface MockReply {
  /** Default: 200. */
  status?: number;
  headers?: Record<string, string | number | string[]>;
  /** Text and bytes go as they are, and all else as JSON. */
  body?: unknown;
}

/** Gives a `MockReply` for `http`, and for other nodes the result. A thrown error's `code` and `transient` are honoured. */
export type Mock = (request: RecordedRequest, context: MockContext) => unknown;

export interface SimulateOptions {
  input?: unknown;
  /** One of the document's `environments`. */
  env?: string;
  /** By node name. */
  mocks?: Record<string, Mock>;
  plugins?: (string | Plugin)[];
  /** Only for a secret whose value matters. The others get a made-up one. */
  secrets?: Record<string, string>;
  /** `$state`, over the document's first values. */
  state?: Record<string, Json>;
}

export interface Simulation {
  /** As a real run's, with every value whole. */
  report: RunReport;
  /** By node, in the order that they were made. A batch's commit has one for each row. */
  requests: Record<string, RecordedRequest[]>;
}

// What watching a run gives.

import type { Json } from '../../platform/values/value';
import type { ItemCounts, NodeStatus, RunStatus, Waiting } from './types';

export interface WatchOptions {
  /** Adds a `loop` frame whenever an outermost loop's counts change. */
  loops?: boolean;
  /** Gives the frames that there are now, and waits for no more. */
  once?: boolean;
  signal?: AbortSignal;
}

export interface Iteration {
  index: number;
  /** In nested loops: the indexes from the outermost loop in. */
  path?: number[];
  status: NodeStatus;
  output: Json;
  error?: string;
}

export interface IterationFrame extends Iteration {
  type: 'iteration';
  node: string;
}

export interface ProgressFrame {
  type: 'progress';
  node: string;
  started: number;
  completed: number;
  failed: number;
  /** Null in an inner loop, whose items are not known ahead. */
  total: number | null;
  latest: Iteration;
}

export interface LoopFrame extends ItemCounts {
  type: 'loop';
  node: string;
  paused: boolean;
  waiting?: Waiting;
  ended: boolean;
}

export interface EndFrame {
  type: 'end';
  status: RunStatus;
}

export type Frame = IterationFrame | ProgressFrame | LoopFrame | EndFrame;

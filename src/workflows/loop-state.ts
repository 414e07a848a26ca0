import type { CancellationScope } from '@temporalio/workflow';
import type { FoldState } from '../engine/fold';
import type { LoopNode } from '../engine/plan';
import type { Caution, OpenedLoop } from '../protocol/loop';
import type { Control } from './control';

// A segment takes a loop from one checkpoint to the next. It is a chunk, or as many items as one
// workflow's history has room for. Both run in a scope that cannot be cancelled.

export interface LoopState {
  readonly job: string;
  readonly loop: LoopNode;
  readonly control: Control;
  /** Cancelled by a timeout or a Stop. */
  readonly items: CancellationScope;
  opened: OpenedLoop;
  caution?: Caution;
  /** The fold as it is now, while it is ahead of the checkpoint. */
  fold?: FoldState;
}

import type { CancellationScope } from '@temporalio/workflow';
import type { LoopNode } from '../engine/plan';
import type { OpenedLoop } from '../protocol/loop';
import type { Control } from './control';

export interface LoopState {
  readonly job: string;
  readonly loop: LoopNode;
  readonly control: Control;
  /** Cancelled by a timeout or a Stop. */
  readonly items: CancellationScope;
  readonly opened: OpenedLoop;
  /** Some items have finished that are not in the checkpoint, and never will be. */
  hasLostItems?: boolean;
}

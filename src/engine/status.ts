export type NodeStatus = 'completed' | 'completed_with_errors' | 'failed' | 'skipped';

/** How one run of a node ends. */
export type RunEnding = NodeStatus | 'interrupted';

/** How a loop has left work undone. */
export interface Shortfall {
  loop: string;
  cause: 'failed' | 'partial' | 'allFailed' | 'trial' | 'trialFiles';
}

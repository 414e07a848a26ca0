export type NodeStatus = 'completed' | 'completed_with_errors' | 'failed' | 'skipped';

/** How one run of a node ends. */
export type RunEnding = NodeStatus | 'interrupted';

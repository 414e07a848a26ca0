import { CancellationScope } from '@temporalio/workflow';
import { changesState } from '../engine/plan';
import type { Report } from '../engine/report';
import type { NodeRun, Steps } from '../engine/run';
import type { Compiled } from '../protocol/pipeline';
import { remote } from './proxies';
import { causeOf } from './failures';

/** Commits a run's state if it may, and gives the report that says so. */
export async function withStateCommit(
  { job, outline }: Compiled,
  report: Report,
  runs: NodeRun[],
  steps: Steps | undefined,
): Promise<Report> {
  if (!outline.hasState) return report;
  const hasFinished = report.status === 'completed' || report.status === 'completed_with_errors';
  if ((!hasFinished && !outline.isOneJob) || !outline.graph.some(changesState))
    return { ...report, stateCommitted: false };
  try {
    // No local activity: after a crash, that could have committed for a run that a Stop then finds unfinished.
    const { committed, warnings } = await CancellationScope.nonCancellable(() =>
      remote('Commit the state', { retry: { initialInterval: 100, maximumInterval: 1000 } }).commitState({
        job,
        runs,
        steps,
        isCutShort: !hasFinished || undefined,
      }),
    );
    const all = [...(report.warnings ?? []), ...warnings];
    return { ...report, stateCommitted: committed, ...(all.length > 0 && { warnings: all }) };
  } catch (error) {
    const { code, message } = causeOf(error);
    if (!hasFinished) return { ...report, stateCommitted: false };
    return {
      ...report,
      stateCommitted: false,
      status: 'failed',
      code,
      error: `The state could not be committed: ${message}`,
    };
  }
}

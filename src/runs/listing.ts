import type { WorkflowExecutionInfo } from '@temporalio/client';
import { itemsIn } from '../engine/report';
import { RUN_TYPES, type RunMemo } from '../protocol/pipeline';
import { FanfoldError } from '../values/errors';
import { didYouMean } from '../values/suggest';
import type { Deployment } from './deployment';
import type { RunFilter, RunReport, RunStatus, RunSummary } from './types';

const DEFAULT_LIMIT = 100;
const READ_AT_ONCE = 10;
const QUERY = `WorkflowType IN ('${RUN_TYPES.join("', '")}') AND ExecutionStatus != 'ContinuedAsNew'`;

/** The report of a run of either kind, as far as a summary needs it. */
type LiveReport = Pick<RunSummary, 'status' | 'durationMs' | 'paused' | 'pausedBy' | 'noWorker'> &
  Partial<Pick<RunReport, 'nodes'>>;

/** Runs, the open ones first and then the newest. The live part of an open one comes from its report. */
export async function listRuns(
  deployment: Deployment,
  filter: RunFilter,
  readReport: (id: string) => Promise<LiveReport>,
): Promise<RunSummary[]> {
  async function withLivePart({ run, taskQueue }: Listed): Promise<RunSummary> {
    if (run.status !== 'running') return run;
    try {
      const { status, durationMs, paused, pausedBy, noWorker, nodes = {} } = await readReport(run.id);
      return { ...run, status, durationMs, items: itemsIn({ nodes }), paused, pausedBy, noWorker };
    } catch (error) {
      // One run that cannot be read, as with a lost page, must not hide the others. `show` says why.
      if (!(error instanceof FanfoldError)) throw error;
      return (await deployment.hasWorker(taskQueue)) ? run : { ...run, noWorker: true };
    }
  }

  const listed = await findRuns(deployment, filter);
  const runs: RunSummary[] = [];
  for (let at = 0; at < listed.length; at += READ_AT_ONCE)
    runs.push(...(await Promise.all(listed.slice(at, at + READ_AT_ONCE).map(withLivePart))));
  // Temporal's list lags, so a run that it has as open may have ended.
  return runs.filter(({ status }) => (filter.status ?? status) === status);
}

interface Listed {
  run: RunSummary;
  taskQueue: string;
}

/** It filters by the memo, which needs no set-up in a cluster. */
async function findRuns(
  deployment: Deployment,
  { pipeline, status, limit = DEFAULT_LIMIT }: RunFilter,
): Promise<Listed[]> {
  const listed: Listed[] = [];
  for await (const info of deployment.temporal.workflow.list({ query: QUERY })) {
    if (listed.length >= limit) break;
    const run = summaryOf(deployment, info);
    if ((pipeline ?? run.pipeline) === run.pipeline && (status ?? run.status) === run.status)
      listed.push({ run, taskQueue: info.taskQueue });
  }
  return listed;
}

function summaryOf(deployment: Deployment, info: WorkflowExecutionInfo): RunSummary {
  const { workflowId: id, runId, startTime, closeTime } = info;
  const memo = (info.memo ?? {}) as RunMemo;
  const ending: RunStatus = memo.status && memo.status !== 'running' ? memo.status : 'failed';
  return {
    id,
    kind: info.type === 'runDataflow' ? 'dataflow' : 'pipeline',
    pipeline: memo.pipeline ?? '',
    status: closeTime ? ending : 'running',
    startedAt: startTime.toISOString(),
    durationMs: closeTime && closeTime.getTime() - startTime.getTime(),
    items: memo.items,
    temporalUrl: deployment.temporalUrl(id, runId),
  };
}

export async function unknownRun(deployment: Deployment, id: string): Promise<FanfoldError> {
  const ids = (await findRuns(deployment, { limit: 1000 })).map(({ run }) => run.id);
  const where = deployment.target.server
    ? deployment.target.home
    : `the namespace "${deployment.target.namespace}"`;
  const begunSo = ids.find((other) => other.startsWith(id));
  return new FanfoldError(
    'NOT_FOUND',
    `There is no run "${id}" in ${where}.${begunSo ? ` Did you mean "${begunSo}"?` : didYouMean(id, ids)}`,
  );
}

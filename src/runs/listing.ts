import type { WorkflowExecutionInfo } from '@temporalio/client';
import { RUN_TYPES, type RunMemo } from '../protocol/pipeline';
import { FanfoldError } from '../values/errors';
import { didYouMean } from '../values/suggest';
import type { Deployment } from './deployment';
import type { RunFilter, RunStatus, RunSummary } from './types';

const DEFAULT_LIMIT = 100;
const QUERY = `WorkflowType IN ('${RUN_TYPES.join("', '")}') AND ExecutionStatus != 'ContinuedAsNew'`;

/** Runs, the open ones first and then the newest. It filters by the memo, which needs no set-up in a cluster. */
export async function listRuns(
  deployment: Deployment,
  { pipeline, status, limit = DEFAULT_LIMIT }: RunFilter,
): Promise<RunSummary[]> {
  const runs: RunSummary[] = [];
  for await (const info of deployment.temporal.workflow.list({ query: QUERY })) {
    if (runs.length >= limit) break;
    const run = summaryOf(deployment, info);
    if ((pipeline ?? run.pipeline) === run.pipeline && (status ?? run.status) === run.status) runs.push(run);
  }
  return runs;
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
  const ids = (await listRuns(deployment, { limit: 1000 })).map((run) => run.id);
  const where = deployment.target.server
    ? deployment.target.home
    : `the namespace "${deployment.target.namespace}"`;
  const begunSo = ids.find((other) => other.startsWith(id));
  return new FanfoldError(
    'NOT_FOUND',
    `There is no run "${id}" in ${where}.${begunSo ? ` Did you mean "${begunSo}"?` : didYouMean(id, ids)}`,
  );
}

import { defaultPayloadConverter, mapFromPayloads } from '@temporalio/common';
import { optionalTsToDate, tsToDate } from '@temporalio/common/lib/time';
import type { temporal as proto } from '@temporalio/proto';
import { decodeInPlace } from '../../platform/codecs/messages';
import { itemsIn } from '../../engine/report';
import { RUN_TYPES, SEARCH_ATTRIBUTES, type RunMemo } from '../../protocol/pipeline';
import { FanfoldError, messageOf } from '../../platform/values/errors';
import { didYouMean } from '../../platform/values/suggest';
import type { Deployment } from './deployment';
import type { RunFilter, RunReport, RunStatus, RunSummary } from './types';

type Info = proto.api.workflow.v1.IWorkflowExecutionInfo;

const DEFAULT_LIMIT = 100;
const READ_AT_ONCE = 10;
const RUNS = `WorkflowType IN ('${RUN_TYPES.join("', '")}') AND ExecutionStatus != 'ContinuedAsNew'`;

/** The report of a run of either kind, as far as a summary needs it. */
type LiveReport = Pick<
  RunSummary,
  'status' | 'durationMs' | 'paused' | 'stopping' | 'waitingFor' | 'pausedBy' | 'noWorker'
> &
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
      const {
        status,
        durationMs,
        paused,
        stopping,
        waitingFor,
        pausedBy,
        noWorker,
        nodes = {},
      } = await readReport(run.id);
      return {
        ...run,
        status,
        durationMs,
        items: itemsIn({ nodes }),
        paused,
        stopping,
        waitingFor,
        pausedBy,
        noWorker,
      };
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
  { pipeline, status, search = '', offset = 0, limit = DEFAULT_LIMIT }: RunFilter,
): Promise<Listed[]> {
  const listed: Listed[] = [];
  let lack: string | undefined;
  for await (const info of executions(deployment, RUNS)) {
    if (listed.length >= offset + limit) break;
    const labels = await readMemo(deployment, info).catch((error: unknown) => {
      const attributes = searchAttributesOf(info);
      if (!attributes.status) throw error;
      lack ??= messageOf(error);
      return attributes;
    });
    const run = summaryOf(deployment, info, labels);
    if (![run.id, run.pipeline].some((text) => text.toLowerCase().includes(search.toLowerCase()))) continue;
    if ((pipeline ?? run.pipeline) === run.pipeline && (status ?? run.status) === run.status)
      listed.push({ run, taskQueue: info.taskQueue! });
  }
  if (lack) deployment.target.notify(`${lack} Until then, only names and statuses are listed.`);
  return listed.slice(offset);
}

/** The SDK's own listing fails as a whole at a memo that it cannot decode. */
export async function* executions({ temporal }: Deployment, query: string): AsyncIterable<Info> {
  const { namespace } = temporal.options;
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await temporal.workflowService.listWorkflowExecutions({ namespace, query, nextPageToken });
    yield* page.executions;
    nextPageToken = page.nextPageToken;
  } while (nextPageToken?.length);
}

async function readMemo({ temporal }: Deployment, { memo, execution }: Info): Promise<RunMemo> {
  const workflowId = execution!.workflowId!;
  const context = { type: 'workflow', namespace: temporal.options.namespace, workflowId } as const;
  const fields = memo?.fields ?? {};
  await decodeInPlace(temporal, fields, { what: `The run "${workflowId}"`, context });
  return mapFromPayloads(defaultPayloadConverter, fields) as RunMemo;
}

/** They never pass through a codec. */
function searchAttributesOf({ searchAttributes }: Info): RunMemo {
  const read = <T>(name: string): T | undefined => {
    const payload = searchAttributes?.indexedFields?.[name];
    return payload && ([defaultPayloadConverter.fromPayload(payload)].flat()[0] as T);
  };
  return { pipeline: read(SEARCH_ATTRIBUTES.pipeline), status: read(SEARCH_ATTRIBUTES.status) };
}

function summaryOf(deployment: Deployment, info: Info, memo: RunMemo): RunSummary {
  const { workflowId: id, runId } = info.execution!;
  const [startTime, closeTime] = [tsToDate(info.startTime!), optionalTsToDate(info.closeTime)];
  const ending: RunStatus = memo.status && memo.status !== 'running' ? memo.status : 'failed';
  return {
    id: id!,
    kind: info.type?.name === 'runDataflow' ? 'dataflow' : 'pipeline',
    pipeline: memo.pipeline ?? '',
    status: closeTime ? ending : 'running',
    startedAt: startTime.toISOString(),
    durationMs: closeTime && closeTime.getTime() - startTime.getTime(),
    items: memo.items,
    trial: memo.trial,
    environment: memo.environment,
    dryRun: memo.dryRun,
    temporalUrl: deployment.temporalUrl(id!, runId!),
  };
}

export async function unknownRun(deployment: Deployment, id: string): Promise<FanfoldError> {
  const ids: string[] = [];
  for await (const { execution } of executions(deployment, RUNS))
    if (ids.push(execution!.workflowId!) >= 1000) break;
  const where = deployment.target.server
    ? deployment.target.home
    : `the namespace "${deployment.target.namespace}"`;
  const begunSo = ids.find((other) => other.startsWith(id));
  return new FanfoldError(
    'NOT_FOUND',
    `There is no run "${id}" in ${where}.${begunSo ? ` Did you mean "${begunSo}"?` : didYouMean(id, ids)}`,
  );
}

/** So many of the newest runs are searched for those of one job. */
const RECENT_RUNS = 2000;

/** The ids and memos of the runs of pipelines that began after a time, the newest first. */
export async function* recentRuns(
  deployment: Deployment,
  since = new Date(0),
): AsyncIterable<[id: string, RunMemo]> {
  const infos: Info[] = [];
  for await (const info of executions(
    deployment,
    `WorkflowType = 'runPipeline' AND StartTime >= '${since.toISOString()}'`,
  ))
    if (infos.push(info) >= RECENT_RUNS) break;
  for (const info of infos.sort(
    (a, b) => tsToDate(b.startTime!).getTime() - tsToDate(a.startTime!).getTime(),
  )) {
    // One that is under another codec is another deployment's.
    yield [info.execution!.workflowId!, await readMemo(deployment, info).catch(() => ({}))];
  }
}

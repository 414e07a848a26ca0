import { OWN_ITEMS, SKIPPED_ITEMS } from '../../engine/loop/live';
import { allNodes, keepsResults, topLevelOf, type LoopNode } from '../../engine/plan';
import { nodeReports, type Report } from '../../engine/report';
import type { ItemCounts, NodeRun } from '../../engine/run';
import { isList, materialize, pagesOf } from '../../platform/values/collection';
import { FanfoldError } from '../../platform/values/errors';
import { asShown } from '../../platform/values/json';
import type { Json, Value, ValueObject } from '../../platform/values/value';
import type { LoopView } from './history/loop-history';
import type { RunRecord } from './history/record';
import { requestsIn, shownRequest } from './requests';
import { shownOutput } from './shown';
import type { RunReport, WaitingFor } from './types';

export async function reportOf(record: RunRecord): Promise<RunReport> {
  const { store, history, id } = record;
  const { compiled, startedAt, endedAt, paused } = history;
  const packed = await packedReport(record);
  const loops = [...allNodes(compiled?.outline.graph ?? [])].filter((node) => node.kind === 'loop');
  const ends = new Set(loops.map(({ end }) => end));

  const nodes: RunReport['nodes'] = {};
  for (const [node, { output, request: _, ...rest }] of Object.entries(packed.nodes)) {
    nodes[node] = compiled?.reused[node] ? { ...rest, reused: true } : rest;
    if (output !== undefined)
      nodes[node].output = await shownOutput(store, output, { run: id, node }, ends.has(node));
  }
  for (const node of compiled && packed.code !== 'STORE' ? topLevelOf(compiled.outline) : []) {
    const { status = 'skipped', request, body } = history.ended.get(node.name) ?? {};
    for (const [name, sent] of requestsIn(node, await store.unpack<NodeRun>({ status, request, body })))
      nodes[name].request = await shownRequest(store, sent, { run: id, node: name });
  }
  // The report matters most when the store is what failed.
  const { repair, limit, dryRun } = (packed.code === 'STORE' ? undefined : await record.manifest()) ?? {};
  const waitingFor = await awaitedApproval(record);
  return {
    ...packed,
    ...(waitingFor && { waitingFor }),
    output: (compiled && nodes[compiled.outline.output]?.output) ?? null,
    nodes,
    startedAt: startedAt.toISOString(),
    ...(endedAt
      ? { durationMs: endedAt.getTime() - startedAt.getTime() }
      : paused && { paused, ...(history.isOutOfBudget && { pausedBy: 'budget' as const }) }),
    ...(!endedAt && history.stopping && { stopping: true }),
    ...(compiled?.labels?.environment && { environment: compiled.labels.environment }),
    ...(!endedAt && history.waitsFor && !isUnderWay(packed) && { waitingForRun: history.waitsFor }),
    ...(limit !== undefined && { trial: true }),
    ...(dryRun && { dryRun }),
    ...(compiled?.trialFolder && { trialFolder: compiled.trialFolder }),
    ...(history.missingSecrets && { missingSecrets: history.missingSecrets }),
    ...(repair && { retryOf: repair.of }),
  };
}

function isUnderWay({ nodes }: Report): boolean {
  return Object.values(nodes).some(({ status, items }) => status === 'running' && items);
}

/** Of several, the one that has waited longest. */
export async function awaitedApproval({ id, history, store }: RunRecord): Promise<WaitingFor | undefined> {
  const [question] = history.endedAt ? [] : history.approvals.waiting;
  if (!question) return undefined;
  const { node, show } = question;
  return { node, show: await shownOutput(store, show, { run: id, node }, false) };
}

/** The report that the run recorded, or else one put together from what its nodes have done so far. */
async function packedReport(record: RunRecord): Promise<Report & Pick<RunReport, 'waiting'>> {
  const { compiled, recorded, failure, begun, ended } = record.history;
  let { waiting } = record.history;
  if (recorded) return recorded.report;
  const { names = [], name: pipeline = '' } = compiled?.outline ?? {};
  const nodes: Report['nodes'] = Object.fromEntries(
    names.map((name) => [name, { status: failure ? 'skipped' : 'pending' }]),
  );
  const open = failure ? 'failed' : 'running';
  for (const node of compiled ? topLevelOf(compiled.outline) : []) {
    const run = ended.get(node.name);
    if (run) Object.assign(nodes, nodeReports(node, run));
    else if (begun.has(node.name)) {
      nodes[node.name] = { status: open };
      if (node.kind !== 'loop') continue;
      const view = await record.viewOf(node);
      Object.assign(nodes, openLoopReports(node, view, open));
      waiting ??= view?.waiting;
    }
  }
  const ending = failure && { error: failure.message, code: failure.code };
  return {
    id: record.id,
    pipeline,
    status: open,
    output: null,
    ...(ending ?? (waiting && { waiting })),
    nodes,
  };
}

export function itemCountsOf({ total, live }: LoopView): ItemCounts {
  const [succeeded, failed] = live.counts[OWN_ITEMS] ?? [0, 0];
  const [skipped] = live.counts[SKIPPED_ITEMS] ?? [];
  return { total, succeeded, failed, ...(skipped && { skipped }) };
}

function openLoopReports(
  loop: LoopNode,
  view: LoopView | undefined,
  status: 'running' | 'failed',
): Report['nodes'] {
  if (!view) return {};
  const nodes: Report['nodes'] = {
    [loop.name]: { status, dispatch: view.dispatch, items: itemCountsOf(view), spent: view.spent },
  };
  for (const { name } of allNodes(loop.body)) {
    const [completed, failedCount] = view.live.counts[name] ?? [0, 0];
    nodes[name] = { status, count: completed + failedCount, failedCount };
  }
  return nodes;
}

/** A node's whole output: the rows of a collection, the entries of a LoopResult, or else the one value. */
export async function* resultsOf(record: RunRecord, name: string): AsyncIterable<Json> {
  const path = record.pathTo(name);
  const node = path.at(-1)!;
  const report = await packedReport(record);
  const { output, status, error } = report.nodes[node.kind === 'loop' ? node.end : name];
  if (output === undefined && path.length > 1) {
    throw new FanfoldError(
      'NOT_FOUND',
      `"${name}" is inside "${path[0].name}", and has no output of its own. Ask for its items, or for the results of "${path[0].name}".`,
    );
  }
  if (output === undefined || (output === null && status !== 'completed')) {
    const why = report.nodes[node.name].error ?? error;
    throw new FanfoldError(
      'NOT_FOUND',
      `"${name}" has no output: it is ${report.nodes[node.name].status}${why ? ` (${why})` : ''}.`,
    );
  }

  const whole = await record.store.unpack<Value>(output);
  const value = node.kind === 'loop' ? (whole as ValueObject).results : whole;
  if (node.kind === 'loop' && value === null) {
    const { resultMode } = node.policy;
    const why = keepsResults(node) ? 'partialResultsOnError is false' : `its resultMode is ${resultMode}`;
    throw new FanfoldError('NOT_KEPT', `"${node.name}" kept no results, since ${why}.`);
  }
  for await (const page of pagesOf(isList(value) ? value : [value]))
    for (const row of page) yield asShown(await materialize(row));
}

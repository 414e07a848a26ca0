import { compileTemplate } from '../../../language/expressions/template';
import type { ConsumerDefinition } from '../../../nodes/define';
import { withSorters } from '../../../platform/store/sorter';
import type { ValueObject } from '../../../platform/values/value';
import { type Ending, endingsOf } from '../../log/endings';
import { removesItems, type LoopNode, type PlanNode } from '../../plan';
import type { NodeRun, Scope, Steps } from '../../run';
import { hasInnerFailure, mayHaveEffect } from '../../steps';
import { idOf } from '../digest';
import type { Job } from '../job';
import { Identities } from './identity';
import { endTurn } from './take-turn';
import { rowOf, withRows, type Entry, type TableRow } from './table';

const isBodyCall = ({ callsOut, kind, onRemoval }: PlanNode): boolean =>
  callsOut && kind !== 'loop' && !onRemoval;

/** The results of the body's calls that have succeeded, and stand. */
export function resultsIn({ body }: LoopNode, steps: Steps | undefined, runs: NodeRun[] = []): ValueObject {
  const results: ValueObject = {};
  for (const [position, node] of body.entries()) {
    const run = [runs[position], steps?.[node.name]?.run].find((each) => each?.status === 'completed');
    if (run && isBodyCall(node)) results[node.name] = run.output?.result ?? null;
  }
  return results;
}

/** Takes what became of a loop's items into its memory, however the loop ended, and lets the next run have its turn. */
export function remember(
  job: Job,
  loop: LoopNode,
  scope: Scope,
  { trail, status, partial }: NodeRun,
): Promise<void> {
  const { store } = job.services;
  const identities = new Identities(job, loop, scope, trail!.total);
  const isWhole = status !== 'failed' && !partial;
  // A trial's files are not the real ones.
  const isOnlyTried = (name: string): boolean =>
    job.manifest.limit !== undefined &&
    !(job.prepare(job.node(name)).definition as ConsumerDefinition).batch.cumulative;
  const isCommitted = ({ staged }: NodeRun): boolean =>
    !staged || (isWhole && !Object.keys(staged).some((name) => job.node(name).callKind && isOnlyTried(name)));

  /** A write that kept its first result never got the change. If `$previous` chose it, another node is there for that. */
  function hasChangeToSend(runs: NodeRun[]): boolean {
    const isForNewItems = ({ name }: PlanNode): boolean =>
      compileTemplate(job.plan.sources[name].when ?? null).references.some(
        ({ variable }) => variable === 'previous',
      );
    const kept = loop.body.filter((_, position) => runs[position]?.kept);
    return kept.length > 0 && kept.every(isForNewItems);
  }

  async function rowsAfterRemoval({ record, original, past = {}, unfinished }: Ending): Promise<TableRow[]> {
    const { key = record.key!, previous, isNew } = past;
    // If the key comes back, it is unchanged only as it last succeeded.
    const version = await identities.versionOf({
      ...original,
      key,
      ...(previous && { value: previous.item }),
    });
    if (!unfinished.error && !hasInnerFailure(record))
      return past.change || isWhole ? [await rowOf(store, idOf(key), version, undefined)] : [];
    const entry: Entry = {
      key,
      previous: isNew ? undefined : previous,
      unfinished: { ...unfinished, isRemoval: true },
    };
    return [await rowOf(store, idOf(key), version, entry)];
  }

  async function rowsAfter(ending: Ending): Promise<TableRow[]> {
    const { record, item, original, past = {}, unfinished } = ending;
    if ((past.change ?? record.change) === 'removed') return rowsAfterRemoval(ending);
    if (record.skipped !== undefined && !Object.values(record.steps ?? {}).some(mayHaveEffect)) return [];
    const isDone = ending.hasSucceeded && record.runs.every(isCommitted);
    const results = isDone && { ...past.previous?.results, ...resultsIn(loop, record.steps, record.runs) };
    const entry: Entry = results
      ? { previous: { item: item.value, results } }
      : { previous: past.previous, unfinished };
    const isOutdated = isDone && hasChangeToSend(record.runs);

    // The next source may have the item as this one had it, or as a retry corrected it.
    const own = await identities.of(original);
    const corrected = item.value === original.value ? undefined : await identities.of({ ...item });
    const isSameKey = corrected?.id === own?.id;
    if (isSameKey && !isOutdated) entry.corrected = corrected?.version;
    const rows: TableRow[] = [];
    for (const each of isSameKey || removesItems(loop) ? [own] : [own, corrected]) {
      if (!each) continue;
      const version = isOutdated ? identities.outdated : each.version;
      rows.push(await rowOf(store, each.id, version, { key: each.key, ...entry }));
    }
    return rows;
  }

  return endTurn(job, loop, (table) =>
    withSorters(store.objects.codec, async (sorter) => {
      const rows = sorter();
      let isChanged = false;
      for await (const ending of endingsOf(store, trail!, job.manifest.lineage)) {
        for (const row of await rowsAfter(ending)) {
          await rows.add(row);
          isChanged = true;
        }
      }
      return isChanged ? withRows(store, table, rows.sorted()) : table;
    }),
  );
}

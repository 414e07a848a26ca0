import type { LoopTrail } from '../../engine/checkpoint';
import { allNodes, type LoopNode, type StepNode } from '../../engine/plan';
import type { NodeRun, Scope } from '../../engine/run';
import type { Batch, ConsumerDefinition } from '../../nodes/define';
import { readJournal } from '../../store/journal';
import type { Store } from '../../store/store';
import { pagesOf, type Pages } from '../../values/collection';
import type { List, Value, ValueObject } from '../../values/value';
import { parseConfig } from '../prepared-node';
import { Call, type Site } from './call';

type Ranges = NonNullable<LoopTrail['committed']>[string];

/** Hands a consumer its rows. Each row holds the fields that `shared` does not. */
export async function commitRows(
  call: Call,
  shared: ValueObject,
  rows: List | (() => Pages),
): Promise<NodeRun> {
  const { config: schema, batch: consumer } = call.prepared.definition as ConsumerDefinition;
  const batch: Batch<Record<string, unknown>> = {
    shared,
    lineage: call.site.job.lineageOf(call.scope),
    async *pages() {
      for await (const page of typeof rows === 'function' ? rows() : pagesOf(rows)) {
        yield page.map((row) => parseConfig(schema, { ...shared, ...(row as ValueObject) }));
      }
    },
  };
  return call.completed(await consumer.commit(batch, call));
}

/**
 * What the items that reached the End staged for one consumer, in index order.
 * `wanted` is asked once for each such item that staged anything.
 */
export async function* stagedRows(
  store: Store,
  { journal, stoppedAt }: LoopTrail,
  consumer: string,
  wanted: (index: number) => boolean = () => true,
): AsyncIterable<Value[]> {
  for await (const records of readJournal(store, journal, { through: stoppedAt })) {
    let rows: Value[] = [];
    for (const { index, runs, fatal } of records) {
      const staged = fatal ? undefined : runs.find((run) => run.staged?.[consumer])?.staged![consumer];
      if (!staged?.length || !wanted(index)) continue;
      if (Array.isArray(staged)) {
        for (const row of staged) rows.push(row);
      } else {
        yield rows;
        rows = [];
        yield* staged.pages();
      }
    }
    if (rows.length) yield rows;
  }
}

/** Commits one consumer of a loop that has ended. `before` is what the runs that this one repairs committed. */
export async function commitBatch(
  site: Site,
  consumer: StepNode,
  scope: Scope,
  trail: LoopTrail,
  before: Ranges = [],
): Promise<{ run: NodeRun; committed?: Ranges }> {
  const { store, registry } = site.job.services;
  const isCumulative = (registry.get(consumer.type) as ConsumerDefinition | undefined)?.batch.cumulative;
  let committed: Ranges = [];

  const rows = (): Pages => {
    if (!isCumulative) return stagedRows(store, trail, consumer.name);
    committed = [];
    let at = 0;
    return stagedRows(store, trail, consumer.name, (index) => {
      while (at < before.length && before[at][1] <= index) at++;
      if (before[at]?.[0] <= index) return false;
      if (committed.at(-1)?.[1] === index) committed.at(-1)![1]++;
      else committed.push([index, index + 1]);
      return true;
    });
  };
  const run = await Call.unconditional(site, consumer, scope, async (call) => {
    const shared = await call.prepared.config(
      call.scopeVariables,
      (field) => !consumer.batch!.staged.includes(field),
    );
    return commitRows(call, shared, rows);
  });
  if (!isCumulative || run.status !== 'completed') return { run };
  return { run, committed: [...before, ...committed].sort((a, b) => a[0] - b[0]) };
}

/** The consumers inside a loop that only joined their batch. */
export function joinedConsumers(loop: LoopNode): string[] {
  const inside = [...allNodes(loop.body)];
  const owners = new Set([loop, ...inside].map(({ name }) => name));
  return inside.flatMap((node) =>
    node.kind === 'step' && node.batch && !owners.has(node.batch.owner) ? [node.name] : [],
  );
}

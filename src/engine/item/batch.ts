import type { LoopRecord } from '../loop/loop-record';
import { Coverage, type Covered } from '../coverage';
import { reachesEnd } from '../outcome';
import { hasInnerFailure } from '../steps';
import { allNodes, type LoopNode, type RetryPolicy, type StepNode } from '../plan';
import { itemsOf, type NodeRun, type Scope } from '../run';
import type { Batch, ConsumerDefinition } from '../../nodes/define';
import { pause } from '../../nodes/http/deliver';
import { readJournal } from '../log/journal';
import type { ItemRecord } from '../log/records';
import type { Store } from '../../platform/store/store';
import { pagesOf, type Pages } from '../../platform/values/collection';
import type { Value, ValueObject } from '../../platform/values/value';
import { parseConfig } from './prepared-node';
import { Call } from './call';
import type { RunContext } from './context';
import { StoreError } from '../../platform/store/objects';
import { toFailure } from '../../platform/values/errors';
import { retryDelay } from '../retry';

/** On a row that an inner loop hands up: the indexes from that loop down to the item that staged it. */
const PATH = '$path';

/** A commit has its effect once however often it is tried, so a passing cause needs nobody's leave. */
const COMMIT_RETRY: RetryPolicy = {
  maxAttempts: 5,
  initialDelayMs: 500,
  maxDelayMs: 4000,
  multiplier: 2,
  jitterFactor: 0.1,
  onFail: true,
  onTimeout: false,
};

/** Says whether a row is wanted, and in what form. `path` begins with the index of `item`. */
type Picker = (row: ValueObject, path: number[], item: ItemRecord) => Value | undefined;

/** Reads a batch's rows, and tells `onRow` where each has come from. */
type RowReader = (onRow?: (path: number[], item: ItemRecord) => void) => Pages;

async function itemOf(rows: RowReader, position: number): Promise<string | undefined> {
  let [passed, name]: [number, string?] = [0];
  const pages = rows((path, { key }) => {
    if (passed++ === position) name = `item ${path.join('/')}${key === undefined ? '' : ` (${key})`}`;
  });
  for await (const page of pages) if (page.length && name) break;
  return name;
}

/** Hands a consumer its rows. Each row holds the fields that `shared` does not. */
export async function commitRows(
  call: Call,
  shared: ValueObject,
  rows: RowReader,
  note?: Batch<unknown>['note'],
): Promise<NodeRun> {
  const { config: schema, batch: consumer } = call.prepared.definition as ConsumerDefinition;
  const batch: Batch<Record<string, unknown>> = {
    shared,
    note,
    lineage: call.context.job.lineageOf(call.scope),
    itemOf: (position) => itemOf(rows, position),
    async *pages() {
      for await (const page of rows())
        yield page.map((row) => parseConfig(schema, Object.assign({}, shared, row)));
    },
  };
  // A statement that fails takes its whole transaction with it.
  const policy = call.transaction ? undefined : COMMIT_RETRY;
  for (let attempts = 1; ; attempts++) {
    try {
      return call.completed(await consumer.commit(batch, call));
    } catch (error) {
      const delay =
        error instanceof StoreError ? undefined : retryDelay(policy, toFailure(error), attempts, Math.random);
      if (delay === undefined) throw error;
      await pause(call, delay);
    }
  }
}

/** What the items that reached the End staged for one consumer, in index order. */
async function* stagedRows(
  store: Store,
  { journal, stoppedAt }: LoopRecord,
  consumer: string,
  pick: Picker,
): AsyncIterable<Value[]> {
  for await (const records of readJournal(store, journal, { through: stoppedAt })) {
    let rows: Value[] = [];
    const take = (page: Value[], item: ItemRecord): void => {
      for (const staged of page as ValueObject[]) {
        const { [PATH]: inner, ...row } = PATH in staged ? staged : {};
        const picked = inner
          ? pick(row, [item.index, ...(inner as number[])], item)
          : pick(staged, [item.index], item);
        if (picked !== undefined) rows.push(picked);
      }
    };
    for (const item of records) {
      const staged = reachesEnd(item)
        ? item.runs.find((run) => run.staged?.[consumer])?.staged![consumer]
        : undefined;
      if (Array.isArray(staged)) take(staged, item);
      else if (staged) {
        for await (const page of pagesOf(staged)) {
          take(page, item);
          yield rows;
          rows = [];
        }
      }
    }
    if (rows.length) yield rows;
  }
}

/** What a loop that only joined a batch hands up to it, by consumer. */
export async function handedUp(store: Store, loop: LoopNode, trail: LoopRecord): Promise<NodeRun['staged']> {
  const inside = [...allNodes(loop.body)];
  const owners = new Set([loop, ...inside].map(({ name }) => name));
  let staged: NodeRun['staged'];
  for (const node of inside) {
    if (node.kind !== 'step' || !node.batch || owners.has(node.batch.owner)) continue;
    const rows = stagedRows(store, trail, node.name, (row, path) => ({ ...row, [PATH]: path }));
    (staged ??= {})[node.name] = await store.collect(rows);
  }
  return staged;
}

/** Commits one consumer of a loop that has ended. It adds what it commits to the trail, if a retry needs that. */
export function commitBatch(
  context: RunContext,
  consumer: StepNode,
  scope: Scope,
  trail: LoopRecord,
): Promise<NodeRun> {
  const { store } = context.job.services;
  const { name } = consumer;
  const rowsBy =
    (pick: Picker): RowReader =>
    (onRow) =>
      stagedRows(store, trail, name, (row, path, item) => {
        const picked = pick(row, path, item);
        if (picked !== undefined) onRow?.(path, item);
        return picked;
      });

  /** An outermost loop knows from its trail what the runs before it committed. */
  async function commitOutermost(call: Call, shared: ValueObject): Promise<NodeRun> {
    if (!(call.prepared.definition as ConsumerDefinition).batch.cumulative)
      return commitRows(
        call,
        shared,
        rowsBy((row) => row),
      );
    const before = new Coverage(trail.committed![name] ?? {});
    let added = new Coverage();
    const rows = rowsBy((row, path, item) => {
      if (before.has(path)) return undefined;
      // An item that succeeded throughout never runs again, so its inner items need no telling apart.
      added.add(item.error || hasInnerFailure(item) ? path : [path[0]]);
      return row;
    });
    const run = await commitRows(call, shared, (onRow) => {
      // A consumer may read its rows more than once.
      added = new Coverage();
      return rows(onRow);
    });
    trail.committed![name] = new Coverage(before.ranges, added.ranges).ranges;
    return run;
  }

  /**
   * An inner loop runs again with its outer item, and more of its items may succeed then. So each commit keeps
   * a note of the items in it, and a repeat that has others commits those under a key of their own.
   */
  async function commitInner(call: Call, shared: ValueObject): Promise<NodeRun> {
    let run: NodeRun | undefined;
    for (let before = new Coverage(); ; call.round++) {
      const added = new Coverage();
      const fresh: Picker = (row, path) => (before.has(path) ? undefined : row);
      for await (const page of rowsBy((_, path) => (before.has(path) ? undefined : path))()) {
        for (const path of page) added.add(path as number[]);
      }
      const text = JSON.stringify(added.ranges);
      if (run && text === '{}') return run;
      let earlier = text;
      run = await commitRows(call, shared, rowsBy(fresh), { text, found: (found) => (earlier = found) });
      if (earlier === text) return run;
      before = new Coverage(before.ranges, JSON.parse(earlier) as Covered);
    }
  }

  return Promise.resolve(
    Call.unconditional(context, consumer, scope, async (call) => {
      call.renewals = trail.source?.renewals;
      const shared = await call.prepared.config(
        call.scopeVariables,
        (field) => !consumer.batch!.staged.includes(field),
      );
      return (itemsOf(scope).length ? commitInner : commitOutermost)(call, shared);
    }),
  );
}

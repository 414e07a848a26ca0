import { randomUUID } from 'node:crypto';
import type { Repair } from '../../protocol/pipeline';
import type { RunRecord } from '../runs/history/record';
import { refusal } from '../runs/repair/refusal';
import type { RunState } from '../../protocol/state';
import { StateKeeper } from '../../engine/item/memory/state-keeper';
import { checkItem } from '../../platform/values/check';
import { materialize, pagesOf } from '../../platform/values/collection';
import { FanfoldError } from '../../platform/values/errors';
import { asShown } from '../../platform/values/json';
import type { Json, JsonObject, List, Value } from '../../platform/values/value';
import type { Session } from './session';
import { allNodes, keptUnder } from '../../engine/plan';
import type { CarriedItem } from '../../engine/run';
import { Remembered, type RememberedLine, type StateChange } from './remembered';

export interface PipelineState {
  values: JsonObject;
  /** How many failed items wait for the next run. */
  carried: number;
}

/** An item that waits for the next run. */
export interface CarriedLine {
  loop: string;
  key: string;
  item: Json;
  /** Absent if only items inside it failed. */
  error?: string;
  code?: string;
}

/** What pipelines keep between runs, by their names. None of this needs a worker. */
export class States {
  constructor(
    private readonly session: Session,
    readonly environment = session.environment,
  ) {}

  /** @internal The same in another environment than the client's. */
  in(environment: string | undefined): States {
    return new States(this.session, environment);
  }

  /** A pipeline that has never committed has no values yet. */
  async get(pipeline: string): Promise<PipelineState> {
    return shownState(await (await this.keeperFor(pipeline)).read());
  }

  /** The items that wait for the next run. */
  async *carried(pipeline: string): AsyncIterable<CarriedLine> {
    const { carried } = await (await this.keeperFor(pipeline)).read();
    for (const [loop, items] of Object.entries(carried)) {
      for await (const page of pagesOf(items)) {
        for (const { key, value, error } of page as unknown as CarriedItem[])
          yield {
            loop,
            key,
            item: asShown(await materialize(value)),
            error: error?.message,
            code: error?.code,
          };
      }
    }
  }

  /** The keys that `remember` and `once` know: all, or this one. */
  async *remembered(pipeline: string, key?: string): AsyncIterable<RememberedLine> {
    yield* (await this.memoryOf(pipeline)).lines(key);
  }

  /** `set` and `drop` make a commit like any other, so the runs that are open will commit nothing. */
  async change(pipeline: string, { set = {}, drop = [], forget, move }: StateChange): Promise<PipelineState> {
    if (forget ?? move) await (await this.memoryOf(pipeline)).change({ forget, move });
    if ((forget ?? move) && !drop.length && !Object.keys(set).length) return this.get(pipeline);
    const keeper = await this.keeperFor(pipeline);
    const values = checkItem(set, 'the state') as JsonObject;
    for (;;) {
      const before = await keeper.read();
      const carried = drop.length ? await this.without(before.carried, drop) : before.carried;
      const state = { ...before, values: { ...before.values, ...values }, carried };
      if (await keeper.commit(randomUUID(), state)) return shownState(state);
    }
  }

  /** @internal Once the state has moved on, a run's own record of which steps must not repeat is out of date. */
  async checkRetry(record: RunRecord, { state, loops }: Repair): Promise<void> {
    const { id, outline } = record;
    const loop = outline.graph.find(
      (node) =>
        node.kind === 'loop' &&
        node.policy.carryOver &&
        loops[node.name] &&
        [...allNodes(node.body)].some(({ repeat, undo }) => repeat ?? undo),
    );
    if (!state || !loop) return;
    const keeper = new StateKeeper(
      await this.session.keepers(),
      this.session.store,
      keptUnder((await record.manifest())!.plan),
    );
    if ((await keeper.read()).head === state.head) return;
    throw refusal(
      id,
      `the items of "${loop.name}" are carried over, and the state has had another commit since, so steps that must not repeat could. Leave them to the next run, or retry the latest.`,
    );
  }

  private async without(carried: RunState['carried'], keys: string[]): Promise<RunState['carried']> {
    const [dropped, unseen] = [new Set(keys), new Set(keys)];
    async function* kept(items: List): AsyncIterable<Value[]> {
      for await (const page of pagesOf(items)) {
        const keyOf = (item: Value): string => (item as unknown as CarriedItem).key;
        for (const item of page) unseen.delete(keyOf(item));
        yield page.filter((item) => !dropped.has(keyOf(item)));
      }
    }
    const left: RunState['carried'] = {};
    for (const [loop, items] of Object.entries(carried))
      left[loop] = await this.session.store.collect(kept(items));
    const [unknown] = unseen;
    if (unknown === undefined) return left;
    throw new FanfoldError('NOT_FOUND', `No carried item has the key "${unknown}", so nothing was changed.`);
  }

  private async keeperFor(pipeline: string): Promise<StateKeeper> {
    return new StateKeeper(await this.session.keepers(), this.session.store, this.nameOf(pipeline));
  }

  private async memoryOf(pipeline: string): Promise<Remembered> {
    return new Remembered(await this.session.keepers(), this.session.store, this.nameOf(pipeline));
  }

  private nameOf(name: string): string {
    if (!name.trim()) throw new FanfoldError('USAGE', "A pipeline's name cannot be empty.");
    return keptUnder({ outline: { name }, environment: this.environment });
  }
}

function shownState({ values, carried }: RunState): PipelineState {
  const count = Object.values(carried).reduce((sum, { length }) => sum + length, 0);
  return { values: asShown(values) as JsonObject, carried: count };
}

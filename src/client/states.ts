import { randomUUID } from 'node:crypto';
import type { RunState } from '../protocol/state';
import type { PipelineState, StateChange } from '../runs/types';
import { StateKeeper } from '../state/keeper';
import { checkItem } from '../values/check';
import { FanfoldError } from '../values/errors';
import { asShown } from '../values/json';
import type { JsonObject } from '../values/value';
import type { Session } from './session';

/** What pipelines keep between runs, by their names. None of this needs a worker. */
export class States {
  constructor(private readonly session: Session) {}

  /** A pipeline that has never committed has no values yet. */
  async get(pipeline: string): Promise<PipelineState> {
    return shownState(await (await this.keeperFor(pipeline)).read());
  }

  /** It is a commit like any other, so the runs that are open will commit nothing. */
  async change(pipeline: string, { set = {} }: StateChange): Promise<PipelineState> {
    const keeper = await this.keeperFor(pipeline);
    const values = checkItem(set, 'the state') as JsonObject;
    for (;;) {
      const before = await keeper.read();
      const state = { ...before, values: { ...before.values, ...values } };
      if (await keeper.commit(randomUUID(), state)) return shownState(state);
    }
  }

  private async keeperFor(pipeline: string): Promise<StateKeeper> {
    if (!pipeline.trim()) throw new FanfoldError('USAGE', "A pipeline's name cannot be empty.");
    return new StateKeeper(await this.session.keepers(), this.session.store, pipeline);
  }
}

function shownState({ values, carried }: RunState): PipelineState {
  const count = Object.values(carried).reduce((sum, { length }) => sum + length, 0);
  return { values: asShown(values) as JsonObject, carried: count };
}

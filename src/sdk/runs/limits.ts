import { tuned } from '../../engine/loop/limits';
import { limitsIn } from '../../engine/plan';
import { FanfoldError } from '../../platform/values/errors';
import type { RunRecord } from './history/record';
import type { TuneOptions } from './types';

export type Limits = Omit<TuneOptions, 'loop'>;

/** The limits of an outermost loop, with all tuning. */
export async function limitsOf(record: RunRecord, name: string): Promise<Limits> {
  const [loop, inner] = record.pathTo(name);
  if (loop.kind !== 'loop' || inner) throw new FanfoldError('NOT_FOUND', `"${name}" is no outermost loop.`);
  const opened = (await record.viewOf(loop))?.limits ?? limitsIn(loop.policy);
  const {
    concurrency,
    ratePerSecond: rate,
    workers,
    budget,
  } = tuned(opened, record.history.tuning.get(name));
  return { concurrency, rate, workers, budget };
}

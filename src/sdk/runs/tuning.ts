import { MOST_CONCURRENCY, MOST_WORKERS, conflictIn, tuned } from '../../engine/loop/limits';
import { limitsIn, type LoopNode } from '../../engine/plan';
import type { Tune } from '../../protocol/control';
import { FanfoldError } from '../../platform/values/errors';
import { didYouMean } from '../../platform/values/suggest';
import type { RunRecord } from './history/record';
import type { TuneOptions } from './types';

function refusal(reason: string): FanfoldError {
  return new FanfoldError('USAGE', `Nothing was tuned: ${reason}.`);
}

function checkRange(name: string, value: number | undefined, least: number, most = Infinity): void {
  const isWhole = most < Infinity;
  if (
    value === undefined ||
    (value >= least && value <= most && (isWhole ? Number.isInteger : Number.isFinite)(value))
  )
    return;
  throw refusal(
    `the ${name} must be ${isWhole ? `a whole number from ${least} to ${most}` : `${least} or more`}, not ${value}`,
  );
}

function loopToTune({ outline, history, id }: RunRecord, name: string | undefined): LoopNode {
  const loops = outline.graph.filter((node) => node.kind === 'loop');
  const unended = loops.filter((loop) => !history.ended.has(loop.name));
  const open = unended.filter((loop) => history.begun.has(loop.name));
  const names = loops.map((loop) => loop.name);
  if (name !== undefined && !names.includes(name))
    throw refusal(
      `the run "${id}" has no outermost loop "${name}"${didYouMean(name, names).replace(/^ (.*)\?$/, '. $1')}`,
    );
  const [loop, other] =
    name === undefined ? (open.length ? open : unended) : unended.filter((each) => each.name === name);
  if (!loop) throw refusal(name === undefined ? `the run "${id}" has no open loop` : `"${name}" has ended`);
  if (other) throw refusal(`say which loop is meant, as in --loop "${loop.name}"`);
  return loop;
}

/** The signal that makes these changes. It throws if the loop could not run with them. */
export async function tuneSignal(
  record: RunRecord,
  { loop: name, rate, concurrency, workers, budget }: TuneOptions,
): Promise<Tune> {
  checkRange('concurrency', concurrency, 1, MOST_CONCURRENCY);
  checkRange('number of workers', workers, 1, MOST_WORKERS);
  checkRange('rate', rate, 0);
  checkRange('budget', budget, 0);
  const given = Object.entries({ concurrency, workers, ratePerSecond: rate, budget }).filter(
    ([, value]) => value !== undefined,
  );
  if (!given.length) throw refusal('give a concurrency, a rate, a number of workers or a budget');

  const loop = loopToTune(record, name);
  if (budget !== undefined && loop.policy.budget === undefined)
    throw refusal(`"${loop.name}" has no budget, so its items have no cost`);
  const change = Object.fromEntries(given);
  const before = (await record.viewOf(loop))?.limits ?? limitsIn(loop.policy);
  // A crash window that is too narrow by now grows with the concurrency.
  const conflict = conflictIn(tuned(before, { ...record.history.tuning.get(loop.name), ...change }), {
    ordered: loop.policy.ordered,
  });
  if (conflict) throw refusal(conflict.join(' '));
  return { loop: loop.name, ...change };
}

import { createRequire } from 'node:module';
import type { Value } from '../../../platform/values/value';
import { asObject } from '../expect';
import type * as Time from '../time/time';
import type { Builtin } from './builtin';
import { readString } from './strings';

/** One call, in steps. */
const TIME_COST = 50;

let loaded: typeof Time | undefined;

/** Its arguments are text, except the one at `objectAt`. The calendar is loaded by the first call. */
function timeFunction(
  arity: Builtin['arity'],
  call: (time: typeof Time, texts: string[], given: Value[]) => Value,
  objectAt?: number,
): Builtin {
  return {
    arity,
    call(run, first, rest) {
      run.spend(TIME_COST);
      const given = [first, ...rest];
      const texts = given.map((value, at) => (at === objectAt ? '' : readString(run, value)));
      loaded ??= createRequire(__filename)('../time/time') as typeof Time;
      return call(loaded, texts, given);
    },
  };
}

export const TIME_FUNCTIONS: Record<string, Builtin> = {
  now: { arity: [0, 0], call: () => new Date().toISOString() },
  parseTime: timeFunction([2, 3], (time, [text, format, zone]) => time.parseTime(text, format, zone)),
  formatTime: timeFunction([2, 3], (time, [text, format, zone]) => time.formatTime(text, format, zone)),
  addTime: timeFunction(
    [2, 3],
    (time, [text, , zone], [, amounts]) => time.addTime(text, asObject(amounts), zone),
    1,
  ),
  secondsBetween: timeFunction([2, 2], (time, [from, to]) => time.secondsBetween(from, to)),
};

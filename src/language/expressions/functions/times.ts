import { createRequire } from 'node:module';
import type { Value } from '../../../platform/values/value';
import type { Evaluation } from '../evaluation';
import { asObject } from '../expect';
import { refuseSlips } from '../time/slips';
import type * as Time from '../time/time';
import type { Builtin } from './builtin';
import { readString } from './strings';

/** One call, in steps. */
const TIME_COST = 50;

let loaded: typeof Time | undefined;

/** The calendar is loaded by the first call. */
function timeFunction(
  arity: Builtin['arity'],
  call: (time: typeof Time, run: Evaluation, given: Value[]) => Value,
): Builtin {
  return {
    arity,
    call(run, first, rest) {
      run.spend(TIME_COST);
      loaded ??= createRequire(__filename)('../time/time') as typeof Time;
      return call(loaded, run, [first, ...rest]);
    },
  };
}

const timeIn = (run: Evaluation, value: Value): Time.Time =>
  typeof value === 'number' ? value : readString(run, value);
const zoneIn = (run: Evaluation, value?: Value): string | undefined =>
  value === undefined ? value : readString(run, value);

export const TIME_FUNCTIONS: Record<string, Builtin> = {
  now: { arity: [0, 0], call: ({ variables }) => new Date(variables.now?.() ?? Date.now()).toISOString() },
  parseTime: timeFunction([2, 3], ({ parseTime }, run, [text, format, zone]) =>
    parseTime(readString(run, text), readString(run, format), zoneIn(run, zone)),
  ),
  formatTime: {
    ...timeFunction([2, 3], ({ formatTime }, run, [time, format, zone]) =>
      formatTime(timeIn(run, time), readString(run, format), zoneIn(run, zone)),
    ),
    checkSecond: refuseSlips,
  },
  addTime: timeFunction([2, 3], ({ addTime }, run, [time, amounts, zone]) =>
    addTime(timeIn(run, time), asObject(amounts), zoneIn(run, zone)),
  ),
  secondsBetween: timeFunction([2, 2], ({ secondsBetween }, run, [from, to]) =>
    secondsBetween(timeIn(run, from), timeIn(run, to)),
  ),
};

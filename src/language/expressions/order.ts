import { DECIMAL, JsonNumber, compareDecimals } from '../../platform/values/numbers';
import { compareCodePoints, isBlank, type Value } from '../../platform/values/value';
import type { Evaluation } from './evaluation';
import { Fault, kindOf } from './fault';

// The one rule for order. Numbers go by their exact value. Text goes by value if all of it is decimal numbers, by
// instant if all of it is times, and otherwise by code point. Blank text comes first, and decides nothing.

/** ISO 8601, and PostgreSQL's spelling: a space for the T, and an offset in hours or down to seconds. */
const TIME =
  /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d)?)(?:[.,](\d+))? ?(?:Z|UTC|([+-])(\d\d)(?::?(\d\d))?(?::(\d\d))?)?)?$/i;

/** One way to order values. */
interface Scale {
  /** A number that never contradicts the order, or NaN for a value that is not on this scale. */
  rough(value: Value): number;
  /** For two values whose rough numbers are the same. */
  fine(a: Value, b: Value): number;
}

const digitsOf = (value: Value): string => (value as string | number | JsonNumber).toString();

const BY_VALUE: Scale = {
  rough(value) {
    if (typeof value === 'number') return value;
    if (isBlank(value)) return -Infinity;
    const text = digitsOf(value).trim();
    return DECIMAL.test(text) ? Math.max(-Number.MAX_VALUE, Number(text)) : NaN;
  },
  fine: (a, b) => (a === b || isBlank(a) ? 0 : compareDecimals(digitsOf(a).trim(), digitsOf(b).trim())),
};

const fractionOf = (time: Value): string => `0.${TIME.exec(time as string)?.[3] ?? 0}`;

const BY_INSTANT: Scale = {
  rough(value) {
    if (isBlank(value)) return -Infinity;
    const parts = TIME.exec(digitsOf(value));
    if (!parts) return NaN;
    const [, date, time = '00:00', , sign, hours = 0, minutes = 0, seconds = 0] = parts;
    const offset = (sign === '-' ? -1 : 1) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
    return Date.parse(`${date}T${time}Z`) / 1000 - offset;
  },
  fine: (a, b) => compareDecimals(fractionOf(a), fractionOf(b)),
};

const BY_CODE_POINT: Scale = { rough: () => 0, fine: (a, b) => compareCodePoints(digitsOf(a), digitsOf(b)) };

/** The first that takes all the values is their order. */
const SCALES = [BY_VALUE, BY_INSTANT, BY_CODE_POINT];

/** Refuses values that have no order among them. A `jsonNumber` goes with numbers, and with text. */
class Comparable {
  private first?: Value;

  constructor(private readonly run: Evaluation) {}

  check(value: Value): void {
    if (value instanceof JsonNumber) return;
    if (typeof value === 'string') this.run.spend(value.length >> 5);
    if (this.first === undefined) this.first = value;
    if (typeof value === typeof this.first && (typeof value === 'string' || typeof value === 'number'))
      return;
    throw new Fault(`cannot compare ${kindOf(value)} with ${kindOf(this.first)}`);
  }
}

function compareOn(scale: Scale, a: Value, roughA: number, b: Value, roughB: number): number {
  return roughA === roughB ? scale.fine(a, b) : roughA - roughB;
}

/** Negative if `a` comes first. */
export function order(run: Evaluation, a: Value, b: Value): number {
  if (typeof a === 'number' && typeof b === 'number') return a - b;
  const goesWith = (type: string): boolean =>
    [a, b].every((each) => typeof each === type || each instanceof JsonNumber);
  if (!goesWith('string') && !goesWith('number'))
    throw new Fault(`cannot compare ${kindOf(a)} with ${kindOf(b)}`);
  run.spend((digitsOf(a).length + digitsOf(b).length) >> 5);
  for (const scale of SCALES) {
    const result = compareOn(scale, a, scale.rough(a), b, scale.rough(b));
    if (!Number.isNaN(result)) return result;
  }
  return 0;
}

/** The places of the values, in a stable order. */
export function sortedPlaces(run: Evaluation, values: Value[], sign: 1 | -1): number[] {
  const places = [...values.keys()];
  if (values.length < 2) return places;
  const comparable = new Comparable(run);
  for (const value of values) comparable.check(value);
  const rough = new Float64Array(values.length);
  const scale = SCALES.find((each) =>
    values.every((value, at) => !Number.isNaN((rough[at] = each.rough(value)))),
  )!;
  return places.sort((a, b) => {
    const value = values[a];
    if (typeof value === 'string') run.spend(value.length >> 5);
    return sign * compareOn(scale, value, rough[a], values[b], rough[b]);
  });
}

/** The greatest or the least of values that come one by one. It follows each scale that has taken them all so far. */
export class Extreme {
  private leaders = SCALES.map((scale) => ({ scale, value: null as Value, rough: 0 }));
  private readonly comparable: Comparable;

  constructor(
    run: Evaluation,
    private readonly sign: 1 | -1,
  ) {
    this.comparable = new Comparable(run);
  }

  get value(): Value {
    return this.leaders[0].value;
  }

  add(value: Value): void {
    if (value === null) return;
    this.comparable.check(value);
    if (typeof value === 'number') this.leaders.length = 1;
    for (const leader of this.leaders) {
      const { scale } = leader;
      const rough = scale.rough(value);
      if (Number.isNaN(rough)) this.leaders = this.leaders.filter((other) => other !== leader);
      else if (
        leader.value === null ||
        this.sign * compareOn(scale, value, rough, leader.value, leader.rough) >= 0
      )
        [leader.value, leader.rough] = [value, rough];
    }
  }
}

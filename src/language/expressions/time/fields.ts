import { Info, type DateTime } from 'luxon';

// The letters of a Unicode date pattern (UTS #35). Luxon's own patterns look alike, but give D, X, Z and others
// another meaning, so it is left only the calendar and the zones.

/** What a text can say about a time. `offset` is in minutes, and `half` is 0 before noon and 1 after. */
export type Part =
  | 'year'
  | 'month'
  | 'day'
  | 'ordinal'
  | 'weekday'
  | 'hour'
  | 'hourOfHalf'
  | 'half'
  | 'minute'
  | 'second'
  | 'millisecond'
  | 'offset';

/** A run of one letter. */
export interface Field {
  write(time: DateTime): string;
  /** Absent if the field cannot be read. `pattern` has no groups, and `value` is NaN for what is impossible. */
  read?: { part: Part; pattern: string; value(text: string): number };
}

const ENGLISH = { locale: 'en-US' };
/** A year of two digits above this is in the 1900s. */
const CENTURY_TURN = 60;

const padded = (number: number, width: number): string =>
  `${number < 0 ? '-' : ''}${String(Math.abs(number)).padStart(width, '0')}`;

function digits(
  width: number,
  most: number,
  get: (time: DateTime) => number,
  part?: Part,
  value = (n: number) => n,
): Field | undefined {
  if (width > most) return undefined;
  const pattern = `\\d{${width},${most}}`;
  return {
    write: (time) => padded(get(time), width),
    read: part && { part, pattern, value: (text) => value(Number(text)) },
  };
}

function year(width: number, get: (time: DateTime) => number, part?: Part): Field | undefined {
  if (width === 2)
    return digits(
      2,
      2,
      (time) => get(time) % 100,
      part,
      (n) => n + (n > CENTURY_TURN ? 1900 : 2000),
    );
  return digits(width, 4, get, part);
}

/** `first` is the number that the first name stands for. */
function named(names: string[], first: number, get: (time: DateTime) => number, part?: Part): Field {
  const value = (text: string): number =>
    first + names.findIndex((name) => name.toLowerCase() === text.toLowerCase());
  return {
    write: (time) => names[get(time) - first],
    read: part && { part, pattern: names.join('|'), value },
  };
}

function calendarNames(width: number, unit: 'month' | 'weekday'): Field | undefined {
  const length = width < 4 ? 'short' : width === 4 ? 'long' : 'narrow';
  const names = unit === 'month' ? Info.months(length, ENGLISH) : Info.weekdays(length, ENGLISH);
  return width > 5 ? undefined : named(names, 1, (time) => time[unit], width < 5 ? unit : undefined);
}

function month(width: number): Field | undefined {
  return width < 3 ? digits(width, 2, (time) => time.month, 'month') : calendarNames(width, 'month');
}

/** `+01` or `+0530` for a width of 1, `+0100` for an even one, and otherwise `+01:00`. Any of them is read. */
function offset(width: number, utc?: 'Z'): Field | undefined {
  if (width > 5) return undefined;
  return {
    write({ offset: minutes }) {
      if (utc && !minutes) return utc;
      const whole = Math.trunc(Math.abs(minutes));
      const rest =
        width === 1 && whole % 60 === 0 ? '' : `${width > 1 && width % 2 ? ':' : ''}${padded(whole % 60, 2)}`;
      return `${minutes < 0 ? '-' : '+'}${padded(Math.floor(whole / 60), 2)}${rest}`;
    },
    read: { part: 'offset', pattern: 'Z|GMT|UTC|[+-]\\d\\d(?::?\\d\\d)?', value: minutesIn },
  };
}

function minutesIn(text: string): number {
  const [hours = 0, minutes = 0] = (text.match(/\d\d/g) ?? []).map(Number);
  return hours > 23 || minutes > 59 ? NaN : (text.startsWith('-') ? -1 : 1) * (hours * 60 + minutes);
}

const upTo =
  (least: number, most: number, modulus: number) =>
  (n: number): number =>
    n < least || n > most ? NaN : n % modulus;

/** By letter: the field for a run of that length, if there is one. */
export const FIELDS: Record<string, ((width: number) => Field | undefined) | undefined> = {
  G: (width) => (width < 4 ? { write: (time) => (time.year > 0 ? 'AD' : 'BC') } : undefined),
  y: (width) => year(width, (time) => time.year, 'year'),
  u: (width) => digits(width, 4, (time) => time.year, 'year'),
  Y: (width) => year(width, (time) => time.weekYear),
  Q: (width) =>
    width === 3 ? { write: (time) => `Q${time.quarter}` } : digits(width, 2, (time) => time.quarter),
  M: month,
  L: month,
  w: (width) => digits(width, 2, (time) => time.weekNumber),
  d: (width) => digits(width, 2, (time) => time.day, 'day'),
  D: (width) => digits(width, 3, (time) => time.ordinal, 'ordinal'),
  E: (width) => calendarNames(width, 'weekday'),
  a: (width) =>
    width < 5 ? named(['AM', 'PM'], 0, (time) => Math.floor(time.hour / 12), 'half') : undefined,
  H: (width) => digits(width, 2, (time) => time.hour, 'hour', upTo(0, 23, 24)),
  k: (width) => digits(width, 2, (time) => time.hour || 24, 'hour', upTo(1, 24, 24)),
  h: (width) => digits(width, 2, (time) => time.hour % 12 || 12, 'hourOfHalf', upTo(1, 12, 12)),
  K: (width) => digits(width, 2, (time) => time.hour % 12, 'hourOfHalf', upTo(0, 11, 12)),
  m: (width) => digits(width, 2, (time) => time.minute, 'minute'),
  s: (width) => digits(width, 2, (time) => time.second, 'second'),
  S: (width) => ({
    write: (time) => padded(time.millisecond, 3).padEnd(width, '0').slice(0, width),
    read: {
      part: 'millisecond',
      pattern: `\\d{${width}}`,
      value: (text) => Number(text.padEnd(3, '0').slice(0, 3)),
    },
  }),
  X: (width) => offset(width, 'Z'),
  x: (width) => offset(width),
  Z: (width) => (width < 4 ? offset(2) : width === 5 ? offset(3, 'Z') : undefined),
  z: (width) => ({ write: (time) => time.setLocale(ENGLISH.locale).toFormat(width < 4 ? 'ZZZZ' : 'ZZZZZ') }),
  V: (width) => (width === 2 ? { write: (time) => time.zoneName! } : undefined),
};

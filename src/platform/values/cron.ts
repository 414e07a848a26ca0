import { parseDuration } from './duration';
import { FanfoldError } from './errors';

/** The values that each field of a local time may have. Sunday is 0. */
export type Calendar = Record<'second' | 'minute' | 'hour' | 'day' | 'month' | 'weekday' | 'year', number[]>;

/** When a schedule runs: at the times that any of its calendars names, or at an interval. */
export interface Timetable {
  calendars: Calendar[];
  interval?: { every: number; offset: number };
  timezone?: string;
  /** It names times of day, where others run every hour or every few minutes, whatever the clock shows. */
  isDaily: boolean;
}

const MONTHS = 'january february march april may june july august september october november december'.split(
  ' ',
);
const WEEKDAYS = 'sunday monday tuesday wednesday thursday friday saturday'.split(' ');

/** In the order of an expression's seven fields. The years are those that Temporal knows. */
const FIELDS: Record<keyof Calendar, { label: string; min: number; max: number; names?: string[] }> = {
  second: { label: 'second', min: 0, max: 59 },
  minute: { label: 'minute', min: 0, max: 59 },
  hour: { label: 'hour', min: 0, max: 23 },
  day: { label: 'day of the month', min: 1, max: 31 },
  month: { label: 'month', min: 1, max: 12, names: MONTHS },
  weekday: { label: 'weekday', min: 0, max: 7, names: WEEKDAYS },
  year: { label: 'year', min: 2000, max: 2100 },
};

const SHORTHANDS = new Map([
  ['@yearly', '0 0 1 1 *'],
  ['@annually', '0 0 1 1 *'],
  ['@monthly', '0 0 1 * *'],
  ['@weekly', '0 0 * * 0'],
  ['@daily', '0 0 * * *'],
  ['@midnight', '0 0 * * *'],
  ['@hourly', '0 * * * *'],
]);

function mistake(message: string): FanfoldError {
  return new FanfoldError('USAGE', message);
}

/** Reads `*`, `5`, `1-5`, `MON-FRI`, any of them with a `/step`, and lists of those. */
function valuesOf(field: keyof Calendar, text: string): number[] {
  const { label, min, max, names = [] } = FIELDS[field];
  const read = (word: string): number => {
    const named = names.flatMap((name, at) =>
      word.length > 1 && name.startsWith(word.toLowerCase()) ? [min + at] : [],
    );
    return /^\d+$/.test(word) ? Number(word) : named.length === 1 ? named[0] : NaN;
  };
  const values = new Set<number>();
  for (const part of text.split(',')) {
    const [, all, first = '', last, step] =
      /^(?:([*?])|(\w+)(?:-(\w+))?)(?:\/(0*[1-9]\d*))?$/.exec(part) ?? [];
    const start = all ? min : read(first);
    const end = last ? read(last) : all || step ? max : start;
    if (!(min <= start && start <= end && end <= max))
      throw mistake(`has "${part}" for the ${label}, which goes from ${min} to ${max}`);
    for (let value = start; value <= end; value += Number(step ?? 1))
      values.add(field === 'weekday' ? value % 7 : value);
  }
  return [...values].sort((a, b) => a - b);
}

/** The calendar that names every second. */
export const ALWAYS = Object.fromEntries(
  Object.keys(FIELDS).map((field) => [field, valuesOf(field as keyof Calendar, '*')]),
) as Calendar;

function daysIn(year: number, month: number): number {
  return new Date(Date.UTC(year, month, 0)).getUTCDate();
}

/** The same calendar, on the last day of each of its months. */
function onLastDays(calendar: Calendar): Calendar[] {
  const { month, year } = calendar;
  const others = month.filter((each) => each !== 2);
  const february = month.filter((each) => each === 2);
  return [
    ...[30, 31].map((day) => ({
      ...calendar,
      day: [day],
      month: others.filter((each) => daysIn(2000, each) === day),
    })),
    ...[28, 29].map((day) => ({
      ...calendar,
      day: [day],
      month: february,
      year: year.filter((each) => daysIn(each, 2) === day),
    })),
  ];
}

/** Whether the calendar names any day at all, from this year on. */
export function namesADay({ year: years, month: months, day: days, weekday }: Calendar, from = 0): boolean {
  const exists = (year: number, month: number, day: number): boolean =>
    day <= daysIn(year, month) && weekday.includes(new Date(Date.UTC(year, month - 1, day)).getUTCDay());
  return years.some(
    (year) => year >= from && months.some((month) => days.some((day) => exists(year, month, day))),
  );
}

function calendarsOf([second, minute, hour, day, month, weekday, year]: string[]): Calendar[] {
  const written = { second, minute, hour, month, weekday, year };
  const base = { ...ALWAYS };
  for (const field of Object.keys(written) as (keyof typeof written)[])
    base[field] = valuesOf(field, written[field]);
  // The day of the month and the weekday are alternatives, unless one of them starts with `*`.
  const isEither = ![day, weekday].some((field) => /^[*?]/.test(field));
  const dated = isEither ? { ...base, weekday: ALWAYS.weekday } : base;
  const parts = day.split(',');
  const numbered = parts.filter((part) => part.toUpperCase() !== 'L');
  return [
    ...(numbered.length ? [{ ...dated, day: valuesOf('day', numbered.join()) }] : []),
    ...(numbered.length < parts.length ? onLastDays(dated) : []),
    ...(isEither ? [base] : []),
  ].filter((calendar) => namesADay(calendar));
}

function intervalOf(text: string): Timetable['interval'] {
  const [every, offset] = [...text.split('/'), '0s'].map((part) => /\D$/.test(part) && parseDuration(part));
  if (typeof every === 'number' && typeof offset === 'number' && every >= 1000 && offset < every)
    return { every, offset };
  throw mistake('needs an interval of a second or more, such as 10m, or 1h/15m for a quarter past');
}

/** Whether Temporal knows the zone. `Intl` also takes offsets, wrong letter case, and abbreviations such as BST for Dhaka. */
export function isZone(timeZone: string): boolean {
  if (/^[^A-Z]|\/[a-z]|^(?!UTC|UCT|GMT|[CEMW]ET|[EMH]ST|PRC|RO[CK])[A-Z]{3}$/.test(timeZone)) return false;
  try {
    const known = new Intl.DateTimeFormat('en', { timeZone }).resolvedOptions().timeZone;
    return known === timeZone || known.toLowerCase() !== timeZone.toLowerCase();
  } catch {
    return false;
  }
}

function timetableOf(cron: string, given: string | undefined): Timetable {
  const [, timezone = given, text] = /^(?:(?:CRON_)?TZ=(\S+)\s+)?([^#]*)/.exec(cron.trim())!;
  if (timezone !== (given ?? timezone)) throw mistake(`names another time zone than ${given}`);
  if (timezone !== undefined && !isZone(timezone)) throw mistake(`is in the unknown time zone ${timezone}`);
  const fields = (SHORTHANDS.get(text.trim()) ?? text).trim().split(/\s+/);
  if (fields[0] === '@every')
    return { calendars: [], interval: intervalOf(fields.slice(1).join(' ')), timezone, isDaily: false };
  if (fields.length !== 5 && fields.length !== 7) {
    // To some schedulers a sixth field is the year, and to others the first is the seconds.
    const has =
      fields.length === 6 ? 'six fields' : `${fields.length} field${fields.length === 1 ? '' : 's'}`;
    throw mistake(
      `has ${has}. Give five, from the minute on, or seven, with seconds first and the year last`,
    );
  }
  const seven = fields.length === 7 ? fields : ['0', ...fields, '*'];
  const calendars = calendarsOf(seven);
  if (!calendars.length) throw mistake('names no time that exists');
  return {
    calendars,
    timezone,
    isDaily: calendars[0].hour.length < 24 && !/[*?/]/.test(seven[0] + seven[1]),
  };
}

/** Reads a cron expression, which may begin with its zone and end in a comment. Throws what is wrong with it. */
export function parseCron(cron: string, timezone?: string): Timetable {
  try {
    return timetableOf(cron, timezone);
  } catch (error) {
    throw error instanceof FanfoldError ? mistake(`The schedule "${cron}" ${error.message}.`) : error;
  }
}

/** What is wrong with a schedule's id, if anything. A run's may have 200 bytes, and Temporal adds a time to this. */
export function scheduleIdMistake(id: string): string | undefined {
  if (id && !id.includes('/') && new TextEncoder().encode(id).length <= 175) return undefined;
  return `A schedule's id must have 1 to 175 bytes and no slash, unlike "${id}".`;
}

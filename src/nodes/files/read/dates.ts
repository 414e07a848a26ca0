import { dateOf } from './serial-numbers';
import type { DateOrder } from './source';

/** The date, as `2027-01-31`, that a text stands for in each order of day and month in which it is possible. */
export type Readings = Partial<Record<DateOrder, string>>;

const LONGEST = 100;
/** A year of two digits above this is in the 1900s, as in `parseTime`. */
const CENTURY_TURN = 60;
const LANGUAGES = ['en', 'de', 'fr', 'es', 'it', 'pt', 'nl'];
/** A time of day is dropped, so the date is the one that was written. */
const TIME =
  /(?:T|,?\s+)\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[ap]m)?\s?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?$/i;
const WEEKDAY = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+/i;
const YEAR_FIRST = /^(\d{4})(?:(\d\d)(\d\d)|[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)[.日]?)$/;
const YEAR_LAST = /^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)$/;
const DAY_THEN_NAME =
  /^(?<day>\d\d?)(?:st|nd|rd|th|\.)?(?: de |[-/ ])?(?<name>\p{L}{3,})\.?,?(?: de |[-/ ])?(?<year>\d{4}|\d\d)$/iu;
const NAME_THEN_DAY =
  /^(?<name>\p{L}{3,})\.?[-/ ](?<day>\d\d?)(?:st|nd|rd|th)?(?:, ?|[-/ ])(?<year>\d{4}|\d\d)$/iu;
const YEAR_THEN_NAME = /^(?<year>\d{4})[-/ ](?<name>\p{L}{3,})[-/ ](?<day>\d\d?)$/u;
/** From 1927 on. A smaller number is more likely a year, or no date at all. */
const SERIAL = /^\d{5}(?:[.,]\d+)?$/;

let monthNames: string[][] | undefined;

/** From 1 to 12, or NaN unless the name starts the name of just one month. */
function monthNamed(name: string): number {
  monthNames ??= Array.from({ length: 12 }, (_, month) =>
    LANGUAGES.map((language) =>
      new Date(2000, month).toLocaleString(language, { month: 'long' }).toLowerCase(),
    ),
  );
  const start = name.toLowerCase();
  const months = monthNames.flatMap((names, at) =>
    names.some((each) => each.startsWith(start)) ? [at + 1] : [],
  );
  return months.length === 1 ? months[0] : NaN;
}

function isoDate(year: string, month: string | number, day: string): string | undefined {
  const century = year.length > 2 ? '' : Number(year) > CENTURY_TURN ? '19' : '20';
  const text = `${century}${year}-${String(month).padStart(2, '0')}-${day.padStart(2, '0')}`;
  // 30 February would be taken for a day in March.
  return new Date(`${text}T00:00Z`).getUTCDate() === Number(day) ? text : undefined;
}

export function readingsOf(cell: string, countsFrom1904 = false): Readings {
  if (cell.length > LONGEST) return {};
  const either = (date: string | undefined): Readings => ({ dmy: date, mdy: date });
  const text = cell.replace(/\s+/g, ' ').replace(TIME, '').replace(WEEKDAY, '');
  let parts = YEAR_FIRST.exec(text);
  if (parts) return either(isoDate(parts[1], parts[2] ?? parts[4], parts[3] ?? parts[5]));
  if ((parts = YEAR_LAST.exec(text)))
    return { dmy: isoDate(parts[3], parts[2], parts[1]), mdy: isoDate(parts[3], parts[1], parts[2]) };
  if (SERIAL.test(text)) return either(dateOf(parseInt(text), countsFrom1904, false));
  const named = (DAY_THEN_NAME.exec(text) ?? NAME_THEN_DAY.exec(text) ?? YEAR_THEN_NAME.exec(text))?.groups;
  return either(named && isoDate(named.year, monthNamed(named.name), named.day));
}

/** The order of day and month, if the text is a date in only one. */
export function orderShownBy({ dmy, mdy }: Readings): DateOrder | undefined {
  if (!dmy === !mdy) return undefined;
  return dmy ? 'dmy' : 'mdy';
}

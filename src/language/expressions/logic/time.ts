import type { Json } from '../../../platform/values/value';
import { invalidArguments } from './fault';

export const UNIT_MS = {
  days: 86_400_000,
  hours: 3_600_000,
  minutes: 60_000,
  seconds: 1000,
  milliseconds: 1,
};

const DATETIME = /^(\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d)(\.\d{1,9})?(Z|[+-]\d\d:\d\d)?$/;
const DURATION = /^(-)?(?=\d)(?:(\d{1,9})d:?)?(?:(\d{1,9})h:?)?(?:(\d{1,9})m:?)?(?:(\d{1,12})s)?$/;

/** Milliseconds since 1970 of an ISO 8601 date and time. One without an offset is in UTC. */
export function instantIn(value: Json | undefined): number | undefined {
  const match = typeof value === 'string' && value[10] === 'T' && DATETIME.exec(value);
  if (!match) return undefined;
  const [, date, time, fraction = '0', offset = 'Z'] = match;
  const instant = Date.parse(`${date}T${time}${offset}`);
  // Date.parse takes 30 February for a day in March.
  if (Number.isNaN(instant) || new Date(date).getUTCDate() !== Number(date.slice(8))) return undefined;
  return instant + Number(fraction) * 1000;
}

export function formatInstant(instant: number): string {
  const date = new Date(Math.round(instant));
  const year = date.getUTCFullYear();
  if (!(year >= 0 && year <= 9999)) throw invalidArguments('the date is outside the years 0 to 9999');
  return date.toISOString().replace('.000Z', 'Z');
}

/** Milliseconds of a duration such as `1d:2h:3m:4s` or `90m`. */
export function durationIn(value: Json | undefined): number | undefined {
  const match = typeof value === 'string' && DURATION.exec(value);
  if (!match) return undefined;
  const [days, hours, minutes, seconds] = match.slice(2).map((digits) => Number(digits ?? 0));
  return (match[1] ? -1000 : 1000) * (((days * 24 + hours) * 60 + minutes) * 60 + seconds);
}

export function formatDuration(duration: number): string {
  const length = Math.abs(duration);
  if (!(length <= Number.MAX_SAFE_INTEGER)) throw invalidArguments('the duration is too long');
  const count = (unit: number, within: number): number => Math.floor((length % within) / unit);
  const { days, hours, minutes, seconds } = UNIT_MS;
  const sign = duration <= -seconds ? '-' : '';
  return `${sign}${count(days, Infinity)}d:${count(hours, days)}h:${count(minutes, hours)}m:${count(seconds, minutes)}s`;
}

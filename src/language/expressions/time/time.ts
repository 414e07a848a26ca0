import { DateTime, FixedOffsetZone, IANAZone, type Zone } from 'luxon';
import { didYouMean } from '../../../platform/values/suggest';
import type { ValueObject } from '../../../platform/values/value';
import { asInteger, asNumber } from '../expect';
import { Fault, quoted } from '../fault';
import { Pattern } from './pattern';

const CALENDAR_UNITS = ['years', 'months', 'days'];
const UNITS = [...CALENDAR_UNITS, 'hours', 'minutes', 'seconds'];
/** ISO 8601 also has times without a date, and years alone. Those name no instant. */
const WHOLE_DATE = /^(?:[+-]\d\d)?\d{4}-?(?:\d\d-?\d\d|\d{3}|W\d\d-?\d)(?:T|$)/;
/** Text of so many digits is no date in ISO 8601. */
const UNIX_TEXT = /^\d{9,}(?:\.\d+)?$/;
/** The end of the year 9999. */
const LAST_SECOND = 253_402_300_799;
const LONGEST_TEXT = 200;

function zoneOf(name = 'UTC'): Zone {
  if (name === 'UTC') return FixedOffsetZone.utcInstance;
  const zone = name.length <= LONGEST_TEXT && IANAZone.create(name);
  if (zone && zone.isValid) return zone;
  throw new Fault(`${quoted(name)} is not a time zone`, {
    hint: ' Use an IANA name, such as Europe/Berlin.',
  });
}

/** Of a local time that a day has twice, the first. Luxon would go by the season in which it is asked. */
function earliest(time: DateTime): DateTime {
  return time.zone.isUniversal ? time : time.getPossibleOffsets().reduce((a, b) => (b < a ? b : a));
}

/** ISO 8601 text, or Unix seconds. */
export type Time = string | number;

function fromSeconds(seconds: number, zone: Zone): DateTime {
  if (Math.abs(seconds) <= LAST_SECOND) return DateTime.fromMillis(Math.round(seconds * 1000), { zone });
  throw new Fault('as Unix seconds, the number is outside the years 0 to 9999', {
    hint: ' Divide milliseconds by 1000.',
  });
}

/** A time without an offset is one in the zone. */
function instantOf(text: Time, zone: Zone): DateTime {
  if (typeof text === 'number' || UNIX_TEXT.test(text)) return fromSeconds(Number(text), zone);
  // Databases put a space before the time of day.
  const iso = text.replace(' ', 'T');
  const time =
    iso.length <= LONGEST_TEXT && WHOLE_DATE.test(iso) && DateTime.fromISO(iso, { zone, setZone: true });
  if (time && time.isValid) return earliest(time).setZone(zone);
  throw new Fault(`${quoted(text)} is not a time in ISO 8601`, {
    hint: ' Read other forms with parseTime().',
  });
}

function spelled(time: DateTime): string {
  if (time.isValid && time.year >= 0 && time.year <= 9999) return time.toJSDate().toISOString();
  throw new Fault('the time is outside the years 0 to 9999');
}

export function parseTime(text: string, format: string, zoneName?: string): string {
  const zone = zoneOf(zoneName);
  const parts = Pattern.of(format).read(text);
  if (!parts) throw new Fault(`${quoted(text)} does not have the format ${quoted(format)}`);
  const { offset, weekday, half, hourOfHalf, ...fields } = parts;
  if (half !== undefined) fields.hour = half * 12 + hourOfHalf!;
  const time =
    !Object.values(parts).some(Number.isNaN) &&
    DateTime.fromObject(fields, { zone: offset === undefined ? zone : FixedOffsetZone.instance(offset) });
  if (!time || !time.isValid || (weekday ?? time.weekday) !== time.weekday)
    throw new Fault(`${quoted(text)} is not a possible date and time`);
  return spelled(earliest(time));
}

export function formatTime(text: Time, format: string, zoneName?: string): string {
  return Pattern.of(format).write(instantOf(text, zoneOf(zoneName)));
}

export function addTime(text: Time, amounts: ValueObject, zoneName?: string): string {
  const duration: Record<string, number> = {};
  for (const [unit, amount] of Object.entries(amounts)) {
    if (!UNITS.includes(unit)) {
      throw new Fault(`${quoted(unit)} is not a unit`, {
        hint: didYouMean(unit, UNITS) || ` The units are ${UNITS.join(', ')}.`,
      });
    }
    duration[unit] = CALENDAR_UNITS.includes(unit) ? asInteger(amount) : asNumber(amount);
    if (Math.abs(duration[unit]) > Number.MAX_SAFE_INTEGER) throw new Fault(`that is too many ${unit}`);
  }
  const { hours = 0, minutes = 0, seconds = 0, ...calendar } = duration;
  // Rounded here, or 1.001 seconds would be cut to 1000 ms.
  const milliseconds = Math.round((hours * 3600 + minutes * 60 + seconds) * 1000);
  return spelled(instantOf(text, zoneOf(zoneName)).plus({ ...calendar, milliseconds }));
}

export function secondsBetween(from: Time, to: Time): number {
  const [start, end] = [from, to].map((text) => instantOf(text, zoneOf()).toMillis());
  return (end - start) / 1000;
}

import type { temporal } from '@temporalio/proto';
import { IANAZone } from 'luxon';

type Calendar = temporal.api.schedule.v1.IStructuredCalendarSpec;
type Ranges = temporal.api.schedule.v1.IRange[] | null | undefined;

const MINUTE_MS = 60_000;
const WEEK_MS = 7 * 24 * 60 * MINUTE_MS;
/** In this time, a change on "the last Sunday" falls on each day of the month that it can. */
const WEEKS_AHEAD = 12 * 53;
const HOURS = Array.from({ length: 24 }, (_, hour) => hour);

/** A warning if the calendars name a local time that a day to come lacks, or has twice. */
export function clockChangeWarning(
  calendars: Calendar[],
  zoneName: string,
  from = Date.now(),
): string | undefined {
  // What runs every hour is not meant for a time of day.
  const timed = calendars.filter(({ hour }) => !HOURS.every((each) => holds(hour, each)));
  const zone = IANAZone.create(zoneName);
  if (!timed.length || !zone.isValid) return undefined;

  for (const { at, before, after } of clockChanges(zone, from)) {
    for (let offset = Math.min(before, after); offset < Math.max(before, after); offset++) {
      const local = new Date(at + offset * MINUTE_MS);
      if (!timed.some((calendar) => names(calendar, local))) continue;
      const [day, time] = local.toISOString().slice(0, 16).split('T');
      const trouble =
        after > before
          ? `${zoneName} has no ${time} on ${day}, when its clocks go forward, so that run is skipped`
          : `${zoneName} has ${time} twice on ${day}, when its clocks go back, so it may run twice`;
      return `${trouble}. Choose another time of day, or UTC.`;
    }
  }
}

/** Each instant at which the zone's offset changes, with the offsets in minutes. */
function* clockChanges(
  zone: IANAZone,
  from: number,
): Iterable<{ at: number; before: number; after: number }> {
  const start = from - (from % MINUTE_MS);
  for (let week = 0, before = zone.offset(start); week < WEEKS_AHEAD; week++) {
    let [early, late] = [start + week * WEEK_MS, start + (week + 1) * WEEK_MS];
    const after = zone.offset(late);
    if (after === before) continue;
    while (late - early > MINUTE_MS) {
      const middle = early + Math.floor((late - early) / 2 / MINUTE_MS) * MINUTE_MS;
      if (zone.offset(middle) === before) early = middle;
      else late = middle;
    }
    yield { at: late, before, after };
    before = after;
  }
}

/** `local` has the wall clock's time in its UTC fields. */
function names({ minute, hour, dayOfMonth, month, dayOfWeek, year }: Calendar, local: Date): boolean {
  return (
    holds(minute, local.getUTCMinutes()) &&
    holds(hour, local.getUTCHours()) &&
    holds(dayOfMonth, local.getUTCDate()) &&
    holds(month, local.getUTCMonth() + 1) &&
    holds(dayOfWeek, local.getUTCDay()) &&
    (!year?.length || holds(year, local.getUTCFullYear()))
  );
}

function holds(ranges: Ranges, value: number): boolean {
  return (ranges ?? []).some(({ start, end, step }) => {
    const first = start ?? 0;
    return value >= first && value <= Math.max(first, end ?? 0) && (value - first) % (step || 1) === 0;
  });
}

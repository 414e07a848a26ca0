import { IANAZone } from 'luxon';
import { ALWAYS, type Calendar } from '../../platform/values/cron';

const MINUTE_MS = 60_000;
const WEEK_MS = 7 * 24 * 60 * MINUTE_MS;
const END = Date.UTC(ALWAYS.year.at(-1)! + 1, 0);

/** Calendars of single days, which differ from each other in more than the year. */
class Days {
  private readonly byTime = new Map<string, Calendar>();

  get calendars(): Calendar[] {
    return [...this.byTime.values()];
  }

  /** `local` has the wall clock's time in its UTC fields. */
  add(local: Date, second: number[]): void {
    const [month, day, hour, minute] = [
      local.getUTCMonth() + 1,
      local.getUTCDate(),
      local.getUTCHours(),
      local.getUTCMinutes(),
    ];
    const key = JSON.stringify([month, day, hour, minute, second]);
    if (!this.byTime.has(key))
      this.byTime.set(key, {
        ...ALWAYS,
        second,
        minute: [minute],
        hour: [hour],
        day: [day],
        month: [month],
        year: [],
      });
    this.byTime.get(key)!.year.push(local.getUTCFullYear());
  }
}

/**
 * Temporal passes over a local time that the clocks skip, and may take twice one that they repeat. So on those days
 * such a time is left out, and another is added that the day has once: later by the length of the change, or
 * earlier if that would be tomorrow.
 */
export function aroundClockChanges(
  calendars: Calendar[],
  zoneName: string,
  from = Date.now(),
): { leftOut: Calendar[]; added: Calendar[] } {
  const [leftOut, added] = [new Days(), new Days()];
  // From a week ago, since a change may be under way.
  for (const { at, before, after } of clockChanges(IANAZone.create(zoneName), from - WEEK_MS)) {
    const shiftMs = Math.abs(after - before) * MINUTE_MS;
    for (let offset = Math.min(before, after); offset < Math.max(before, after); offset++) {
      const local = new Date(at + offset * MINUTE_MS);
      const { second } = calendars.find((calendar) => names(calendar, local)) ?? {};
      if (!second) continue;
      const later = new Date(local.getTime() + shiftMs);
      leftOut.add(local, second);
      added.add(
        later.getUTCDate() === local.getUTCDate() ? later : new Date(local.getTime() - shiftMs),
        second,
      );
    }
  }
  return { leftOut: leftOut.calendars, added: added.calendars };
}

/** Each instant at which the zone's offset changes, with the offsets in minutes. */
function* clockChanges(
  zone: IANAZone,
  from: number,
): Iterable<{ at: number; before: number; after: number }> {
  const start = from - (from % MINUTE_MS);
  for (let week = start, before = zone.offset(start); week + WEEK_MS < END; week += WEEK_MS) {
    let [early, late] = [week, week + WEEK_MS];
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

function names({ minute, hour, day, month, weekday, year }: Calendar, local: Date): boolean {
  return (
    minute.includes(local.getUTCMinutes()) &&
    hour.includes(local.getUTCHours()) &&
    day.includes(local.getUTCDate()) &&
    month.includes(local.getUTCMonth() + 1) &&
    weekday.includes(local.getUTCDay()) &&
    year.includes(local.getUTCFullYear())
  );
}

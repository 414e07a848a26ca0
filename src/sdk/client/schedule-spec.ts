import { DAYS_OF_WEEK, MONTHS, type CalendarSpec, type ScheduleSpec } from '@temporalio/client';
import { ALWAYS, type Calendar, type Timetable } from '../../platform/values/cron';
import { aroundClockChanges } from './clock-changes';

function calendarSpec(calendar: Calendar): CalendarSpec {
  const field = <T = number>(name: keyof Calendar, convert = (value: number) => value as T): '*' | T[] =>
    calendar[name].length === ALWAYS[name].length ? '*' : calendar[name].map(convert);
  return {
    second: field('second'),
    minute: field('minute'),
    hour: field('hour'),
    dayOfMonth: field('day'),
    month: field('month', (month) => MONTHS[month - 1]),
    dayOfWeek: field('weekday', (weekday) => DAYS_OF_WEEK[weekday]),
    year: field('year'),
  };
}

/** A timetable as Temporal takes it. */
export function scheduleSpec({ calendars, interval, timezone, isDaily }: Timetable): ScheduleSpec {
  if (interval) return { intervals: [interval] };
  const { leftOut = [], added = [] } = timezone && isDaily ? aroundClockChanges(calendars, timezone) : {};
  return { calendars: [...calendars, ...added].map(calendarSpec), skip: leftOut.map(calendarSpec), timezone };
}

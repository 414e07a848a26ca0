import { DateTime } from 'luxon';
import { useWorker } from '../support/fanfold';
import { constant } from '../support/pipelines';

const engine = useWorker();
/** The next leap year. */
const YEAR = (Math.floor(new Date().getUTCFullYear() / 4) + 1) * 4;

/** The local times at which Temporal will start a schedule, in that year. */
async function timesOf(cron: string, zone = 'UTC', year = YEAR) {
  const { id } = await engine.client.schedules.create(engine.sandbox.pipeline([constant('One', 1)]), {
    cron,
    timezone: zone,
  });
  const { workflowService, options } = await engine.sandbox.temporal();
  const start = (of: number): any => ({
    seconds: DateTime.fromObject({ year: of }, { zone }).toSeconds() - 1,
  });
  const { startTime } = await workflowService.listScheduleMatchingTimes({
    namespace: options.namespace,
    scheduleId: id,
    startTime: start(year),
    endTime: start(year + 1),
  });
  await engine.client.schedules.delete(id);
  return startTime.map(({ seconds }) => DateTime.fromSeconds(Number(seconds), { zone }));
}

const daysOf = (year: number) =>
  Array.from({ length: DateTime.utc(year).daysInYear }, (_, days) => DateTime.utc(year).plus({ days }));
const dates = (times: DateTime[]) => times.map((time) => time.toISODate());

test.each([
  ['30 2 * * *', 'Europe/Berlin'],
  ['30 1 * * *', 'America/New_York'],
  ['0 2 * * *', 'America/New_York'],
  ['@daily', 'America/Santiago'],
  ['30 23 * * *', 'America/Santiago'],
  ['15 2 * * *', 'Australia/Lord_Howe'],
  ['45 1 * * *', 'Australia/Lord_Howe'],
])('"%s" in %s runs once on every day', async (cron, zone) => {
  expect(dates(await timesOf(cron, zone))).toEqual(dates(daysOf(YEAR)));
});

test.each<[string, (day: DateTime) => boolean]>([
  ['0 18 L * *', (day) => day.day === day.daysInMonth],
  [
    '0 18 15,L feb-APR *',
    (day) => [15, day.daysInMonth].includes(day.day) && day.month >= 2 && day.month <= 4,
  ],
  ['0 6 L * MON # a note', (day) => day.day === day.daysInMonth || day.weekday === 1],
  ['0 6 */2 * 6-7', (day) => day.day % 2 === 1 && day.weekday >= 6],
  ['@every 1d/6h', () => true],
])('"%s" names its days', async (cron, holds) => {
  for (const year of [YEAR, YEAR + 1])
    expect(dates(await timesOf(cron, 'UTC', year))).toEqual(dates(daysOf(year).filter(holds)));
});

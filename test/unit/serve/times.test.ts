import { clockChangeWarning } from '../../../src/sdk/client/clock-changes';
import { temporalCrons } from '../../../src/platform/values/cron';

test.each([
  ['0 6 1 * MON', ['0 6 * * MON', '0 6 1 * *']],
  ['0 0 6 1,15 * 1-5 2030', ['0 0 6 * * 1-5 2030', '0 0 6 1,15 * * 2030']],
  ['CRON_TZ=Asia/Tokyo 0 6 1 * 1 # note', ['CRON_TZ=Asia/Tokyo 0 6 * * 1', 'CRON_TZ=Asia/Tokyo 0 6 1 * *']],
  ['0 6 */2 * MON', ['0 6 */2 * MON']],
  ['0 6 1 * ?', ['0 6 1 * ?']],
  ['@every 10m', ['@every 10m']],
])('"%s" is given to Temporal as %j', (cron, expressions) => {
  expect(temporalCrons(cron)).toEqual(expressions);
});

const span = (start, end = start) => [{ start, end }];
const at = (hour, minute, more = {}) => ({
  ...{
    hour: span(hour),
    minute: span(minute),
    dayOfMonth: span(1, 31),
    month: span(1, 12),
    dayOfWeek: span(0, 6),
  },
  ...more,
});

test.each([
  ['Europe/Berlin', at(2, 0), 'no 02:00 on 2027-03-28'],
  ['Europe/Berlin', at(3, 0), undefined],
  ['Europe/Berlin', at(1, 59), undefined],
  ['America/New_York', at(1, 30), '01:30 twice on 2027-11-07'],
  ['America/New_York', at(2, 30, { dayOfWeek: span(1, 5) }), undefined],
  ['America/New_York', at(0, 30, { hour: span(0, 23) }), undefined],
  ['America/Santiago', at(0, 0), 'no 00:00'],
  ['Australia/Lord_Howe', at(2, 15), 'no 02:15'],
  ['Australia/Lord_Howe', at(2, 45), undefined],
  ['Asia/Tokyo', at(2, 0), undefined],
])('a time in %s: case %#', (zone, calendar, warning) => {
  expect(clockChangeWarning([calendar], zone, Date.UTC(2027, 0, 1))).toEqual(
    warning && expect.stringContaining(warning),
  );
});

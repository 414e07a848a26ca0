import { validate } from '../../../src/sdk/client/validate';
import { set } from '../pipeline/documents';

const findings = (triggers: object[], more?: object) =>
  validate({
    name: 'job',
    nodes: [set('One')],
    triggers: triggers.map((each) => ({ type: 'schedule', ...each })),
    ...more,
  } as any).findings;

test.each<[object, RegExp]>([
  [{ cron: '0 18 32 * *' }, /"32" for the day of the month/],
  [{ cron: '0 5-1 * * *' }, /"5-1" for the hour/],
  [{ cron: '*/0 * * * *' }, /for the minute/],
  [{ cron: '0 0 * JU *' }, /for the month/],
  [{ cron: '0 0 * * L' }, /for the weekday/],
  [{ cron: '0 0 30 2 *' }, /no time that exists/],
  [{ cron: '0 0 0 1 1 * 2020' }, /still to come/],
  [{ cron: '@often' }, /1 field/],
  [{ cron: '@every 10' }, /interval/],
  [{ cron: '@every 1h/2h' }, /interval/],
  [{ cron: 'TZ=Asia/Tokyo @daily', timezone: 'UTC' }, /another time zone/],
  [{ cron: '@daily', timezone: 'europe/berlin' }, /IANA/],
  [{ cron: '@daily', timezone: 'BST' }, /IANA/],
  [{ cron: '@daily', id: 'a/b' }, /no slash/],
])('validate refuses the schedule %j', (trigger, message) => {
  expect(findings([trigger])).toMatchObject([
    { code: 'INVALID', message: expect.stringMatching(message), line: expect.any(Number) },
  ]);
});

test('and one whose id is taken, or whose input breaks the schema', () => {
  const input = { type: 'object', required: ['day'] };
  expect(
    findings([{ cron: '@daily' }, { cron: '@daily', id: 'job', input: { day: 1 } }], { input }),
  ).toMatchObject([
    { message: expect.stringContaining('could start no run') },
    { message: expect.stringContaining('stands twice') },
  ]);
});

import { stepsOf } from '../../../src/apps/ui/runs/trace';

const place = (task_id: string, element_index?: number, workflow_id = 'w') => ({
  workflow_id,
  task_id,
  element_index,
});
const ran = (...at: Parameters<typeof place>) => ({ ...place(...at), result: 'executed' });
const entry = (status: number, ...at: Parameters<typeof place>) => ({ ...place(...at), status, changes: [] });
const error = (...at: Parameters<typeof place>) => ({ ...place(...at), message: 'refused' });

function shown(steps: object[] | undefined, audit_trail: object[], errors: object[], omitted?: object) {
  const report: any = { message: { audit_trail, errors }, trace: steps && { steps }, omitted };
  return stepsOf(report).map(({ task, elementIndex = '', status }) => `${task}${elementIndex} ${status}`);
}

test('an element that ended its workflow is shown in its place, though later workflows ran', () => {
  const skipped = { ...place('skip'), result: 'skipped' };
  const steps = [ran('first'), skipped, ran('next', undefined, 'v')];
  const audit = [entry(200, 'first'), entry(500, 'send', 0), entry(200, 'next', undefined, 'v')];
  expect(shown(steps, audit, [error('send', 0)])).toEqual([
    'first completed',
    'skip skipped',
    'send0 failed',
    'next completed',
  ]);
});

test('each failed step has its own reason, also in a loop and where its errors name no task', () => {
  const sweep = (status: number, loop_counter: number) => ({ ...entry(status, 'send'), loop_counter });
  const audit_trail = [sweep(500, 0), sweep(200, 1), sweep(500, 2), entry(400, 'check')];
  const errors = [
    { ...error('send'), message: 'first' },
    { ...error('send'), message: 'second' },
    { message: 'no name' },
  ];
  const steps = stepsOf({ message: { audit_trail, errors } } as any);
  expect(steps.map((step) => step.error)).toEqual(['first', undefined, 'second', 'no name']);
});

test('a step whose audit entry was not kept is never shown as a success', () => {
  const steps = [ran('send', 0), ran('send', 1), ran('send', 2)];
  const rest = [[entry(200, 'send', 2)], [error('send', 1)], { auditEntries: 2 }] as const;
  expect(shown(steps, [...rest[0]], [...rest[1]], rest[2])).toEqual([
    'send0 unknown',
    'send1 failed',
    'send2 completed',
  ]);
  expect(shown(undefined, [...rest[0]], [...rest[1]], rest[2])).toEqual(['send1 failed', 'send2 completed']);
});

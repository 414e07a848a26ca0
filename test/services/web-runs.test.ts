import { useWebApp } from '../support/browser';
import { until } from '../support/fanfold';

const app = useWebApp();
const { button, field, sees, start, tile } = app;

const call = (name: string, body: unknown) => ({
  name,
  type: 'http',
  config: { method: 'POST', url: '{{ $vars.api }}', body },
});
const slowLoop = {
  name: 'Each',
  type: 'forEach',
  config: { sourceArray: '{{ 1..5000 }}' },
  body: [call('Send', { id: '{{ $item }}', delayMs: 100 })],
};
const rowOf = (id: string) => app.page.getByRole('row').filter({ hasText: id });

test('says what to do when there are no runs, and when a run does not exist', async () => {
  await app.open('runs');
  await sees('No runs yet');
  await app.open('runs', 'nothing/like this?');
  await sees('There is no run "nothing/like this?"');
});

test('stops a run from a seventh tab', async () => {
  const run = await start([{ name: 'Long', type: 'wait', config: { duration: '1h' } }]);
  for (let tab = 0; tab < 6; tab++) {
    const other = await app.page.context().newPage();
    await other.setViewportSize({ width: 200, height: 100 });
    await other.goto(`${app.url}#/runs?id=${run.id}`);
    await other.getByLabel('Run status').waitFor();
  }
  await app.page.bringToFront();
  await app.open('runs', run.id);
  await button('Stop').click();
  await app.endsAs('Stopped');
});

test('shows a pause and a Stop wherever the run is shown', async () => {
  const run = await start([slowLoop, { name: 'After', type: 'wait', config: { duration: '1h' } }]);
  await app.open('runs', run.id);
  await tile('Send')
    .getByText(/^\d+x$/)
    .waitFor();
  await button('Pause').click();
  await app.endsAs('Paused');
  await tile('Each').getByRole('img', { name: 'Paused' }).waitFor();
  await app.open('runs');
  await rowOf(run.id).getByText('Paused').waitFor();
  await rowOf(run.id)
    .getByText(/of 5,000/)
    .waitFor();

  await app.page.goBack();
  await button('Resume').click();
  await sees(/items\/s · about .* left/, 'Pace');
  await tile('Send').click();
  await sees('"delayMs": 100', 'Live captures');
  await app.shoot('live');
  await button('Stop').click();
  await app.endsAs('Stopping');
  await app.page.reload();
  await app.endsAs('Stopping');
  expect(await button('Resume').isEnabled()).toBe(false);
});

test('raises a budget, tunes a loop, and lists the items that a Stop interrupted', async () => {
  const { api } = app.sandbox;
  const config = { sourceArray: '{{ 1..50 }}', budget: { cost: 1, limit: 2 } };
  const run = await start([
    { ...slowLoop, config, body: [call('Send', { id: '{{ $item }}', hang: '{{ $item > 3 }}' })] },
  ]);
  await app.open('runs', run.id);
  await sees(/has spent [23], which uses up its budget/);
  await app.shoot('budget');
  await field('Budget').fill('100');
  await button('Tune').click();
  await app.endsAs('Running');
  await tile('Each').click();
  await field('Concurrency').fill('3');
  await button('Tune').click();
  await until(() => api.sent('hang').filter(Boolean).length === 3);
  await button('Stop').click();
  await app.endsAs('Stopped');
  await field('Item status').selectOption('interrupted');
  await sees(/^3 items found$/);
  await button('Retry 47 unfinished items').waitFor();
});

test('says so while the server is away, and when nothing runs a run', async () => {
  const { sandbox } = app;
  const run = await start([{ name: 'Long', type: 'wait', config: { duration: '1h' } }]);
  await app.open('runs', run.id);
  await tile('Long').waitFor();
  await app.server.kill();
  await app.endsAs('Unknown');
  const clock = await field('Duration').textContent();
  await button('Stop').click();
  await sees('it is not known whether that was done');

  const command = sandbox.start(
    'run',
    sandbox.file([call('Send', { id: 'left', hang: true })]),
    '--id',
    'left',
  );
  await until(() => sandbox.api.sent().includes('left'));
  await command.kill();
  expect(await field('Duration').textContent()).toBe(clock);

  await app.serve();
  await app.endsAs('Running');
  await until(async () => (await app.page.getByRole('alert').count()) === 0);
  await app.open('runs', 'left');
  await app.endsAs('Nothing runs it');
  await app.shoot('stranded');
  await button('Resume').click();
  await app.endsAs('Running');
});

test('starts from a form made of the input schema, answers an approval, and shows the state', async () => {
  const pipeline = {
    name: 'asks',
    input: { type: 'object', properties: { day: { type: 'string' }, rows: { type: 'integer', default: 2 } } },
    state: { last: null },
    nodes: [
      { name: 'Ask', type: 'approval', config: { show: '{{ $trigger.result }}' } },
      { name: 'Keep', type: 'setState', config: { values: { last: '{{ $node["Ask"].result }}' } } },
    ],
  };
  await app.open('pipelines', app.sandbox.write('asks.json', pipeline));
  await field('day').fill('12');
  await app.shoot('start-form');
  await button('Test all items').click();
  await app.endsAs('Waiting for approval');
  await sees('{"day":"12","rows":2}');
  await app.shoot('approval');
  await field('Input or reason').fill('fine');
  await button('Approve').click();
  await sees('Committed');
  await button('Show the pipeline’s state').click();
  await sees('"last": "fine"', 'State now');

  await button('Test all items').click();
  await field('Input or reason').fill('too many');
  await button('Reject').click();
  await app.endsAs('Failed');
  await sees('too many', 'Inspector');
  await sees('Not committed');
});

test('shows a dataflow run as its steps, and says what was not recorded', async () => {
  const mappings = [{ path: 'data.total', logic: { '*': [6, 7] } }];
  const tasks = [
    { id: 'multiply', name: 'Multiply', function: { name: 'map', input: { mappings } } },
    { id: 'never', name: 'Never', condition: false, function: { name: 'map', input: { mappings } } },
    {
      id: 'divide',
      name: 'Divide',
      function: { name: 'map', input: { mappings: [{ path: 'data.x', logic: { '/': ['x', 0] } }] } },
    },
  ];
  const client = await app.sandbox.connect();
  const workflow = { id: 'sums', name: 'Sums', tasks };
  await app.open('runs', (await client.startDataflow(workflow, { trace: true })).id);
  const steps = field('Trace').getByRole('listitem');
  await steps.first().waitFor();
  expect(await steps.nth(0).getByRole('cell').allTextContents()).toEqual(['data.total', 'null', '42']);
  expect(await steps.nth(1).textContent()).toMatch(/never.*skipped/);
  expect(await steps.nth(2).getByRole('img').getAttribute('aria-label')).toBe('Failed');

  await app.open('runs', (await client.startDataflow(workflow, { audit: 1, capture_changes: false })).id);
  await sees('kept no audit entry for 1 earlier step');
  await sees('did not record its changes');
  expect(await field('Trace').textContent()).not.toContain('0 changes');
});

test('shows the element that failed in a fan-out which went on, with its number', async () => {
  const input = {
    connector: 'api',
    method: 'POST',
    path: '/',
    body: { statuses: [{ var: 'temp_data.status' }] },
  };
  const task = { id: 'send', name: 'Send', continue_on_error: true, function: { name: 'http_call', input } };
  const tasks = [{ ...task, for_each: { over: [200, 400, 200], as: 'status' } }];
  app.sandbox.api.mended = false;
  const run = await (
    await app.sandbox.connect()
  ).startDataflow({ id: 'fan', name: 'Fan', tasks }, { trace: true });
  await app.open('runs', run.id);
  await sees('send, element 1: ', 'Message');
  const signOf = (element: number) =>
    field('Trace')
      .getByRole('listitem')
      .filter({ hasText: `element ${element}` })
      .getByRole('img')
      .getAttribute('aria-label');
  expect(await Promise.all([0, 1, 2].map(signOf))).toEqual(['Completed', 'Failed', 'Completed']);
  await app.shoot('trace');
});

test('keeps twenty nodes readable at 1280 px, and an id on one line of the list at 900', async () => {
  const nodes = Array.from({ length: 20 }, (_, at) => ({
    name: `Node ${at}`,
    type: 'set',
    config: { value: at },
  }));
  const run = await start(nodes, {}, { id: 'push-customers-8f3a01c2', limit: 1 });
  await app.page.setViewportSize({ width: 1280, height: 800 });
  await app.open('runs', run.id);
  await app.endsAs('Completed');
  await until(async () => {
    const canvas = (await field('Canvas').boundingBox())!;
    const boxes = await Promise.all(nodes.map(({ name }) => tile(name).boundingBox()));
    return boxes.every(
      (box) =>
        box &&
        box.width >= 120 &&
        box.x + box.width <= canvas.x + canvas.width &&
        box.y + box.height <= canvas.y + canvas.height,
    );
  }, 'every tile to be in view, at three quarters of its size');
  await app.shoot('twenty');

  await app.page.setViewportSize({ width: 900, height: 800 });
  await app.open('runs');
  await rowOf(run.id).getByText('Trial').waitFor();
  expect(
    await rowOf(run.id)
      .getByRole('link', { name: run.id })
      .evaluate((link) => link.getClientRects().length),
  ).toBe(1);
});

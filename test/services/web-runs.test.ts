import { useWebApp } from '../support/browser';
import { until } from '../support/fanfold';

const app = useWebApp();
const { button, field, sees, tile } = app;

const loop = (name: string, config: object, ...body: object[]) => ({ name, type: 'forEach', config, body });
const set = (name: string, value: unknown) => ({ name, type: 'set', config: { value } });
const call = (name: string, body: unknown, when?: string) => ({
  name,
  type: 'http',
  when,
  config: { method: 'POST', url: '{{ $vars.api }}', body },
});

async function start(nodes: object[], more?: object) {
  app.sandbox.api.mended = false;
  app.sandbox.api.calls = [];
  return (await app.sandbox.connect()).start(app.sandbox.pipeline(nodes, more));
}

async function goTo(iteration: string) {
  await field('Go to iteration').fill(iteration);
  await field('Go to iteration').press('Enter');
}

test('says what to do when there are no runs, and when a run does not exist', async () => {
  await app.open('runs');
  await sees('No runs yet');
  await app.shoot('empty');
  await app.open('runs', 'nothing/like this?');
  await sees('There is no run "nothing/like this?"');
});

test('watches a loop of 20,000 items, finds the one that failed, and retries it', async () => {
  const { api } = app.sandbox;
  const run = await start(
    [
      loop(
        'Each order',
        { sourceArray: '{{ 1..20000 }}', itemName: 'order', concurrency: 4, errorMode: 'continue' },
        set('Price', { order: '{{ $order }}', total: '{{ $order * 2 }}' }),
        call(
          'Flag',
          {
            id: '{{ $order }}',
            statuses: ['{{ $order == 14001 ? 422 : 200 }}'],
            hang: '{{ $order == 16000 }}',
          },
          '{{ $order in [14001, 16000] }}',
        ),
      ),
      set('Summary', '{{ $node["End Each order"]._metadata.successCount }}'),
    ],
    { name: 'price-orders' },
  );
  // A page that watched from the very start might capture iteration 6, which is looked for below.
  await until(async () => (await run.report()).nodes['Each order']?.items?.succeeded > 100);
  await app.open('runs');
  await app.page.getByRole('link', { name: run.id }).click();

  // One item hangs, so the loop stays open for as long as the test needs.
  await tile('Price')
    .getByText(/^1\d{4}x$/)
    .waitFor();
  await tile('Price').click();
  await sees(/Live view keeps \d+ of [\d,]+ iterations/);
  await goTo('3');
  await sees('Iteration 3 of 20,000');
  await sees('"total": 6', 'Output');
  await goTo('6');
  await sees('Iteration 5 of 20,000');
  await app.shoot('live');

  await until(() => api.sent().includes(16000));
  api.release();
  await app.endsAs('Completed with errors');
  await tile('Price').getByText('20000x').waitFor();
  await button('Every iteration').click();
  await goTo('12,345');
  await sees('Iteration 12,345 of 20,000');
  await sees('The run keeps only failed items');
  await button('Previous').click();
  await sees('Iteration 12,344 of 20,000');
  await button('Last').click();
  await sees('Iteration 20,000 of 20,000');
  await sees('"total": 40000', 'Output');

  await tile('Each order').click();
  await field('Failed only').check();
  await sees('Iteration 14,001 of 20,000');
  await sees('HTTP_422', 'Iterations');
  await sees('14001', 'Item');
  await app.shoot('failed-item');

  api.mended = true;
  api.calls = [];
  await button('Retry failed items').click();
  await app.page.getByRole('heading', { name: `${run.id}-retry-1` }).waitFor();
  await app.endsAs('Completed');
  await tile('Summary').click();
  await sees('20000', 'Output');
  expect(api.sent()).toEqual([14001]);

  await app.open('runs');
  const row = app.page.getByRole('row').filter({ hasText: '1 failed' });
  expect(await row.getByRole('link', { name: 'Temporal' }).getAttribute('href')).toBe(run.temporalUrl);
});

test('pauses, resumes and stops a run', async () => {
  const run = await start([loop('Each', { sourceArray: '{{ 1..900 }}' }, call('Send', { delayMs: 200 }))]);
  await app.open('runs', run.id);
  await button('Pause').click();
  await app.endsAs('Paused');
  expect((await run.report()).paused).toBe(true);
  await button('Resume').click();
  await app.endsAs('Running');
  await button('Stop').click();
  await app.endsAs('Stopped');
  expect((await run.result()).status).toBe('cancelled');
});

test('shows markup in names and data as text, and retries with a corrected item', async () => {
  const markup = '<img src=x onerror="throw 1">';
  const run = await start([
    loop(
      'Each',
      { sourceArray: [{ id: markup, statuses: [400] }], errorMode: 'continue' },
      call(markup, '{{ $item }}'),
    ),
  ]);
  await run.result();
  await app.open('runs', run.id);
  await tile(markup).click();
  await sees('<img src=x onerror=', 'Item');
  expect(await app.page.locator('main img').count()).toBe(0);

  await button('Correct this item…').click();
  await field('Corrected item').fill('{ "id": ');
  await button('Retry with this item').click();
  await sees('This is not JSON');
  await field('Corrected item').fill('{ "id": "mended" }');
  await button('Retry with this item').click();
  await app.endsAs('Completed');
  expect(app.sandbox.api.sent()).toEqual([markup, 'mended']);
});

test('reaches the iterations of an inner loop by keyboard', async () => {
  const cell = set('Cell', '{{ $row * 100 + $item }}');
  const run = await start(
    [
      loop(
        'Rows',
        { sourceArray: [1, 2, 3], itemName: 'row' },
        loop('Columns', { sourceArray: '{{ 1..30 }}' }, cell),
      ),
    ],
    { settings: { historyDetail: 'full' } },
  );
  await run.result();
  await app.open('runs', run.id);
  await tile('Cell').getByText('90x').waitFor();
  await tile('Cell').press('Enter');
  await goTo('2.30');
  await sees('230', 'Output');
  await button('Next').press('Enter');
  await sees('Iteration 3 › 1');
  await sees('301', 'Output');
});

test('reaches the last iteration of a loop in a transaction', async () => {
  const body = [loop('Each', { sourceArray: '{{ 1..30 }}' }, set('Row', 1))];
  const run = await start([{ name: 'Store', type: 'transaction', config: { url: 'sqlite:a.db' }, body }]);
  await run.result();
  await app.open('runs', run.id);
  await tile('Row').click();
  await button('Last').click();
  await sees(/^Iteration 30$/);
});

test('shows a dataflow run as its steps, each with its changes', async () => {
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
  const file = app.sandbox.write('workflow.json', { id: 'sums', name: 'Sums', tasks });
  const { id } = await app.sandbox.json('run', file, '--trace');
  await app.open('runs', id);
  const steps = field('Trace').getByRole('listitem');
  await steps.first().waitFor();
  expect(await steps.nth(0).getByRole('cell').allTextContents()).toEqual(['data.total', 'null', '42']);
  expect(await steps.nth(1).textContent()).toMatch(/never.*skipped/);
  expect(await steps.nth(2).getByRole('img').getAttribute('aria-label')).toBe('Failed');
});

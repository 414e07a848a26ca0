import { text } from 'node:stream/consumers';
import { useWebApp } from '../support/browser';
import { until } from '../support/fanfold';

const app = useWebApp({ onCluster: true });
const { button, field, finish, sees, start, tile } = app;

const loop = (name: string, config: object, ...body: object[]) => ({
  name,
  type: 'forEach',
  config: { errorMode: 'continue', ...config },
  body,
});
const set = (name: string, value: unknown) => ({ name, type: 'set', config: { value } });
const call = (name: string, body: unknown, when?: string) => ({
  name,
  type: 'http',
  when,
  config: { method: 'POST', url: '{{ $vars.api }}', body },
});
const retry = () => app.page.getByRole('button', { name: /^Retry / });
const heading = (name: string) => app.page.getByRole('heading', { name, exact: true }).waitFor();

async function goTo(item: string) {
  await field('Go to item').fill(item);
  await field('Go to item').press('Enter');
}

test('scrolls through 20,000 items, finds the one that failed, keeps its place in the URL, and retries it', async () => {
  const { api } = app.sandbox;
  const source = '{{ map(0..19999, {id: #, email: "user" + string(#) + "@example.com"}) }}';
  const run = await finish([
    loop(
      'Each order',
      { sourceArray: source, concurrency: 4 },
      { name: 'Odd', type: 'condition', config: { if: '{{ $item.id % 2 == 1 }}' } },
      call('Flag', { id: '{{ $item.id }}', statuses: [422] }, '{{ $item.id == 14001 }}'),
    ),
  ]);
  await button('Item 0').waitFor();
  await app.page.locator('.scroller').evaluate((box) => box.scrollTo(0, box.scrollHeight));
  await button('Item 19999').waitFor();

  for (const wrong of ['14.001', '-5', 'user7@example.com']) {
    await goTo(wrong);
    await sees('Give an item’s index');
  }
  await goTo('12,344');
  await button('Item 12344').waitFor();
  await sees('→ false', 'Step Odd');
  await button('Item 12344').press('ArrowDown');
  await heading('Item 12345');
  await app.page.keyboard.press('ArrowDown');
  await heading('Item 12346');
  await app.page.keyboard.press('ArrowUp');
  await heading('Item 12345');
  await sees('→ true', 'Step Odd');

  await field('Search items').fill('USER14001@');
  await sees(/^1 item found$/);
  await button('Item 14001').click();
  await app.page.reload();
  await sees('HTTP_422', 'Inspector');
  expect(await field('Search items').inputValue()).toBe('USER14001@');
  await app.shoot('failed-item');
  await app.page.goBack();
  await heading('Item 12345');

  const [download] = await Promise.all([
    app.page.waitForEvent('download'),
    app.page.getByText('Download failures').click(),
  ]);
  expect(await text(await download.createReadStream())).toMatch(/^id,email,index.*\n14001,user14001@.*\n$/);

  Object.assign(api, { mended: true, calls: [] });
  await button('Retry 1 failed item').click();
  await heading(`${run.id}-retry-1`);
  await app.endsAs('Completed');
  expect(api.sent()).toEqual([14001]);
});

test('scrolls through a million items, and finds the last but one by its text', async () => {
  await finish([loop('Each', { sourceArray: '{{ 1..1000000 }}', concurrency: 64 }, set('Same', 1))]);
  const scrollTo = (share: number) =>
    app.page.locator('.scroller').evaluate((box, at) => box.scrollTo(0, at * box.scrollHeight), share);
  await button('Item 0').waitFor();
  await scrollTo(1);
  await field('Items').getByRole('cell', { name: '1000000', exact: true }).waitFor();
  await app.shoot('million');
  await scrollTo(0.5);
  await app.page
    .getByRole('button', { name: /^Item (499|500)\d{3}$/ })
    .first()
    .waitFor();
  await goTo('765,432');
  await field('Items').getByRole('cell', { name: '765433', exact: true }).waitFor();
  await field('Search items').fill('999999');
  await sees(/^1 item found$/);
  await button('Item 999998').waitFor();
});

test('reads an open loop whose history has several pages, and retries its failure after a Stop', async () => {
  const { api } = app.sandbox;
  const body = {
    id: '{{ $index }}',
    hang: '{{ $index == 399 }}',
    statuses: ['{{ $index == 390 ? 422 : 200 }}'],
  };
  const config = { sourceArray: '{{ 1..400 }}', dispatch: 'activity', concurrency: 8 };
  const run = await start([loop('Each', config, call('Send', body))]);
  await until(() => api.calls.length === 400);
  const { workflow } = await app.sandbox.temporal();
  await until(async () => {
    for await (const { workflowId } of workflow.list()) {
      if (!workflowId.startsWith(run.id)) continue;
      if ((await workflow.getHandle(workflowId).describe()).historyLength > 1000) return true;
    }
  }, 'a history of more events than a page holds');

  await app.open('runs', run.id);
  await sees('399 of 400', 'Canvas');
  await button('Item 0').waitFor();
  await field('Failures by cause').getByRole('button').click();
  await button('Item 390').waitFor();
  await button('Stop').click();
  await app.endsAs('Stopped');
  Object.assign(api, { mended: true, calls: [] });
  await field('Unknown outcomes').selectOption('resend');
  await button('Retry 1 failed item and 1 unfinished item').click();
  await app.endsAs('Completed');
  expect(api.sent().sort()).toEqual([390, 399]);
});

test('keeps several corrections until one retry sends them, and shows markup as text', async () => {
  const markup = '<img src=x onerror="throw 1">';
  const rows = [markup, '007'].map((id) => ({ id, seats: 1, statuses: [400] }));
  await finish([loop('Each', { sourceArray: rows }, call(markup, '{{ $item }}'))]);
  await tile(markup).click();
  await field('id of item 1').fill('008');
  await field('seats of item 1').fill('5');
  await field('statuses of item 1').fill('[200]');
  await button('Item 0').click();
  expect(await app.page.locator('main img').count()).toBe(0);
  await field('Input').fill('{ "id": ');
  await retry().click();
  await sees('the correction of item 0 is not JSON');
  expect(await app.asksBeforeLeaving()).toBe(true);

  await app.open('runs');
  await app.page.goBack();
  expect(await field('Input').inputValue()).toBe('{ "id": ');
  await field('Input').fill('{ "id": "mended" }');
  await app.shoot('corrections');
  app.sandbox.api.calls = [];
  await button('Retry 2 failed items, 2 corrected').click();
  await app.endsAs('Completed');
  expect(app.sandbox.api.calls.map(({ body }) => body)).toEqual([
    { id: 'mended' },
    { id: '008', seats: 5, statuses: [200] },
  ]);
  expect(await app.asksBeforeLeaving()).toBe(false);
});

test('leads from a retried run to the latest values, and sends nothing from the old one', async () => {
  const run = await finish([
    loop('Each', { sourceArray: [{ a: 'old', b: 'old', statuses: [400] }] }, call('Send', '{{ $item }}')),
  ]);
  await field('a of item 0').fill('new');
  await retry().click();
  await heading(`${run.id}-retry-1`);
  await app.endsAs('Completed with errors');
  await app.page.goBack();
  await sees('This run has been retried');
  await button('Item 0').waitFor();
  expect([await retry().count(), await field('b of item 0').count()]).toEqual([0, 0]);
  const stale = await app.page.request.post(app.url.replace('/?', '/api/run/retry?'), {
    data: { id: run.id },
  });
  expect(stale.status()).toBe(409);

  await button(`Open ${run.id}-retry-1`).click();
  await field('b of item 0').fill('new');
  await retry().click();
  await until(() => app.sandbox.api.calls.length === 3);
  expect(app.sandbox.api.calls[2].body).toMatchObject({ a: 'new', b: 'new' });
});

test('opens an outer item to its inner ones, and shows failures inside, also of an inner loop as a whole', async () => {
  const orders = [{ lines: [1, 2] }, { lines: [4, 0] }];
  const inner = loop('Lines', { sourceArray: '{{ $item.lines }}' }, set('Share', '{{ 8 / $item }}'));
  const run = await finish([loop('Orders', { sourceArray: orders }, inner)], {
    settings: { historyDetail: 'full' },
  });
  await sees('failures inside', 'Canvas');
  await button('Item 1').click();
  await button('Its items').click();
  await sees('2 items found');
  await button('Item 1.0').click();
  await sees('2', 'Output of Share');
  await app.shoot('inner');
  await field('value of item 1.1').fill('2');
  await button('Orders, item 1').click();
  await heading('Item 1');
  await retry().click();
  await app.endsAs('Completed');
  await app.open('runs');
  await app.page.getByRole('row').filter({ hasText: run.id }).getByText('failures inside').waitFor();

  await finish([loop('Orders', { sourceArray: [orders[0], {}] }, inner)]);
  await tile('Lines').click();
  await button('Show which, and why').click();
  await sees(/^1 item found$/);
  await field('Items')
    .getByRole('row')
    .filter({ has: button('Item 1') })
    .getByText(/null/)
    .waitFor();
});

test('lists the items of a loop in a transaction', async () => {
  const body = [loop('Each', { sourceArray: '{{ 1..250 }}' }, set('Row', 1))];
  await finish([{ name: 'Store', type: 'transaction', config: { url: 'sqlite:a.db' }, body }]);
  await until(async () => {
    await app.page.locator('.scroller').evaluate((box) => box.scrollTo(0, box.scrollHeight));
    return button('Item 249').count();
  });
  await sees('250 items found');
});

test('pages through the runs, and finds one that is not on the page', async () => {
  const { workflow } = await app.sandbox.temporal();
  for (let number = 0; number < 52; number++) {
    const workflowId = `many-${number}-of-a-rather-long-name`;
    await (await workflow.start('runPipeline', { workflowId, taskQueue: 'nobody' })).terminate();
  }
  const client = await app.sandbox.connect();
  await until(async () => (await client.runs({ search: 'many', status: 'failed' })).length === 52);
  await app.open('runs');
  await sees('many-51-');
  await app.shoot('list');
  expect(await app.page.getByText('many-0-').count()).toBe(0);
  await button('Older').click();
  await sees('many-0-');
  await field('Search by id or pipeline').fill('MANY-1-');
  await until(async () => (await app.page.getByRole('row').count()) === 2);
  await sees('many-1-');
});

import fs from 'node:fs';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { useWebApp } from '../support/browser';
import { until } from '../support/fanfold';
import { each, range, send, step } from '../support/pipelines';

const app = useWebApp();
const { button, field, finish, sees, start, tile } = app;
const long = step('Long', 'wait', { duration: '1h' });
const keepGoing = { errorMode: 'continue' };
const rowOf = (item: number) =>
  field('Items')
    .getByRole('row')
    .nth(item + 1);

/** The routes that the page posts to from now on. */
function posts() {
  const routes: string[] = [];
  app.page.on('request', (request) => {
    if (request.method() === 'POST') routes.push(new URL(request.url()).pathname);
  });
  return routes;
}

test('takes a double click on Pause as one, and keeps each button in its place', async () => {
  const run = await start([long]);
  await app.open('runs', run.id);
  await tile('Long').waitFor();
  const places = () => Promise.all(['Pause', 'Resume', 'Stop'].map((name) => button(name).boundingBox()));
  const [before, sent] = [await places(), posts()];
  await button('Pause').dblclick({ delay: 150 });
  await app.endsAs('Paused');
  expect(await places()).toEqual(before);
  await button('Stop').click();
  await button('Retry what failed').waitFor();
  expect(await places()).toEqual(before);
  expect(sent).toEqual(['/api/run/pause', '/api/run/stop']);
});

test('takes no answer to an approval that has only just appeared, and shows a pause beside it', async () => {
  const run = await start(['First', 'Second'].map((name) => step(name, 'approval', { show: name })));
  await app.open('runs', run.id);
  await sees('“First” waits');
  await button('Approve').click({ trial: true });
  // The click comes at the very moment at which the next question does.
  await app.page.evaluate(`new MutationObserver((_, observer) => {
    if (!document.querySelector('.banner')?.textContent.includes('Second')) return;
    document.querySelector('.banner button').click();
    observer.disconnect();
  }).observe(document.body, { childList: true, subtree: true })`);
  const sent = posts();
  await run.approve();
  await sees('“Second” waits');
  await button('Pause').click();
  await app.endsAs('Paused');
  await app.endsAs('Waiting for approval');
  expect(sent).toEqual(['/api/run/pause']);
});

test('starts one test for a double click, and shows that it is starting', async () => {
  await app.open('pipelines', app.sandbox.file([send({ id: 'test' })]));
  await tile('Send').waitFor();
  const sent = posts();
  let answer!: () => void;
  const held = new Promise<void>((resolve) => (answer = resolve));
  await app.page.route(/api\/runs/, (route) => held.then(() => route.continue()));
  await button('Test all items').dblclick({ delay: 150 });
  await button('Send for real').dblclick({ delay: 150 });
  expect(await button('Send for real').getAttribute('aria-busy')).toBe('true');
  answer();
  await app.endsAs('Completed');
  expect(sent).toEqual(['/api/runs']);
});

test('shows the limits in force, sends only what was just typed, and refuses a budget that is spent', async () => {
  const config = { concurrency: 1, budget: { cost: 1, limit: 100 } };
  const run = await start([each(range(50), config, [send({ hang: '{{ $item > 2 }}' })])]);
  await app.open('runs', run.id, { node: 'Each' });
  await sees('Now 100');
  await field('Concurrency').fill('2');
  await button('Tune').click();
  await sees('Now 2');
  await run.tune({ concurrency: 7 });
  await sees('Now 7');
  await field('Items a second').fill('5');
  await button('Tune').click();
  await sees('Now 5');
  await app.shoot('tuning');
  await sees('3 of 50');
  await field('Budget').fill('2');
  await button('Tune').click();
  await sees('has spent 3 already');
  expect(await run.limits('Each')).toEqual({ concurrency: 7, rate: 5, workers: 1, budget: 100 });
  await run.stop();
});

test('finds out what came of a retry whose request or whose reply was lost', async () => {
  const run = await finish([each([{ id: 1, statuses: [400] }], keepGoing, [send()])]);
  await field('id of item 0').fill('2');
  await app.page.route(/run\/retry/, (route) => route.abort(), { times: 1 });
  await button('Retry 1 failed item, 1 corrected').click();
  await sees('That was not done');
  await app.loseReplies(/run\/retry/);
  await button('Retry 1 failed item, 1 corrected').click();
  await app.page.getByRole('heading', { name: `${run.id}-retry-1` }).waitFor();
  await app.endsAs('Completed with errors');
  expect([app.sandbox.api.sent(), await app.asksBeforeLeaving()]).toEqual([[1, 2], false]);
});

test('marks, finds and downloads the items with failures inside, by the filter of the table', async () => {
  const orders = [[200], [200, 422], [200], [400]].map((lines, id) => ({ id, lines }));
  const lines = {
    ...each('{{ $item.lines }}', keepGoing, [send({ statuses: ['{{ $item }}'] })]),
    name: 'Lines',
  };
  await finish([each(orders, keepGoing, [lines])]);
  await rowOf(1).getByText('Failures inside').waitFor();
  await rowOf(1)
    .getByText(/^Item 1\.1: .*422/)
    .waitFor();
  await rowOf(2).getByText('Completed').waitFor();
  await app.shoot('inside');
  async function download() {
    const link = await app.page.getByText('Download failures').getAttribute('href');
    return text((await fetch(new URL(link!, app.url))).body as never);
  }
  const ids = (csv: string) => csv.match(/^\d+/gm);
  expect(ids(await download())).toEqual(['1', '3']);
  await field('Error code').selectOption('HTTP_400');
  await sees(/^1 item found$/);
  await button('Item 3').waitFor();
  const csv = await download();
  expect(ids(csv)).toEqual(['3']);
  const file = { name: 'mended.csv', mimeType: '', buffer: Buffer.from(csv.replace('[400]', '[200]')) };
  await app.page.locator('input[type=file]').setInputFiles(file);
  await sees('“mended.csv” corrects 1 item.');
});

test('tells interrupted items from those that never started, and says why a loop gave up', async () => {
  const run = await start([each([{}, { hang: true }, {}], { concurrency: 1 }, [send()])]);
  await until(() => app.sandbox.api.calls.length === 2);
  await run.stop();
  await until(async () => !(await run.isOpen()));
  await app.open('runs', run.id);
  await rowOf(1).getByText('Interrupted').waitFor();
  await rowOf(2).getByText('It was not started').waitFor();

  const refused = range(9).map(() => ({ statuses: [400] }));
  const { id } = await finish([each(refused, { ...keepGoing, maxErrorCount: 2, concurrency: 1 }, [send()])]);
  await sees(/“Each” ended early: .*2/);
  await app.shoot('gave-up');
  expect((await app.sandbox.fanfold('show', id)).stdout).toMatch(/ended early: .*2/);
});

test('says that nothing runs a run whose worker is suspended', async () => {
  const run = await start([long]);
  const { child } = app.server;
  await until(() => run.outline());
  child.kill('SIGSTOP');
  try {
    const lock = path.join(app.sandbox.home, 'workers-fanfold.lock');
    await until(async () => (fs.utimesSync(lock, 0, 0), (await run.report()).noWorker));
  } finally {
    child.kill('SIGCONT');
  }
  await until(async () => !(await run.report()).noWorker);
});

test('finds a text with a space after it, shows that it is searching, and has room for items on a phone', async () => {
  const run = await finish([each(['ann', 'bob', ...range(30)], {}, [step('Same', 'set', { value: 1 })])]);
  let answer!: () => void;
  let held = new Promise<void>((resolve) => (answer = resolve));
  await app.page.route(/[?&](text|search)=/, (route) => held.then(() => route.continue()));
  await field('Search items').fill('bob ');
  await sees('Searching…');
  expect(await button('Item 0').count()).toBe(0);
  answer();
  await sees(/^1 item found$/);

  await field('Search items').fill('');
  await app.page.setViewportSize({ width: 390, height: 740 });
  await button('Item 10').waitFor();
  expect(await app.page.evaluate('document.querySelector("main").scrollWidth')).toBeLessThanOrEqual(390);
  await app.shoot('phone', 390);

  await app.open('runs');
  await app.page.getByRole('link', { name: run.id }).waitFor();
  held = new Promise<void>((resolve) => (answer = resolve));
  await field('Search by id or pipeline').fill(` ${run.id} `);
  await field('Searching').waitFor();
  answer();
  await until(async () => (await app.page.getByRole('row').count()) === 2);
});

test('gives the reason of each failed dataflow step, and searches a trace', async () => {
  const check = (id: string, logic: boolean) => ({
    id,
    name: id,
    function: { name: 'validation', input: { rules: [{ logic, message: `${id} is wrong` }] } },
  });
  const tasks = range(150).map((at) => check(`check-${at}`, at !== 120 && at !== 140));
  const client = await app.sandbox.connect();
  await app.open(
    'runs',
    (await client.startDataflow({ id: 'checks', name: 'Checks', tasks }, { trace: true })).id,
  );
  await field('Search steps').fill('failed');
  await sees('2 of 150 steps');
  expect(await field('Trace').locator('li .callout').allTextContents()).toEqual([
    'check-120 is wrong',
    'check-140 is wrong',
  ]);
  await app.shoot('trace-search');
});

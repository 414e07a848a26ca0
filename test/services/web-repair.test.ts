import { text } from 'node:stream/consumers';
import { useWebApp } from '../support/browser';
import { until } from '../support/fanfold';
import { each, range, send, step } from '../support/pipelines';

// All that these pages show is encrypted in Temporal and in the store.
const app = useWebApp({ onCluster: true, encrypted: true });
const { button, field, finish, sees, tile } = app;

const keepGoing = { errorMode: 'continue' };
const refuse = (when: string) =>
  step('Check', 'fail', { code: 'BAD_ROW', message: '{{ $item.why }}' }, { when });
const cause = (name: RegExp) => field('Failures by cause').getByRole('button', { name });

/** By the button, which is off while the upload before is under way. */
async function upload(name: string, content: string) {
  const [chooser] = await Promise.all([
    app.page.waitForEvent('filechooser'),
    button('Upload corrections').click(),
  ]);
  await chooser.setFiles({ name, mimeType: '', buffer: Buffer.from(content) });
}

/** Waits until the table has just these items. */
async function lists(...items: (number | string)[]) {
  await sees(new RegExp(`^${items.length} items? found$`));
  await until(async () => {
    const listed = await field('Items')
      .getByRole('button', { name: /^Item \d/ })
      .allTextContents();
    return listed.join() === items.join();
  }, `the items ${items.join()}`);
}

test('groups failures by cause, filters by one, and searches by key, text and expression', async () => {
  const rows = [
    { id: 'a', city: 'Oslo', total: 5 },
    { id: 'ab', why: 'row 17 is "late"' },
    { id: 'c', why: 'no address' },
    { id: 'd', why: 'row 4 is "early"' },
    { id: 'e', statuses: [422], total: 500 },
  ];
  await finish([
    each(rows, { ...keepGoing, itemKey: '{{ $item.id }}' }, [refuse('{{ $item.why != null }}'), send()]),
  ]);
  await field('Items').getByRole('cell', { name: 'Oslo' }).waitFor();
  await cause(/^2 Check BAD_ROW such as row 17 is "late"/).click();
  await lists(1, 3);
  await app.page.reload();
  await lists(1, 3);
  await app.shoot('causes');
  await button('Show other causes too').click();
  await lists(1, 2, 3);
  await app.page.goBack();
  await lists(1, 3);

  await tile('Each').click();
  await field('Error code').selectOption('HTTP_422');
  await lists(4);
  await field('Error code').selectOption('');
  await field('Search items').fill('OSL');
  await lists(0);
  await button('Item 0').click();
  await sees('"city": "Oslo"', 'Input');
  await field('Search items').fill('city');
  await lists();
  await field('Search items').fill('a');
  await field('Search by').selectOption('Exact key');
  await lists(0);
  await field('Search by').selectOption('Expression');
  await sees(/^where: /, 'Items');
  await field('Search items').fill('(item.total ?? 0) > 100');
  await lists(4);
});

test('leads from a cause to inner items, and to an inner loop that failed as a whole', async () => {
  const orders = [{ lines: [{}, { why: 'sold out' }] }, {}, { lines: [{ why: 'sold out' }] }];
  const lines = {
    ...each('{{ $item.lines }}', keepGoing, [refuse('{{ $item.why != null }}')]),
    name: 'Lines',
  };
  await finish([each(orders, keepGoing, [lines])]);
  await cause(/^2 Check/).click();
  await lists('0.1', '2.0');
  await cause(/^1 Lines/).click();
  await lists(1);
  await button('Retry 1 failed item and 2 inner failures').waitFor();
});

test('takes corrections from an edited file, keeps what was typed, and sends nothing before the retry', async () => {
  const { api } = app.sandbox;
  const rows = range(4).map((at) => ({ id: `00${at}`, seats: 1, zip: at ? null : 'N1', statuses: [400] }));
  await finish([each(rows, keepGoing, [send()])]);
  const [download] = await Promise.all([
    app.page.waitForEvent('download'),
    app.page.getByText('Download failures').click(),
  ]);
  const csv = await text(await download.createReadStream());
  Object.assign(api, { mended: true, calls: [] });

  await upload('damaged.csv', csv.replace('\n001,', '\n1,'));
  await app.page
    .getByRole('alert')
    .getByText(/damaged\.csv.*001/)
    .waitFor();
  await upload('first.csv', csv.replace('\n000,1,', '\n000,9,'));
  await sees('“first.csv” corrects 1 item.');
  expect(await app.asksBeforeLeaving()).toBe(true);

  await field('zip of item 2').pressSequentially('x');
  await field('zip of item 2').press('Backspace');
  await field('zip of item 3').pressSequentially('12345');
  await upload('second.csv', csv.replace('\n001,1,', '\n001,2,').replace('\n003,1,', '\n003,4,'));
  await sees('“second.csv” corrects 1 item. For 1 more, what you typed');
  expect(await field('seats of item 1').inputValue()).toBe('2');
  await app.shoot('upload');
  expect(api.calls).toEqual([]);
  await button('Retry 4 failed items, 2 corrected').click();
  await app.endsAs('Completed');
  expect(api.calls.map(({ body }) => body)).toEqual([
    rows[0],
    { ...rows[1], seats: 2 },
    rows[2],
    { ...rows[3], zip: '12345' },
  ]);
  await field('Items').getByRole('cell', { name: '12345', exact: true }).waitFor();
});

const never = { settings: { repeat: 'never' } };

test('leaves an unknown outcome out of a retry until the user says to send it again', async () => {
  const { api } = app.sandbox;
  const rows = [
    { id: 'unknown', statuses: [500] },
    { id: 'refused', statuses: [400] },
  ];
  await finish([each(rows, keepGoing, [send('{{ $item }}', never)])]);
  await sees('1 step that must never repeat may or may not have taken effect');
  await app.shoot('unknown');
  Object.assign(api, { mended: true, calls: [] });
  await button('Retry 1 failed item').click();
  await button('Nothing to retry yet').waitFor();
  expect(api.sent()).toEqual(['refused']);

  await field('Unknown outcomes').selectOption('resend');
  await button('Retry 1 unknown step').click();
  await app.endsAs('Completed');
  expect(api.sent()).toEqual(['refused', 'unknown']);
});

test('takes a step that a Stop cut short as done, and goes on without sending it again', async () => {
  const { api } = app.sandbox;
  const run = await app.start([
    send({ id: 'charge', hang: true }, never),
    { ...send({ id: 'mail' }), name: 'Mail' },
  ]);
  await app.open('runs', run.id);
  await until(() => api.calls.length);
  await button('Stop').click();
  await field('Unknown outcomes').selectOption('done');
  await button('Go on, taking 1 unknown step as done').click();
  await app.endsAs('Completed');
  expect(api.sent()).toEqual(['charge', 'mail']);
});

test('draws a failure edge and an undo on a run, and says what each did', async () => {
  const refund = { ...send({ id: 'refund' }), name: 'Refund' };
  const alert = step('Alert', 'set', { value: 1 }, { after: { node: 'Each', on: 'failure' } });
  await finish([
    each([{ why: 'no stock' }], {}, [send({ id: 'charge' }, { undo: [refund] }), refuse('{{ true }}')]),
    alert,
  ]);
  await sees(/^failure$/, 'Canvas');
  await tile('Alert').getByRole('img', { name: 'Completed' }).waitFor();
  await tile('Refund').getByText('1x').waitFor();
  await tile('Refund').click();
  await sees('Undoes', 'Inspector');
  await app.shoot('run-undo');
  expect(app.sandbox.api.sent()).toEqual(['charge', 'refund']);
});

test('says that a run is encrypted to a server that lacks the codec, and shows it once that is given', async () => {
  const { env } = app.sandbox;
  const run = await app.start([each([{ why: 'private' }], keepGoing, [refuse('{{ true }}')])]);
  await run.result();
  async function restart(codec: string | undefined) {
    await app.server.kill();
    env.FANFOLD_CODEC = codec;
    await app.serve();
  }
  const codec = env.FANFOLD_CODEC;
  await restart(undefined);
  await app.open('runs', run.id);
  await app.page
    .getByRole('alert')
    .getByText(/--codec/)
    .waitFor();
  await restart(codec);
  await cause(/private/).waitFor();
});

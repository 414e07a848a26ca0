import { useWorker } from '../support/fanfold';
import { DISPATCHES, all, each, send, step } from '../support/pipelines';

const engine = useWorker();
const KEYED = { itemKey: '{{ $item.id }}', errorMode: 'continue' };
const indexes = async (lines: AsyncIterable<any>) => (await all(lines)).map(({ index }) => index);
const fileOf = (text: string) => ({ name: 'rejects', content: Buffer.from(text) });
const needsMail = step(
  'Check',
  'fail',
  { message: 'no mail for "{{ $item.id }}"' },
  { when: '{{ ($item.mail ?? "") == "" }}' },
);

test.concurrent('items are found by key, by expression and by code, and failures by cause', async () => {
  const items = [
    { id: 'a', mail: 'a' },
    { id: 'a"b', mail: 'b', statuses: [404] },
    { id: 7 },
    { id: 'a', mail: 'c' },
    { id: 'e' },
  ];
  const { run } = await engine.run([each(items, KEYED, [send(), needsMail])]);
  expect(await all(run.items('Each', { key: 'a' }))).toMatchObject([{ item: items[0] }, { item: items[3] }]);
  expect(await indexes(run.items('Each', { key: 'a"b' }))).toEqual([1]);
  expect(await indexes(run.items('Each', { key: '7' }))).toEqual([2]);
  expect(await indexes(run.items('Send', { where: 'item.mail == "c"' }))).toEqual([3]);
  expect(await indexes(run.items('Each', { code: 'FAILED' }))).toEqual([2, 4]);
  await expect(all(run.items('Each', { where: 'row.id' }))).rejects.toThrow(/not row/);
  expect(await run.errors()).toMatchObject([
    { node: 'Check', code: 'FAILED', count: 2, firstIndex: 2 },
    { node: 'Send', code: 'HTTP_404', count: 1, firstIndex: 1 },
  ]);
});

describe.each(DISPATCHES)('dispatch: %s', (dispatch) => {
  const items = ['a', 'b', 'a', 'c', 'a'].map((id, row) => ({ id, row }));
  test.concurrent.each([
    ['keepFirst', [0, 1, 3], 'duplicate of item 0'],
    ['keepLast', [1, 3, 4], 'duplicate of item 4'],
  ])('%s skips the other items of a key', async (onDuplicate, rows, reason) => {
    const { api, run } = await engine.run([each(items, { ...KEYED, dispatch, onDuplicate }, [send()])]);
    expect(api.sent('row')).toEqual(rows);
    expect(await all(run.items('Each', { status: 'skipped' }))).toMatchObject([{ reason }, { reason }]);
  });
});

test.concurrent('onDuplicate: fail names the key, and starts no item', async () => {
  const items = [{ id: 'x' }, { id: 'y' }, { id: 'y' }];
  const { api, report } = await engine.run([each(items, { ...KEYED, onDuplicate: 'fail' }, [send()])]);
  expect([report.status, report.error, api.calls]).toEqual(['failed', expect.stringContaining('"y"'), []]);
});

describe('a file of corrections', () => {
  const items = [
    { id: 1, zip: '007', phone: '+49 30 7', mail: '' },
    { id: 2, zip: '010', phone: '+49 30 8', mail: 'b' },
    { id: 3, zip: '020', phone: null, mail: '' },
  ];
  const start = () => engine.run([each(items, { errorMode: 'continue' }, [send(), needsMail])]);
  const exportOf = async (run) => (await all(run.itemsAsCsv('Each', { status: 'failed' }))).join('');
  const withMail = (csv: string, id: number, mail: string) =>
    csv.replace(new RegExp(`(,${items[id - 1].zip},[^,]*,)`), `$1${mail}`);

  test.concurrent('changes only the cells that were edited', async () => {
    const { api, run } = await start();
    const edited = withMail(await exportOf(run), 1, 'a');
    const report = await (await run.retry({ items: fileOf(edited), changed: 'resend' })).result();
    expect(api.calls.slice(3).map(({ body }) => body)).toEqual([{ ...items[0], mail: 'a' }]);
    expect(report.nodes.Each.items).toMatchObject({ succeeded: 2, failed: 1 });
  });

  test.concurrent("does not undo an earlier retry's correction", async () => {
    const { run } = await start();
    const exported = await exportOf(run);
    await (await run.retry({ setItems: { 0: { ...items[0], zip: '008' } } })).result();
    expect(await run.corrections(fileOf(withMail(exported, 1, 'a')))).toEqual({
      'Each:0': { ...items[0], zip: '008', mail: 'a' },
    });
  });

  test.concurrent('may be JSON Lines', async () => {
    const { run } = await start();
    const [line] = await all(run.items('Each', { status: 'failed' }));
    const item = { ...items[0], mail: 'a' };
    expect(await run.corrections(fileOf(JSON.stringify({ ...line, item })))).toEqual({ 'Each:0': item });
  });

  test.concurrent('is refused if it is damaged or names no item, and nothing is sent', async () => {
    const { api, run } = await start();
    const csv = await exportOf(run);
    const retry = (text: string) => run.retry({ items: fileOf(text) });
    await expect(retry(csv.replace('007', '7'))).rejects.toThrow(/item 0, column "zip": 007 has become 7/);
    await expect(retry(csv.replace('index', 'row'))).rejects.toThrow(/no column "index"/);
    await expect(retry('index,mail\n9,a\n')).rejects.toThrow(/item 9.*no record/);
    await expect(retry('index,mail\n1.0,a\n')).rejects.toThrow(/item 1 of "Each" succeeded/);
    await expect(run.retry({ items: 'absent.csv' })).rejects.toThrow(/absent.csv: no such file\.$/);
    expect(api.calls).toHaveLength(3);
  });
});

test.concurrent('a step that was undone says so, also in an inner item', async () => {
  const named = (name: string, body: unknown, more?: object) => ({ ...send(body, more), name });
  const reserve = named('Reserve', {}, { undo: [named('Release', {})] });
  const lines = step('Lines', 'forEach', { sourceArray: [1, 2] }, { body: [reserve] });
  const pay = named('Pay', {}, { undo: [named('Refund', '{{ $item.refund }}')] });
  const items = [{}, { statuses: [400] }, { statuses: [400], refund: { statuses: [400] } }];
  const { run } = await engine.run([each(items, { errorMode: 'continue' }, [pay, lines, send()])]);
  const undone = async (node: string) => (await all(run.items(node))).map((line) => line.undone ?? false);
  expect(await undone('Pay')).toEqual([false, true, false]);
  expect(await undone('Reserve')).toEqual([false, false, true, true, true, true]);
});

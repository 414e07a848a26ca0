import fs from 'node:fs';
import path from 'node:path';
import { useWorker } from '../support/fanfold';
import { DISPATCHES, all, constant, each, range, resultOf, send, step } from '../support/pipelines';

const engine = useWorker();
const at = (name: string) => path.join(engine.sandbox.folder, name);

function reading(name: string, text: string) {
  fs.writeFileSync(at(name), text);
  return step('Rows', 'readFile', { path: name });
}

const inner = (body: object[]) => step('Inner', 'forEach', { sourceArray: [{ n: 1 }] }, { body });
const FILTERED = '{{ filter($node["Rows"].result, true) }}';

test.concurrent.each<[string, object, object[], RegExp?]>([
  ['a column', {}, [send('{{ $item.phone }}')], /"Send" reads the column "phone".*"Email"/],
  ['a column of $input', { sourceArray: '{{ $input[0].result }}' }, [send('{{ $item.phone }}')], /"phone"/],
  ['a key', { itemKey: '{{ item.emial }}' }, [send()], /"emial".*"Email"/],
  ['a column, from an inner loop', { itemName: 'row' }, [inner([send('{{ $row.phone }}')])], /"phone"/],
  ["an inner item's field", {}, [inner([send('{{ $item.n }}')])]],
  [
    'what may be missing',
    {},
    [send('{{ [$item.a ?? $item.b, $item?.c, $item.d?.x, null == $item.e, "f" in $item ? $item.f : 0] }}')],
  ],
  ['what a condition guards', {}, [send('{{ $item.phone }}', { when: '{{ $item.phone != null }}' })]],
])('a loop that reads %s which its table lacks', async (name, config, body, error = undefined) => {
  const { api, report } = await engine.run([
    reading(`${name}.csv`, 'ID,Email\n1,a\n'),
    each(FILTERED, config, body),
  ]);
  if (error) expect([report.error, api.calls]).toEqual([expect.stringMatching(error), []]);
  else expect(report.status).toBe('completed');
});

test.concurrent('in other sources, only a near miss of a field that no item has is refused', async () => {
  const sending = async (field: string) =>
    (await engine.run([each([{ id: 1 }, { Email: 'a', ids: [] }], {}, [send(`{{ $item.${field} }}`)])]))
      .report;
  expect(await Promise.all(['email', 'ids', 'phone'].map(sending))).toMatchObject([
    { status: 'failed', error: expect.stringMatching(/"email".*"Email"/) },
    { status: 'completed' },
    { status: 'completed' },
  ]);
});

test.concurrent.each(DISPATCHES)(
  'columns keep their order, and are found in any case (%s)',
  async (dispatch) => {
    const line = '{"Sku":"A","2024":9007199254740993,"2023":5}\n';
    const { api } = await engine.run([
      reading(`${dispatch}.csv`, 'Sku,2024,2023\nA,1,2\n'),
      { ...reading(`${dispatch}.jsonl`, line), name: 'Lines' },
      each(resultOf('Rows'), { dispatch }, [
        send({ id: '{{ $item.sku }}' }),
        constant('Row', '{{ merge($item, $node["Lines"].result[0]) }}'),
        step('Save', 'writeFile', { path: `${dispatch}-out.jsonl`, value: resultOf('Row') }),
      ]),
    ]);
    expect([api.sent(), fs.readFileSync(at(`${dispatch}-out.jsonl`), 'utf8')]).toEqual([['A'], line]);
  },
);

test.concurrent('so do those of a large table', async () => {
  const text = `sku,2024,2023\n${range(30_000)
    .map((n) => `s${n},1,2\n`)
    .join('')}`;
  const last = step('Save', 'writeFile', { path: 'last.csv', value: '{{ $node["Rows"].result[-1:] }}' });
  await engine.run([reading('large.csv', text), last]);
  expect(fs.readFileSync(at('last.csv'), 'utf8')).toBe('sku,2024,2023\ns29999,1,2\n');
});

test.concurrent(
  "a pipeline's text keeps its order and its digits, also in a field that takes text",
  async () => {
    const row = '{"sku":"A","2024":12345678901234.5678,"7":"{{ $vars.id }}"}';
    const config = `{"path":9007199254740993,"format":"csv","value":${row}}`;
    const text = `{"name":"text","vars":{"id":9007199254740993},"nodes":[{"name":"Save","type":"writeFile","config":${config}}]}`;
    fs.writeFileSync(at('text.json'), text);
    await (await engine.client.start(at('text.json'))).result();
    expect(fs.readFileSync(at('9007199254740993'), 'utf8')).toBe(
      'sku,2024,7\nA,12345678901234.5678,9007199254740993\n',
    );
  },
);

test.concurrent('items with a blank key are not duplicates of each other', async () => {
  const config = { itemKey: '{{ $item }}', onDuplicate: 'keepFirst', errorMode: 'continue' };
  const { report } = await engine.run([each(['', ' ', '', 'a', 'a'], config, [send()])]);
  expect(report.nodes.Each.items).toMatchObject({ failed: 3, succeeded: 1, skipped: 1 });
});

test.concurrent("files are moved after the batch's rows, and not without them", async () => {
  fs.mkdirSync(at('inbox'));
  engine.sandbox.write('blocked', 'a file where a folder must be');
  for (const name of ['a', 'b']) engine.sandbox.write(`inbox/${name}.csv`, 'sku\nA\n');
  const { run, report } = await engine.run([
    step('Files', 'listFiles', { path: 'inbox/*' }),
    each(resultOf('Files'), {}, [
      step('Rows', 'readFile', { path: '{{ $item.path }}' }),
      step('Move', 'moveFile', { from: '{{ $item.path }}', to: 'done/' }),
      step('Save', 'writeFile', { path: 'blocked/all.csv', value: '{{ $node["Rows"].result[0] }}' }),
    ]),
  ]);
  expect([report.status, fs.readdirSync(at('inbox'))]).toEqual(['failed', ['a.csv', 'b.csv']]);
  fs.rmSync(at('blocked'));
  await (await run.retry()).result();
  expect([fs.readdirSync(at('done')), engine.sandbox.read('blocked/all.csv')]).toEqual([
    ['a.csv', 'b.csv'],
    'sku\nA\nA\n',
  ]);
});

test.concurrent.each(DISPATCHES)(
  'a large keyBy is looked up from a template and a script (%s)',
  async (dispatch) => {
    const text = `sku,cents\n${range(30_000)
      .map((n) => `s${n},${n}\n`)
      .join('')}`;
    const code =
      'const prices = $node["Prices"].result; return [prices[$item]?.cents ?? null, $item in prices];';
    const { report } = await engine.run([
      reading(`prices-${dispatch}.csv`, text),
      constant('Prices', '{{ keyBy($node["Rows"].result, .sku) }}'),
      each(['s29999', 'none'], { dispatch, resultMode: 'all' }, [
        constant('Template', '{{ [$node["Prices"].result[$item]?.cents, $item in $node["Prices"].result] }}'),
        step('Script', 'javascript', { code }),
      ]),
    ]);
    expect(report.output.results).toMatchObject(
      [
        ['29999', true],
        [null, false],
      ].map((found) => ({ Template: found, Script: found })),
    );
  },
);

test.concurrent('a long number is still a number as a cost, and in a row that was corrected', async () => {
  const line = (mail: string) => `{"mail":"${mail}","2024":9007199254740993,"cost":0.10000000000000001}\n`;
  const { run } = await engine.run([
    reading('rejects.jsonl', line('')),
    each(resultOf('Rows'), { budget: { cost: '{{ $item.cost }}', limit: 1 } }, [
      step('Check', 'fail', { message: 'no mail' }, { when: '{{ $item.mail == "" }}' }),
      step('Save', 'writeFile', { path: 'mended.jsonl', value: '{{ $item }}' }),
    ]),
  ]);
  const [{ item }] = (await all(run.items('Each'))) as any[];
  await (await run.retry({ setItems: { 0: { ...item, mail: 'a' } } })).result();
  expect(engine.sandbox.read('mended.jsonl')).toBe(line('a'));
});

import fs from 'node:fs';
import path from 'node:path';
import { until, useWorker } from '../support/fanfold';
import { DISPATCHES, all, constant, each, send, step } from '../support/pipelines';

const engine = useWorker();
const GO = { errorMode: 'continue' };
const BAD = { id: 'bad', statuses: [400] };
const post = (name: string, fields: object = {}, more?: object) => ({
  ...send({ id: name, ...fields }, more),
  name,
});
const errorCount = '{{ $node["End Each"].errorCount }}';
const fileOf = (text: string) => ({ name: 'mended', content: Buffer.from(text) });

test.concurrent.each(DISPATCHES)(
  'a write after an inner loop that fell short waits for a retry (%s)',
  async (dispatch) => {
    const inner = step('Inner', 'forEach', { sourceArray: '{{ $item }}', ...GO }, { body: [send()] });
    const tell = post('Tell', { failed: '{{ $node["End Inner"].errorCount }}' });
    const { api, run, report } = await engine.run([
      each([[BAD]], { dispatch }, [inner, post('Close'), tell]),
    ]);
    expect([api.sent(), report.nodes.Close.reason]).toEqual([
      ['bad', 'Tell'],
      'every item of "Inner" failed',
    ]);
    expect(await all(run.items('Close'))).toMatchObject([
      { status: 'skipped', reason: report.nodes.Close.reason },
    ]);
    api.mended = true;
    expect((await (await run.retry()).result()).status).toBe('completed');
    expect(api.sent().slice(2)).toEqual(['bad', 'Close', 'Tell']);
  },
);

test.concurrent('after a Stop only what reports is sent, and then finally', async () => {
  const { api, run } = await engine.start(
    [
      each([{ id: 0 }, { id: 1, hang: true }], {}, [send(undefined, { settings: { repeat: 'always' } })]),
      post('Drop', {}, { when: '{{ $node["End Each"].errorCount == 0 }}' }),
      post('Tell', { errorCount }),
    ],
    { finally: [post('Last', { run: '{{ $run }}', errorCount })] },
  );
  await until(() => api.sent().includes(1));
  await run.stop();
  expect((await run.result()).status).toBe('cancelled');
  expect(api.sent()).toEqual([0, 1, 'Tell', 'Last']);
  const items = { total: 2, succeeded: 1, failed: 0 };
  expect(api.calls[3].body).toMatchObject({
    errorCount: 0,
    run: { id: run.id, status: 'cancelled', code: 'STOPPED', items },
  });

  api.mended = true;
  await (await run.retry()).result();
  expect(api.sent().slice(4)).toEqual([1, 'Drop', 'Tell', 'Last']);
  expect(api.calls[7].headers['idempotency-key']).not.toBe(api.calls[3].headers['idempotency-key']);
});

test.concurrent('a write whose when reads the counts is sent again only if items fail again', async () => {
  const alert = post('Alert', {}, { when: '{{ $node["End Each"].count > 0 }}' });
  const { api, run } = await engine.run([each([BAD], GO, [send()]), alert]);
  await (await run.retry()).result();
  api.mended = true;
  await (await run.retry()).result();
  expect(api.sent()).toEqual(['bad', 'Alert', 'bad', 'Alert', 'bad']);
});

test.concurrent(
  'a node of finally that fails keeps no other from running, and shows in the status',
  async () => {
    const { api, report } = await engine.run([constant('A', 1)], {
      finally: [post('One', { statuses: [400] }), post('Two')],
    });
    expect(report).toMatchObject({
      status: 'completed_with_errors',
      output: 1,
      nodes: { One: { code: 'HTTP_400' } },
    });
    expect(api.sent()).toEqual(['One', 'Two']);
  },
);

test.concurrent('a trial writes its files aside, reads them back, and moves none away', async () => {
  const { sandbox, client } = engine;
  sandbox.write('kept.jsonl', '"real"\n');
  const body = [
    step('Save', 'writeFile', { path: 'kept.jsonl', value: '{{ $item }}' }),
    step('Move', 'moveFile', { from: sandbox.write('inbox.txt', 'x'), to: 'done/' }),
  ];
  const nodes = [each([1, 2], {}, body), post('Drop'), step('Back', 'readFile', { path: 'kept.jsonl' })];
  const { api, run, report } = await engine.run(nodes, {}, { limit: 1 });
  expect([report.status, report.output, api.sent()]).toEqual(['completed', [1], []]);
  expect([sandbox.read('kept.jsonl'), sandbox.read('inbox.txt')]).toEqual(['"real"\n', 'x']);
  expect(fs.readFileSync(path.join(report.trialFolder, 'kept.jsonl'), 'utf8')).toBe('1\n');
  await expect(client.start(sandbox.pipeline(nodes), { id: run.id })).rejects.toThrow(/was a trial/);
});

describe('a file of corrections', () => {
  const needsMail = step('Check', 'fail', { message: 'no mail' }, { when: '{{ $item.mail == "none" }}' });
  const people = [1, 2].map((id) => ({ id, mail: 'none', city: 'Rome' }));
  const start = () => engine.run([each(people, GO, [needsMail])]);
  const exportOf = async (run) => (await all<string>(run.itemsAsCsv('Each', { status: 'failed' }))).join('');

  test.concurrent('is for its own run, and counts against the round that it is from', async () => {
    const [{ run }, other] = await Promise.all([start(), start()]);
    const edited = fileOf((await exportOf(run)).replaceAll(',none,', ',new,'));
    await expect(other.run.corrections(edited)).rejects.toThrow(/another run/);

    const setItems = { 0: { ...people[0], mail: 'a' }, 1: { ...people[1], city: 'Oslo' } };
    const second = await run.retry({ setItems });
    await second.result();
    expect(await second.corrections(edited)).toEqual({ 'Each:1': { id: 2, mail: 'new', city: 'Oslo' } });
  });

  test.concurrent('must agree with the correction of its outer item', async () => {
    const inner = step(
      'Inner',
      'forEach',
      { sourceArray: '{{ $item.people }}', ...GO },
      { body: [needsMail] },
    );
    const { run } = await engine.run([each([{ people }], GO, [inner])]);
    const withMail = (mail: string) => ({ ...people[1], mail });
    const setItems = (outer: string) => ({
      0: { people: [people[0], withMail(outer)] },
      '0.1': withMail('a'),
    });
    await expect(run.retry({ setItems: setItems('b') })).rejects.toThrow(/item 0 .* 0\.1 disagree/);
    const { nodes } = await (await run.retry({ setItems: setItems('a') })).result();
    expect(nodes.Check.failedCount).toBe(1);
  });
});

test.concurrent('finally can tell of writes that were sent again in a run that completed', async () => {
  const config = { errorMode: 'continueWithRetry', itemRetryConfig: { initialDelayMs: 1 } };
  const { api } = await engine.run([each([{ statuses: [504, 200] }], config, [send()])], {
    finally: [post('Last', { run: '{{ $run }}' })],
  });
  expect(api.calls.at(-1)!.body.run).toMatchObject({ status: 'completed', items: { resent: 1 } });
});

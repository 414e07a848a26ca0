import fs from 'node:fs';
import path from 'node:path';
import { randomUUID } from 'node:crypto';
import { Client, Connection } from '@temporalio/client';
import { defaultPayloadConverter } from '@temporalio/common';
import { PROJECT, Sandbox, until, type Command } from '../support/fanfold';
import { DISPATCHES, constant, each, resultOf, send, step } from '../support/pipelines';

// `stranger` has the port of the server that this file starts, and nothing from the home.

const SECRET = 'the-secret-of-the-owner';
const IN_FILE = 'the-file-of-the-owner';
const sendSecret = send({ id: '{{ $secret.KEY }}' });
const sendFile = [
  step('Read', 'readFile', { path: 'private.txt', format: 'text' }),
  send({ id: resultOf('Read') }),
];

let sandbox: Sandbox;
let dev: Command;
let stranger: Client;

async function startDev(...flags: string[]) {
  dev = sandbox.start(
    'dev',
    '--port',
    '0',
    '--plugin',
    path.join(PROJECT, 'test/support/plugin.cjs'),
    ...flags,
  );
  await until(() => /Temporal: .*\n/.test(dev.stdout), 'dev');
}

beforeAll(async () => {
  sandbox = await Sandbox.open();
  fs.mkdirSync(sandbox.home, { mode: 0o755 });
  Object.assign(sandbox.env, { FANFOLD_SECRET_KEY: SECRET });
  // Large enough to be stored, and not to be in a history.
  sandbox.write('private.txt', IN_FILE.repeat(2000));
  await startDev();
  const { address } = await sandbox.connect();
  stranger = new Client({ connection: await Connection.connect({ address }) });
});
beforeEach(() => void (sandbox.api.calls = []));
afterAll(async () => {
  await stranger.connection.close();
  await sandbox.close();
});

const leaks = () => JSON.stringify(sandbox.api.calls).match(new RegExp(`${SECRET}|${IN_FILE}`))?.[0];
const valueOf = (payload: any) => defaultPayloadConverter.fromPayload<any>(payload);

/** The result, or the failure. */
function start(type: string, argument: unknown, more?: object): Promise<any> {
  const options = { workflowId: randomUUID(), taskQueue: 'fanfold', args: [argument], ...more };
  return stranger.workflow.execute(type, options).catch((error) => error.cause ?? Promise.reject(error));
}
const run = (nodes: object[], more?: object) =>
  start('runPipeline', { pipeline: sandbox.pipeline(nodes) }, more);

async function ownersRun(nodes: object[]) {
  const started = await (await sandbox.connect()).start(sandbox.pipeline(nodes));
  expect(await started.result()).toMatchObject({ status: 'completed' });
  expect(leaks()).toBeDefined();
  sandbox.api.calls = [];
  return started.id;
}

/** What anyone can read of a workflow's start. */
async function startOf(id: string) {
  const { events } = await stranger.workflow.getHandle(id).fetchHistory();
  const { input, memo } = events![0].workflowExecutionStartedEventAttributes!;
  const fields = Object.entries(memo?.fields ?? {}).map(([name, payload]) => [name, valueOf(payload)]);
  return { argument: valueOf(input!.payloads![0]), memo: Object.fromEntries(fields), events: events! };
}

test('the home is closed to others and to Git, and the web app to whoever lacks the token', async () => {
  expect(fs.statSync(sandbox.home).mode & 0o77).toBe(0);
  expect(fs.statSync(path.join(sandbox.home, 'store')).mode & 0o77).toBe(0);
  expect(sandbox.read('.fanfold/.gitignore')).toBe('*\n');
  const address = new URL(/Web app: (\S+)/.exec(dev.stdout)![1]);
  expect(address.searchParams.get('token')).toBe(sandbox.read('.fanfold/token').trim());
  const body = JSON.stringify({ text: JSON.stringify(sandbox.pipeline([sendSecret])) });
  const post = (query: string) =>
    fetch(`${address.origin}/api/runs${query}`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body,
    });
  expect((await post('')).status).toBe(401);
  expect((await fetch(`${address.origin}/api/files`)).status).toBe(401);
  expect((await post(address.search)).status).toBe(200);
  await until(leaks);
});

test.each([
  ['secrets', [sendSecret]],
  ['files', sendFile],
  ['files', [step('Write', 'writeFile', { path: 'new.jsonl', value: 1 })]],
  ['files', [step('Query', 'sql', { url: 'sqlite:app.db', query: 'select 1' })]],
  ['plugins', [step('Work', 'work', { value: 1, ticks: 0, failures: 0, transient: false })]],
])("another's run gets no %s", async (what, nodes) => {
  expect(await run(nodes)).toMatchObject({
    type: 'UNTRUSTED',
    message: expect.stringContaining(`no ${what}`),
  });
  expect(leaks()).toBeUndefined();
});

test("another's run cannot log in to PostgreSQL as the owner", async () => {
  const url = sandbox.api.url.replace('http', 'postgres');
  expect(await run([step('Query', 'sql', { url, query: 'select 1' })])).toMatchObject({ type: 'UNTRUSTED' });
});

test.each(DISPATCHES)("under %s, the owner's loop has secrets, and no copy of it has", async (dispatch) => {
  const loop = (body: object) => [each([1, 2], { dispatch }, [body])];
  expect(await run(loop(send()))).toMatchObject({ status: 'completed' });
  const id = await ownersRun(loop(sendSecret));

  const { argument, memo, events } = await startOf(id);
  const firstTask = events.find((event) => event.workflowTaskCompletedEventAttributes)!;
  const { runId } = await stranger.workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId: id },
    workflowTaskFinishEventId: firstTask.eventId,
    requestId: randomUUID(),
  });
  await stranger.workflow
    .getHandle(id, runId)
    .result()
    .catch(() => {});
  for (const workflowId of [id, 'another']) await start('runPipeline', argument, { workflowId, memo });
  await start('runLoop', (await startOf(`${id}/Each`)).argument, {
    workflowId: `${id}/Each`,
    memo,
    workflowRunTimeout: '3s',
  });
  expect(leaks()).toBeUndefined();
});

test("the key of the owner's stored value gives another's run nothing", async () => {
  const id = await ownersRun([...sendFile, constant('Last', resultOf('Read'))]);
  const { output } = await stranger.workflow.getHandle(id).result();
  expect(output).toHaveProperty('$fanfold');
  const packed = { pipeline: sandbox.pipeline([send({ id: '{{ $trigger.result }}' })]), input: output };
  expect(await start('runPipeline', { packed })).toMatchObject({ type: 'STORE' });
  expect(leaks()).toBeUndefined();
});

async function trigger(id: string) {
  const schedule = stranger.schedule.getHandle(id);
  const before = (await schedule.describe()).info.recentActions.length;
  // A run's id has the second in it.
  const second = Math.floor(Date.now() / 1000);
  await until(() => Date.now() / 1000 > second + 1);
  await schedule.trigger('ALLOW_ALL');
  const latest = async () =>
    (await schedule.describe()).info.recentActions[before]?.action.workflow.workflowId;
  await until(latest);
  const report = await (await (await sandbox.connect()).run(await latest())).result();
  return report.code ?? report.status;
}

test("the owner's schedule has secrets, until another changes it, and a run that poses as its own has none", async () => {
  const { id } = await (
    await sandbox.connect()
  ).schedules.create(sandbox.pipeline([sendSecret]), { cron: '0 0 1 1 *' });
  expect(await trigger(id)).toBe('completed');

  const schedule = stranger.schedule.getHandle(id);
  const { args, memo } = (await schedule.describe()).action;
  const posing = { memo, searchAttributes: { TemporalScheduledById: [id] } };
  expect(await start('runPipeline', args![0], posing)).toMatchObject({ type: 'UNTRUSTED' });
  await schedule.update((earlier) => ({
    ...earlier,
    action: { ...earlier.action, args: [{ pipeline: sandbox.pipeline(sendFile) }] },
  }));
  expect(await trigger(id)).toBe('UNTRUSTED');
});

test('the runs and schedules from before the home had a token keep what they had', async () => {
  await dev.kill('SIGTERM');
  const argument = { pipeline: sandbox.pipeline([sendSecret]) };
  const workflow = { workflowType: 'runPipeline', taskQueue: 'fanfold', args: [argument] };
  const open = await stranger.workflow.start('runPipeline', { ...workflow, workflowId: 'open' });
  for (const scheduleId of ['early', 'changed'])
    await stranger.schedule.create({ scheduleId, spec: {}, action: { type: 'startWorkflow', ...workflow } });
  await stranger.schedule.getHandle('changed').describe();
  for (const file of ['token', 'token.since']) fs.rmSync(path.join(sandbox.home, file));
  await startDev();

  expect(await open.result()).toMatchObject({ status: 'completed' });
  expect(await trigger('early')).toBe('completed');
  await stranger.schedule.getHandle('changed').update((earlier) => earlier);
  expect(await trigger('changed')).toBe('UNTRUSTED');
});

test('--trust-local gives any run all', async () => {
  await dev.kill('SIGTERM');
  await startDev('--trust-local');
  expect(await run([sendSecret])).toMatchObject({ status: 'completed' });
  expect(leaks()).toBe(SECRET);
});

import { parse } from 'yaml';
import { useWebApp } from '../support/browser';
import { constant, each, send } from '../support/pipelines';

const app = useWebApp();
const { button, field, sees, tile } = app;

const keyed = { itemKey: '{{ $item.id }}', errorMode: 'continue' };
const rowOf = (index: number) => app.page.getByRole('row').filter({ has: button(`Item ${index}`) });
const showsRun = (id: string) => app.page.getByRole('heading', { name: id, exact: true }).waitFor();

beforeEach(() => void Object.assign(app.sandbox.api, { mended: false, calls: [] }));

test('previews without sending, asks before a real test, and continues a trial in its environment', async () => {
  const { api } = app.sandbox;
  const nodes = [each([{ id: 'a' }, { id: 'b' }], keyed, [send()])];
  const pipeline = app.sandbox.pipeline(nodes, { name: 'first', environments: { staging: null } });
  await app.open('pipelines', app.sandbox.write('first.json', pipeline));
  await field('environment').selectOption('staging');
  await button('Preview').click();
  await sees('would make 2 calls', 'Calls of Send');
  await sees(`POST ${api.url}/send`, 'Calls of Send');
  await sees('"id": "a"', 'Body');
  await app.shoot('preview');

  await button('Canvas').click();
  await field('limit').fill('1');
  await button('Test the first 1').click();
  await sees('It runs the first 1 in “staging”, with the writes of “Send”');
  expect(api.calls).toEqual([]);
  await button('Send for real').click();
  await sees(/^Trial$/);
  await app.endsAs('Completed');

  await button('Canvas').click();
  await field('limit').fill('');
  await button('Test all items').click();
  await button('Send for real').click();
  await button('Continue that run').click();
  expect(api.sent()).toEqual(['a']);
  await button('Send for real').click();
  await app.endsAs('Completed');
  expect(api.sent()).toEqual(['a', 'b']);
});

test('shows what a sync changed, and forgets a key in one environment', async () => {
  let runs = 0;
  const sync = async (rows: object[]) => {
    const nodes = [each(rows, { ...keyed, remember: true }, [send()], { onRemoved: [constant('Gone', 1)] })];
    const file = app.sandbox.file(nodes, { name: 'sync', environments: { live: {} } });
    const id = `sync-${++runs}`;
    app.sandbox.api.calls = [];
    await app.sandbox.fanfold('run', file, '--id', id, '--env', 'live');
    return id;
  };
  await sync([{ id: 'a' }, { id: 'b' }, { id: 'c' }]);
  const rows = [{ id: 'a' }, { id: 'b', size: 2 }, { id: 'd' }];
  await app.open('runs', await sync(rows));
  await sees('1 added · 1 changed · 1 unchanged · 1 removed', 'Items');
  await rowOf(1).getByRole('cell', { name: 'changed', exact: true }).waitFor();
  await tile('Gone').getByText('onRemoved').waitFor();

  await app.page.getByRole('link', { name: 'sync', exact: true }).click();
  await field('Runs over time').getByRole('link').nth(1).waitFor();
  await button('Forget d').waitFor();
  await field('Find an exact key').fill('a');
  await button('Forget d').waitFor({ state: 'detached' });
  await button('Forget a').click();
  await app.shoot('pipeline');
  await button('Forget it').click();
  await sees('That key is not remembered');
  await sync(rows);
  expect(app.sandbox.api.sent()).toEqual(['a']);
});

test('settles one item of one loop, marks it, and shows an item over all its runs', async () => {
  const { api } = app.sandbox;
  const loop = (name: string, rows: object[]) => ({
    ...each(rows, { errorMode: 'continue' }, [{ ...send(), name: `Send ${name}` }]),
    name,
  });
  const lost = (id: string) => ({ id, statuses: [504] });
  const run = await app.finish([
    loop('One', [lost('a'), lost('b'), { id: 'c', statuses: [422] }, { id: 'd' }]),
    loop('Two', [lost('e'), { id: 'f' }]),
  ]);
  api.calls = [];
  await button('Item 0').click();
  await button('It arrived: take it as done').click();
  await showsRun(`${run.id}-retry-1`);
  await app.endsAs('Completed with errors');
  await rowOf(0).getByText('settled').waitFor();
  await sees('2 steps that must never repeat');
  expect(api.calls).toEqual([]);

  await button('Retry 1 failed item').click();
  await showsRun(`${run.id}-retry-2`);
  await app.endsAs('Completed with errors');
  api.mended = true;
  await field('id of item 2').fill('c2');
  await button('Retry 1 failed item, 1 corrected').click();
  await showsRun(`${run.id}-retry-3`);
  await app.endsAs('Completed with errors');
  expect(api.sent()).toEqual(['c', 'c2']);
  await rowOf(2).getByText('corrected', { exact: true }).waitFor();
  await button('Item 2').click();
  await sees('3 in 3 runs');
  await field('History of the item').locator('summary').first().click();
  await field('History of the item').getByLabel('Request of Send One').getByText('"id": "c"').waitFor();
  await app.shoot('history');
});

test('has forms for remember, onRemoved, environments and finally, and leaves no empty list', async () => {
  const nodes = [each([{ id: 'a' }], keyed, [send()])];
  const file = app.sandbox.write('forms.yaml', app.sandbox.pipeline(nodes, { environments: { live: null } }));
  async function saved() {
    await sees('Unsaved changes');
    await app.page.keyboard.press('Control+s');
    await sees(/^Saved$/);
    return parse(app.sandbox.read(file));
  }
  await app.open('pipelines', file);
  await field('live').getByLabel('vars').fill('{"size": 1}');
  await app.page.getByText('Nodes that run when a run ends').click();
  await button('Add an ending step').click();
  await tile('Log').waitFor();
  await tile('Each').click();
  await field('remember').selectOption('true');
  await field('maxRemovedPercent').fill('50');
  await field('concurrency').fill('auto');
  await button('Add an onRemoved step').click();
  await tile('Http').getByText('onRemoved').waitFor();
  const config = { ...nodes[0].config, concurrency: 'auto', remember: { maxRemovedPercent: 50 } };
  expect(await saved()).toMatchObject({
    environments: { live: { vars: { size: 1 } } },
    nodes: [{ config, onRemoved: [{ name: 'Http' }] }],
    finally: [{ name: 'Log' }],
  });

  for (const name of ['Http', 'Log']) {
    await tile(name).press('Delete');
    await tile(name).waitFor({ state: 'detached' });
  }
  const document = await saved();
  expect(document.nodes).toEqual([{ ...nodes[0], config }]);
  expect(document).not.toHaveProperty('finally');
});

import fs from 'node:fs';
import path from 'node:path';
import { parse } from 'yaml';
import { useWebApp } from '../support/browser';
import { constant, each, range, send, step } from '../support/pipelines';

const app = useWebApp();
const { button, field, sees, tile } = app;

let files = 0;
async function open(content: object[] | string, more?: object) {
  const text = typeof content === 'string' ? content : app.sandbox.pipeline(content, more);
  const file = app.sandbox.write(`file-${files++}.yaml`, text);
  await app.open('pipelines', file);
  await sees(/^Saved$/);
  return file;
}
async function saved(file: string) {
  await sees('Unsaved changes');
  await app.page.keyboard.press('Control+s');
  await sees(/^Saved$/);
  return parse(app.sandbox.read(file), { merge: true });
}
const call = (name: string, body: unknown) => ({ ...send(body), name });

test('adds an error branch beside the path of a success, and removes it without a trace', async () => {
  const body = [call('Reserve', '{{ $item }}'), call('Charge', { id: 'charge {{ $item.id }}' })];
  const file = await open([each([{ id: 'a' }, { id: 'b', statuses: [409] }], { concurrency: 1 }, body)]);
  await tile('Reserve').click();
  await button('Add an error branch').click();
  await field('message').fill('Out of stock');
  await saved(file);
  await app.shoot('error-branch');
  await button('Test all items').click();
  await button('Send for real').click();
  await app.endsAs('Completed');
  await tile('Log').getByText('1x').waitFor();
  expect(app.sandbox.api.sent()).toEqual(['a', 'charge a', 'b']);

  await button('Canvas').click();
  await tile('Log').press('Delete');
  expect((await saved(file)).nodes[0].body).toEqual(body);
});

test('fills both branches of a condition in a new loop, and does not let them run together', async () => {
  const file = await open('name: new\nnodes: []\n');
  for (const type of ['forEach', 'condition', 'log']) await button(`Add ${type}`).press('Enter');
  await tile('Log').waitFor();
  await tile('Condition').press('Enter');
  await button('Add set').press('Enter');
  await field('Set to End For each').waitFor({ state: 'attached' });
  await tile('Condition').press('Delete');
  await sees('its branches true and false would all run');
  expect((await saved(file)).nodes).toMatchObject([
    {
      body: [
        { name: 'Condition' },
        { name: 'Set', after: { branch: false } },
        { name: 'Log', after: 'Condition' },
      ],
    },
  ]);
});

test('leads no edge behind a tile or along another at 1280 px, and names the branch of one that wraps', async () => {
  const ways = ['small', 'large', 'default'];
  const on = (branch: string) => ({ after: { node: 'Route', branch } });
  await app.page.setViewportSize({ width: 1280, height: 800 });
  await open([
    ...range(2).map((at) => constant(`Before ${at}`, at)),
    step('Route', 'switch', { branches: ways.slice(0, 2).map((name) => ({ name, if: true })) }),
    constant('Small', 1, on('small')),
    constant('Large', 1, on('large')),
    constant('Larger', 1),
    constant('Join', 1, { after: ['Small', 'Larger', on('default').after] }),
    ...range(2).map((at) => constant(`After ${at}`, at)),
  ]);
  await sees(/^small$/, 'Canvas');
  await app.shoot('wrapped', 1280);
  const faults = await app.page.evaluate(`{
    const tiles = [...document.querySelectorAll('.tile')].map((tile) => tile.getBoundingClientRect());
    const edges = [...document.querySelectorAll('.react-flow__edge-path')].map((line) => {
      const points = [];
      for (let at = 12; at < line.getTotalLength() - 60; at += 4) points.push(line.getPointAtLength(at));
      return points.map(({ x, y }) => new DOMPoint(x, y).matrixTransform(line.getScreenCTM()));
    });
    const isBehind = ({ x, y }) => tiles.some((box) => x > box.left && x < box.right && y > box.top && y < box.bottom);
    const shared = (one, other) => one.filter((a) => other.some((b) => Math.hypot(a.x - b.x, a.y - b.y) < 2)).length;
    ({
      behind: edges.filter((points) => points.some(isBehind)).length,
      along: edges.filter((one) => edges.some((other) => other !== one && shared(one, other) > 6)).length,
    });
  }`);
  expect(faults).toEqual({ behind: 0, along: 0 });
});

test('follows the file on disk while there are no edits, and tests what is there', async () => {
  const file = await open([call('Old', { id: 'old' })]);
  app.sandbox.write(file, app.sandbox.pipeline([call('Newer', { id: 'newer' })]));
  await tile('Newer').waitFor();
  await sees(/^Saved$/);
  app.sandbox.api.calls = [];
  app.sandbox.write(file, app.sandbox.pipeline([call('Newest', { id: 'newest' })]));
  await button('Test all items').press('Enter');
  await button('Send for real').click();
  await app.endsAs('Completed');
  expect(app.sandbox.api.sent()).toEqual(['newest']);
  fs.rmSync(path.join(app.sandbox.folder, file));
  await sees('Not on disk');
});

test('lists a file with an unclosed quote, and lets it be mended', async () => {
  app.sandbox.write(
    'broken.yaml',
    'name: "broken\nnodes:\n  - { name: A, type: set, config: { value: 1 } }\n',
  );
  await app.open('pipelines');
  await app.page.getByRole('link', { name: 'broken.yaml' }).click();
  await sees('The text cannot be read');
  await button('Source').click();
  await field('Source').press('Control+Home');
  await field('Source').press('End');
  await app.page.keyboard.insertText('"');
  await sees(/^Enabled$/);
  expect((await saved('broken.yaml')).name).toBe('broken');
});

test('finds out that a save was made when its reply is lost, and when all after it is', async () => {
  const file = await open([constant('A', 1)]);
  await tile('A').click();
  await app.loseReplies(/api\/file\?request/);
  await field('value').fill('2');
  await saved(file);

  await app.page.route(/api\/(outcome|file\?path)/, (route) => route.abort());
  await field('value').fill('3');
  await button('Save').click();
  await sees('it is not known whether that was done');
  await field('value').fill('4');
  await app.page.unrouteAll();
  expect((await saved(file)).nodes).toEqual([constant('A', 4)]);
  expect(await app.page.getByRole('alert').count()).toBe(0);
});

test('keeps comments in place, tells of an anchor, deletes what has the focus, and holds a choice', async () => {
  const file = await open(`name: shared
nodes:
  - &first
    name: A
    type: log
    config:
      message: one
      # level: warn
  # About B.
  - { <<: *first, name: B }
  - { name: C, type: set, config: { value: 1 } }
`);
  await tile('A').click();
  await field('message').fill('two');
  await sees('That also changed "B", through a YAML anchor');
  await tile('C').press('Delete');
  await tile('C').waitFor({ state: 'detached' });

  await app.page.route('**/api/**', (route) => route.abort());
  await field('level').selectOption('error');
  await sees('“level” is not in the pipeline yet');
  expect(await field('level').inputValue()).toBe('"error"');
  await app.page.unroute('**/api/**');
  await button('Add set').press('Enter');
  await tile('Set').waitFor();
  expect((await saved(file)).nodes).toMatchObject([
    { name: 'A', config: { level: 'error' } },
    { name: 'Set' },
    { name: 'B' },
  ]);
  expect(app.sandbox.read(file)).toMatch(/# About B.\n.*name: B/);
});

test('offers the connections, renames one everywhere, and shows no Markdown', async () => {
  const connections = { crm: { url: 'http://localhost/crm' }, shop: { url: 'http://localhost/shop' } };
  const file = await open([step('Get', 'http', { url: '/people' })], { connections });
  expect(await field('Add a node').innerHTML()).not.toMatch(/\]\(|`/);
  await tile('Get').click();
  expect(await field('connection').getByRole('option').allTextContents()).toEqual(['Not set', 'crm', 'shop']);
  await field('connection').selectOption('crm');
  await button('Close').press('Enter');
  await field('Name of crm').fill('people');
  await field('Name of crm').press('Enter');
  await field('Name of people').scrollIntoViewIfNeeded();
  await app.shoot('connections');
  const document = await saved(file);
  expect(Object.entries(document.connections)).toEqual([
    ['people', connections.crm],
    ['shop', connections.shop],
  ]);
  expect(document.nodes[0].config.connection).toBe('people');
});

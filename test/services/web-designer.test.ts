import fs from 'node:fs';
import path from 'node:path';
import { parse } from 'yaml';
import { useWebApp } from '../support/browser';

// Where the answer to an edit may move things at any moment, these tests press keys, since a click could miss.
const app = useWebApp();
const { button, field, sees, tile } = app;

const ORDERS = `# Prices the day's orders.
name: orders
nodes:
  - name: Each order   # one at a time
    type: forEach
    config: {sourceArray: [5, 50], itemName: order}
    body:
      - name: Large
        type: condition
        config:
          if: "{{ $order > 10 }}"

      # Only for the large ones.
      - name: Discount
        type: set
        config: { value: '{{ $order * 0.9 }}' }
      - name: Full price
        type: set
        after: { node: Large, branch: false }
        config: { value: '{{ $order }}' }
`;

/** Where a tile is on the canvas, whatever the zoom. */
async function placeOf(name: string) {
  const [x, y] = (await tile(name).getAttribute('style'))!
    .match(/translate\((.*?)\)/)![1]
    .split(',')
    .map(parseFloat);
  return { x, y };
}

async function save() {
  await sees('Unsaved changes');
  await app.page.keyboard.press('Control+s');
  await sees(/^Saved$/);
}

test('builds a loop from nothing, saves it and runs it', async () => {
  await app.open('pipelines');
  await sees('No pipelines here');
  await field('New file').fill('squares');
  await button('New pipeline').click();
  await sees('No nodes yet');
  await field('Add a node')
    .getByRole('region', { name: 'Flow' })
    .getByRole('button', { name: 'Add forEach' })
    .locator('small')
    .waitFor();
  await app.shoot('blank');

  await button('Add forEach').click();
  const [head, end] = [await placeOf('For each'), await placeOf('End For each')];
  expect(end).toEqual({ x: head.x + 400, y: head.y });
  await field('For each to End For each').waitFor({ state: 'attached' });
  await sees('sourceArray is empty');
  await sees('Disabled');
  await app.shoot('new-loop');

  await field('sourceArray').fill('[1, 2, 3]');
  expect(await field('maxErrorCount').count()).toBe(0);
  await field('errorMode').selectOption('continue');
  await field('maxErrorCount').fill('2');
  await field('resultMode').selectOption('all');

  await button('Add set').click();
  await field('value').fill('{{ $item * $item }}');
  await field('name').fill('Square');
  await field('name').press('Enter');
  await tile('Square').waitFor();
  await sees(/^Enabled$/);
  await save();
  expect(parse(app.sandbox.read('squares.yaml'))).toEqual({
    name: 'squares',
    nodes: [
      {
        name: 'For each',
        type: 'forEach',
        config: { sourceArray: [1, 2, 3], errorMode: 'continue', maxErrorCount: 2, resultMode: 'all' },
        body: [{ name: 'Square', type: 'set', config: { value: '{{ $item * $item }}' } }],
      },
    ],
  });

  await button('Test all items').click();
  await app.endsAs('Completed');
  await tile('Square').getByText('3x').waitFor();
  await tile('End For each').click();
  await sees('"Square": 9', 'Output');
});

test('shows orphans and a missing End on the nodes, all by keyboard', async () => {
  const nodes = [
    { name: 'Each', type: 'forEach', config: { sourceArray: [1] } },
    { name: 'Work', type: 'set', config: { value: 1 } },
    { name: 'Done', type: 'endForEach' },
  ];
  await app.open('pipelines', app.sandbox.write('paired.json', { name: 'paired', nodes }));
  await tile('Done').press('Enter');
  await field('Connect from').selectOption('Each');
  await button('Connect').press('Enter');
  await button('Disconnect Work').press('Enter');
  await tile('Work').getByText('No path to the End').waitFor();
  await sees('Enabled · 1 finding');
  await app.shoot('orphan');

  await tile('Done').press('Delete');
  await tile('Each').getByText('No End').waitFor();
  await sees('Disabled');
  await button('Test all items').press('Enter');
  await sees('is not enabled, so nothing was started');

  await app.page.keyboard.press('Control+z');
  await tile('Done').waitFor();
});

test('changes only what was edited, and keeps both texts when the file changes or goes', async () => {
  await app.open('pipelines', app.sandbox.write('orders.yaml', ORDERS));
  await tile('Discount').click();
  await field('value').fill('{{ $order * 0.8 }}');
  await tile('Each order').click();
  await save();
  await app.shoot('branches');
  expect(app.sandbox.read('orders.yaml')).toBe(ORDERS.replace('0.9', '0.8'));

  const newer = ORDERS.replace('name: orders', 'name: elsewhere');
  app.sandbox.write('orders.yaml', newer);
  await field('concurrency').fill('4');
  await button('Save').click();
  await sees(/disk\s*name: elsewhere/, 'Conflict');
  await sees(/mine.*concurrency: 4/, 'Conflict');
  await app.shoot('conflict');
  expect(app.sandbox.read('orders.yaml')).toBe(newer);
  await button('Merge both').click();
  await field('Conflict').waitFor({ state: 'detached' });
  await save();
  const merged = app.sandbox.read('orders.yaml');
  expect(merged).toMatch(/elsewhere.*concurrency: 4.*0\.9/s);

  fs.rmSync(path.join(app.sandbox.folder, 'orders.yaml'));
  // The field is left while the save waits for its turn, which must not take the save's refusal away.
  let answer!: () => void;
  const held = new Promise<void>((resolve) => (answer = resolve));
  await app.page.route(/api\/design/, (route) => held.then(() => route.continue()));
  await field('concurrency').fill('5');
  await field('concurrency').press('Control+s');
  await field('concurrency').blur();
  answer();
  await button('Create it again').click();
  await sees(/^Saved$/);
  expect(app.sandbox.read('orders.yaml')).toBe(merged.replace('concurrency: 4', 'concurrency: 5'));

  app.sandbox.write('orders.yaml', newer);
  await field('concurrency').fill('6');
  await button('Save').click();
  await button('Save mine as a copy').click();
  await app.page.getByRole('heading', { name: 'orders-mine.yaml' }).waitFor();
  expect(app.sandbox.read('orders-mine.yaml')).toContain('concurrency: 6');
  expect(app.sandbox.read('orders.yaml')).toBe(newer);
});

test('holds what is typed as unsaved work, through an outage, other pages and a reload', async () => {
  await app.open('pipelines', app.sandbox.write('typed.yaml', ORDERS));
  await tile('Discount').click();
  await field('name').fill('Rebate');
  await sees('Unsaved changes');
  expect(await app.asksBeforeLeaving()).toBe(true);

  await app.page.route('**/api/**', (route) => route.abort());
  await app.page.keyboard.press('Control+s');
  await sees('What you typed into “name” is not in the pipeline yet');
  await app.open('runs');
  await app.page.goBack();
  expect(await field('name').inputValue()).toBe('Rebate');
  await app.page.unroute('**/api/**');
  await field('value').fill('{ "half": ');
  await save();
  expect(parse(app.sandbox.read('typed.yaml')).nodes[0].body[1]).toMatchObject({
    name: 'Rebate',
    config: { value: '{ "half": ' },
  });

  await field('name').fill('Large');
  await field('name').press('Enter');
  await sees('The name "Large" is taken');
  await button('Discard what I typed').click();
  await sees(/^Saved$/);

  await button('Source').click();
  await app.page.route('**/api/**', (route) => route.abort());
  await field('Source').press('Control+End');
  await field('Source').pressSequentially('# 1');
  await sees('What you typed into “Source”');
  await app.page.unroute('**/api/**');
  await save();
  expect(app.sandbox.read('typed.yaml')).toMatch(/\n# 1$/);
  expect(await app.asksBeforeLeaving()).toBe(false);
});

test('has the browser ask before a reload would lose a name that is half typed', async () => {
  await app.open('pipelines', app.sandbox.write('asked.yaml', ORDERS));
  await tile('Discount').click();
  await field('name').press('End');
  await field('name').pressSequentially('ed');
  const asked = app.page.waitForEvent('dialog');
  await app.page.evaluate('setTimeout(() => location.reload())');
  expect((await asked).type()).toBe('beforeunload');
  await (await asked).dismiss();
  expect(await field('name').inputValue()).toBe('Discounted');
});

test('follows a new name into a pluck, and keeps the comments of fields that are cleared and filled', async () => {
  const text = `name: shares
nodes:
  - name: Each
    type: forEach
    config:
      sourceArray: [1, 2]
      resultMode: all # for the list
    body:
      - name: Share
        type: set
        config:
          value: 1 # a guess
  - name: List
    type: set
    config:
      value: '{{ pluck($node["End Each"].results, "Share") }}'
`;
  await app.open('pipelines', app.sandbox.write('shares.yaml', text));
  await tile('Each').click();
  await field('resultMode').selectOption('');
  await save();
  await field('resultMode').selectOption('all');
  await tile('Share').press('Enter');
  await field('value').fill('');
  await save();
  await field('value').fill('7');
  await field('name').fill('Part');
  await save();
  expect(app.sandbox.read('shares.yaml')).toBe(text.replaceAll('Share', 'Part').replace('1 # a', '7 # a'));
  await button('Test all items').click();
  await app.endsAs('Completed');
  await tile('List').click();
  await sees(/\[\s+7,\s+7\s+\]/, 'Output');
});

test('lets every finding be mended where it is shown', async () => {
  const text = `name: faulty
colour: red
nodes:
  - { name: Http, type: sett, config: { value: 1 } }
  - { name: Each, type: forEach, after: Htpp, config: { sourceArray: [1], maxErrorCount: -1 },
      body: [{ name: Twin, type: set, settings: { retries: 2 }, config: { value: 1 } }] }
  - { name: Twin, type: set, config: { value: 2 } }
`;
  await app.open('pipelines', app.sandbox.write('faulty.yaml', text));
  await sees('Disabled · 6 findings');
  expect(await field('Http to Each').count()).toBe(0);
  await button('Test all items').click();
  await sees(/5:\d+: error INVALID in "Each"/);

  await button('Remove colour').click();
  await tile('Http').click();
  await field('type').selectOption('set');
  await tile('Each').click();
  await field('maxErrorCount').fill('');
  await field('after').fill('Http');
  await tile('Twin').first().press('Enter');
  await button('Remove retries').press('Enter');
  await tile('Twin').last().press('Enter');
  await sees('Duplicate name', 'Inspector');
  await app.shoot('findings');
  await button('Remove').click();
  await sees(/^Enabled$/);
});

test('marks findings in the source, and completes it from the schema', async () => {
  await app.open('pipelines', app.sandbox.write('source.yaml', ORDERS.replace('condition', 'conditon')));
  await button('Line 9').click();
  await field('Source').locator('.cm-lintRange-error', { hasText: 'conditon' }).waitFor();
  await app.page.keyboard.press('Shift+End');
  await app.page.keyboard.type('condit');
  await app.shoot('source');
  await app.page.getByRole('option', { name: 'condition' }).click();
  await sees(/^Enabled$/);
});

test('takes a double click as one, opens each form at its top, and reads templates in JSON', async () => {
  const branches = ['a', 'b', 'c'].map((name) => ({ name, if: true }));
  const nodes = [
    { name: 'Route', type: 'switch', config: { branches } },
    {
      name: 'Send',
      type: 'http',
      after: { node: 'Route', branch: 'c' },
      config: { url: 'http://localhost' },
    },
  ];
  await app.open('pipelines', app.sandbox.write('small.json', { name: 'small', nodes }));
  await tile('Route').click();
  await button('Remove this one').first().dblclick();
  await field('branches 3').waitFor({ state: 'detached' });
  await field('branches 2').getByLabel('name').fill('last');
  await field('Connect from').scrollIntoViewIfNeeded();
  await tile('Send').click();
  await field('url').waitFor();
  expect(await field('Inspector').evaluate((panel) => panel.scrollTop)).toBe(0);
  await field('body').fill('{"id": {{ $trigger.result }}}');
  await save();
  expect(JSON.parse(app.sandbox.read('small.json')).nodes).toMatchObject([
    { config: { branches: [{ name: 'b' }, { name: 'last' }] } },
    { after: { branch: 'last' }, config: { body: { id: '{{ $trigger.result }}' } } },
  ]);
});

test('edits when an edge leads, an undo, a connection and a schedule', async () => {
  const call = (name: string) => ({ name, type: 'http', config: { url: 'http://localhost' } });
  const nodes = [
    { name: 'Each', type: 'forEach', config: { sourceArray: [1] }, body: [call('Charge'), call('Alert')] },
  ];
  await app.open('pipelines', app.sandbox.write('steps.json', { name: 'steps', nodes }));
  await app.page.getByText('Connections', { exact: true }).click();
  await field('New name in connections').fill('crm');
  await button('Add to connections').press('Enter');
  await field('crm').getByLabel('url', { exact: true }).fill('http://localhost/v2');
  await app.page.getByText('Schedules and webhooks', { exact: true }).press('Enter');
  await button('Add to triggers').press('Enter');
  await field('triggers 1').getByLabel('type').selectOption('schedule');
  await field('cron').fill('0 6 * * *');
  await app.shoot('document');

  await tile('Alert').click();
  await field('When Charge leads here').selectOption('failure');
  await sees(/^failure$/, 'Canvas');
  await tile('Charge').click();
  await button('Add an undo step').click();
  await sees('This takes back “Charge”');
  await field('url').fill('http://localhost/refund');
  await save();
  await sees(/^Enabled/);
  await app.shoot('undo');
  const {
    connections,
    triggers,
    nodes: [{ body }],
  } = JSON.parse(app.sandbox.read('steps.json'));
  expect(connections).toEqual({ crm: { url: 'http://localhost/v2' } });
  expect(triggers).toEqual([{ type: 'schedule', cron: '0 6 * * *' }]);
  expect(body).toMatchObject([
    { undo: [{ config: { url: 'http://localhost/refund' } }] },
    { after: { node: 'Charge', on: 'failure' } },
  ]);
});

test('edits lists and variants in forms, and keeps the input and the limit of a test', async () => {
  const nodes = [
    {
      name: 'Each',
      type: 'forEach',
      config: { sourceArray: '{{ $trigger.result }}' },
      body: [{ name: 'Route', type: 'switch' }],
    },
  ];
  await app.open('pipelines', app.sandbox.write('forms.json', { name: 'forms', nodes }));
  await tile('Route').click();
  await button('Add to branches').click();
  await field('branches 1').getByLabel('name').fill('first');
  await field('if').fill('{{ $index == 0 }}');
  await tile('Route').getByText('first', { exact: true }).waitFor();

  await tile('Each').click();
  await app.page.getByText('More loop options').click();
  await field('by').selectOption('split');
  await field('separator').fill(',');
  await button('Close').click();
  await field('test input').fill('a,b,c,d');
  await field('limit').fill('three');
  await button('Test the first three').click();
  await sees('The limit must be a whole number of items, not three.');
  await field('limit').fill('3');
  await save();

  await app.open('runs');
  await app.open('pipelines', 'forms.json');
  await button('Test the first 3').click();
  await app.endsAs('Completed');
  await tile('Route').getByText('3x').waitFor();
  await sees(/^Trial$/);

  const [each] = JSON.parse(app.sandbox.read('forms.json')).nodes;
  expect(each.config.iterate).toEqual({ by: 'split', separator: ',' });
  expect(each.body[0].config).toEqual({ branches: [{ name: 'first', if: '{{ $index == 0 }}' }] });
});

test('drops, connects and moves nodes with the pointer', async () => {
  const nodes = [{ name: 'Start', type: 'set', config: { value: [1] } }];
  await app.open('pipelines', app.sandbox.write('pointer.json', { name: 'pointer', nodes }));
  // A click waits until the tile has come to rest.
  await tile('Start').click();
  const view = () => field('Canvas').locator('.react-flow__viewport').getAttribute('style');
  const viewBefore = await view();
  await button('Add forEach').dragTo(field('Canvas'), { targetPosition: { x: 200, y: 560 } });
  await tile('For each').hover();
  expect(await view()).toBe(viewBefore);
  await tile('Start').locator('.source').dragTo(tile('For each').locator('.target'));
  await field('Start to For each').waitFor({ state: 'attached' });

  const before = await placeOf('Start');
  await tile('Start').dragTo(field('Canvas'), { targetPosition: { x: 150, y: 150 }, steps: 5 });
  await save();
  const [start, head] = JSON.parse(app.sandbox.read('pointer.json')).nodes;
  expect(start.position).toEqual(await placeOf('Start'));
  expect(start.position.x).toBeLessThan(before.x);
  expect(await placeOf('End For each')).toEqual({ x: head.position.x + 400, y: head.position.y });
  expect(head.after).toBeUndefined();

  await tile('Start').press('ArrowRight');
  await save();
  expect(JSON.parse(app.sandbox.read('pointer.json')).nodes[0].position.x).toBeGreaterThan(start.position.x);

  const onEdge = await field('Start to For each')
    .locator('path')
    .first()
    .evaluate((line: any) => {
      const { x, y } = line.getPointAtLength(line.getTotalLength() / 2);
      const { a, d, e, f } = line.getScreenCTM();
      return [a * x + e, d * y + f];
    });
  await app.page.mouse.click(onEdge[0], onEdge[1]);
  await app.page.keyboard.press('Delete');
  await field('Start to For each').waitFor({ state: 'detached' });
  await tile('Start').waitFor();
  await button('Tidy up').click();
  await save();
  expect(app.sandbox.read('pointer.json')).not.toContain('position');
});

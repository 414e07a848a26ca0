import { parse } from 'yaml';
import { useWebApp } from '../support/browser';
import { until } from '../support/fanfold';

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
      },
      { name: 'Square', type: 'set', config: { value: '{{ $item * $item }}' } },
      { name: 'End For each', type: 'endForEach' },
    ],
  });

  await button('Test').click();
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
  await button('Test').press('Enter');
  await sees('is not enabled, so nothing was started');

  await app.page.keyboard.press('Control+z');
  await tile('Done').waitFor();
});

test('changes only what was edited, and refuses to overwrite a newer file', async () => {
  await app.open('pipelines', app.sandbox.write('orders.yaml', ORDERS));
  await tile('Discount').click();
  await field('value').fill('{{ $order * 0.8 }}');
  await tile('Each order').click();
  await save();
  await app.shoot('branches');
  expect(app.sandbox.read('orders.yaml')).toBe(ORDERS.replace('0.9', '0.8'));

  const newer = `${ORDERS}# Edited elsewhere.\n`;
  app.sandbox.write('orders.yaml', newer);
  await field('concurrency').fill('4');
  await button('Save').click();
  await sees('has changed on disk');
  expect(app.sandbox.read('orders.yaml')).toBe(newer);

  await button('Load the file from disk').click();
  await button('Source').click();
  await until(async () => (await field('Source').inputValue()) === newer);
  await field('Source').fill(newer.replace('type: condition', 'type: conditon'));
  await sees('Did you mean "condition"?');
  await app.shoot('source');
});

test('edits lists and variants in forms, and tests with an input and a limit', async () => {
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
  await field('input').fill('a,b,c,d');
  await field('limit').fill('3');
  await button('Test').click();
  await app.endsAs('Completed');
  await tile('Route').getByText('3x').waitFor();

  await app.open('runs');
  await sees('forms');
  await app.open('pipelines', 'forms.json');
  await save();
  const [each] = JSON.parse(app.sandbox.read('forms.json')).nodes;
  expect(each.config.iterate).toEqual({ by: 'split', separator: ',' });
  expect(each.body[0].config).toEqual({ branches: [{ name: 'first', if: '{{ $index == 0 }}' }] });
});

test('drops, connects and moves nodes with the pointer', async () => {
  const nodes = [{ name: 'Start', type: 'set', config: { value: [1] } }];
  await app.open('pipelines', app.sandbox.write('pointer.json', { name: 'pointer', nodes }));
  await tile('Start').waitFor();
  await button('Add forEach').dragTo(field('Canvas'), { targetPosition: { x: 200, y: 560 } });
  await tile('Start').locator('.source').dragTo(tile('For each').locator('.target'));
  await field('Start to For each').waitFor({ state: 'attached' });

  const before = await placeOf('Start');
  await tile('Start').dragTo(field('Canvas'), { targetPosition: { x: 150, y: 150 }, steps: 5 });
  await save();
  const [start, head, end] = JSON.parse(app.sandbox.read('pointer.json')).nodes;
  expect(start.position).toEqual(await placeOf('Start'));
  expect(start.position.x).toBeLessThan(before.x);
  expect(end.position).toEqual({ x: head.position.x + 400, y: head.position.y });
  expect(head.after).toBeUndefined();

  await tile('Start').press('ArrowRight');
  await save();
  expect(JSON.parse(app.sandbox.read('pointer.json')).nodes[0].position.x).toBeGreaterThan(start.position.x);

  await field('For each to End For each').click({ force: true });
  await app.page.keyboard.press('Delete');
  await tile('End For each').getByText('No For-Each').waitFor();
  await button('Tidy up').click();
  await save();
  expect(app.sandbox.read('pointer.json')).not.toContain('position');
});

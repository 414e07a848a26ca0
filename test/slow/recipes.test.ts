import fs from 'node:fs';
import path from 'node:path';
import Database from 'libsql';
import { PROJECT, inSandbox, type Sandbox } from '../support/fanfold';
import { range } from '../support/pipelines';
import { followPage } from '../support/reader';
import { freePort } from '../support/services';

// These tests follow each recipe's page, and then ask the mock what it saw.

interface Outcome {
  sandbox: Sandbox;
  ask(route: string): Promise<any>;
  /** The cells of a CSV file in the recipe's folder, without its header. */
  rows(file: string): string[][];
}

function recipe(name: string, check: (outcome: Outcome) => Promise<void>) {
  const folder = path.join('examples', name);
  const follow = async (sandbox: Sandbox) => {
    const [mock, webhooks] = [await freePort(), await freePort()];
    const adapt = (text: string) => text.replace(/\b830\d\b/g, `${mock}`).replace(/\b8278\b/g, `${webhooks}`);
    // Without what someone who tried the recipe has left there.
    const filter = (file: string) => !['.fanfold', 'out'].includes(path.basename(file));
    for (const part of [folder, 'examples/mock.mjs'])
      fs.cpSync(path.join(PROJECT, part), path.join(sandbox.folder, part), { recursive: true, filter });
    const pipeline = path.join(folder, 'pipeline.yaml');
    sandbox.write(pipeline, adapt(sandbox.read(pipeline)));
    // Keeps the embedded server up between the commands.
    await sandbox.connect();

    await followPage(sandbox, path.join(folder, 'README.md'), { adapt }, () =>
      check({
        sandbox,
        ask: async (route) => (await fetch(`http://127.0.0.1:${mock}${route}`)).json(),
        rows: (file) =>
          sandbox
            .read(path.join(folder, file))
            .trim()
            .split(/\r?\n/)
            .slice(1)
            .map((line) => line.split(',')),
      }),
    );
  };
  test(folder, inSandbox(follow), 400_000);
}

const sorted = (entries: object[], ...fields: string[]) =>
  entries.map((entry) => fields.map((field) => entry[field]).join(' ')).sort();

recipe('crm-import', async ({ ask, rows }) => {
  const contacts: any[] = await ask('/contacts');
  expect(sorted(contacts, 'id')).toEqual(sorted(rows('contacts.csv'), '0'));
  expect(Object.fromEntries(contacts.map((contact) => [contact.id, contact]))).toMatchObject({
    C007: { company: 'Company 7, Ltd' },
    C023: { email: 'office@company23.example' },
    C058: { country: 'GB' },
  });
  expect(await ask('/alerts')).toMatchObject([{ id: 'import', items: { failed: 3 } }]);
});

recipe('billing', async ({ sandbox, ask, rows }) => {
  const [charges, mails] = [await ask('/charges'), await ask('/mails')];
  const invoices = rows('invoices.csv');
  expect(sorted(charges, 'account', 'cents')).toEqual(sorted(invoices, '0', '2'));
  expect(sorted(mails, 'account', 'to')).toEqual(sorted(invoices, '0', '1'));
  for (const { account, id } of charges)
    expect(mails).toContainEqual(
      expect.objectContaining({ account, text: expect.stringContaining(`${id}.`) }),
    );
  expect(await sandbox.lines('results', 'january', 'Sign-off')).toEqual([{ by: 'finance' }]);
  expect((await ask('/alerts'))[0]).toMatchObject({ id: 'january', status: 'completed_with_errors' });
});

recipe('sync-contacts', async ({ ask }) => {
  expect(sorted(await ask('/contacts'), 'company', 'plan', 'archived')).toEqual([
    'Company 1 gold ',
    'Company 2 basic true',
    'Company 3 gold ',
    'Company 4 basic ',
  ]);
  expect(await ask('/alerts')).toMatchObject([{ status: 'completed_with_errors', items: { failed: 1 } }]);
});

recipe('migrate-posts', async ({ ask }) => {
  const { authors, posts, comments } = await ask('/tables');
  expect([authors.length, posts.length]).toEqual([2, 4]);
  expect(comments.map(({ text, post }) => `${text} ${posts[post].title}`).sort()).toEqual(
    ['1a', '1b', '2a', '2b', '2c', '3a'].map((text) => `${text} Release ${text[0]}`),
  );
});

recipe('drop-folder', async ({ sandbox, ask }) => {
  const database = new Database(path.join(sandbox.folder, 'examples/drop-folder/out/shop.db'));
  expect(sorted(database.prepare('select * from sales').all() as object[], 'sku', 'cents')).toEqual([
    'mug 1800',
    'pot 2500',
    'tea 1800',
    'tea 450',
  ]);
  database.close();
  expect(await ask('/alerts')).toHaveLength(1);
});

recipe('enrich-leads', async ({ rows }) => {
  expect(rows('out/leads.csv').map(([, label]) => label)).toEqual([
    'demo',
    'price',
    'complaint',
    'demo',
    'price',
    'demo',
  ]);
});

recipe('fulfil-orders', async ({ sandbox, ask }) => {
  const { orders } = JSON.parse(sandbox.read('examples/fulfil-orders/event.json'));
  const { holds, charges, parcels } = await ask('/books');
  const standing = (book: any[]) => book.filter(({ cancelled }) => !cancelled);
  const cancelled = (book: any[]) => book.filter(({ cancelled }) => cancelled);

  expect(sorted(standing(holds), 'order')).toEqual(sorted(orders, 'id'));
  expect(sorted(standing(charges), 'order', 'cents')).toEqual(sorted(orders, 'id', 'cents'));
  expect(sorted(parcels, 'order', 'postcode')).toEqual(range(8).map((n) => `SO-${n + 1} ${10111 + n}`));
  expect(sorted(cancelled(holds), 'order')).toEqual(['SO-5']);
  expect(sorted(cancelled(charges), 'order')).toEqual(['SO-5']);
  expect(await ask('/alerts')).toMatchObject([{ id: 'orders-e1', items: { failed: 2 } }]);
});

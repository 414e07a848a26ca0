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
  const consenting = new Set(rows('contacts.csv').flatMap((row) => (row.at(-1) === 'yes' ? row[0] : [])));
  expect(sorted(contacts, 'id')).toEqual([...consenting].sort());
  expect(Object.fromEntries(contacts.map((contact) => [contact.id, contact]))).toMatchObject({
    C007: { company: 'Company 7, Ltd' },
    C012: { email: 'sales@company12.example' },
    C023: { email: 'office@company23.example' },
    C058: { country: 'GB' },
  });
  expect(sorted(rows('out/crm-ids.csv'), '0', '1')).toEqual(sorted(contacts, 'id', 'crmId'));
});

recipe('billing', async ({ ask, rows }) => {
  const [charges, mails] = [await ask('/charges'), await ask('/mails')];
  const accounts = rows('accounts.csv');
  expect(sorted(charges, 'account', 'cents')).toEqual(
    accounts.map(([account, , seats, price]) => `${account} ${Number(seats) * Number(price)}`),
  );
  expect(sorted(mails, 'account', 'to')).toEqual(sorted(accounts, '0', '1'));
  for (const { account, id } of charges)
    expect(mails).toContainEqual(
      expect.objectContaining({ account, text: expect.stringContaining(`${id}.`) }),
    );
  expect(sorted(rows('out/ledger-2027-01.csv'), '0', '1', '2', '3')).toEqual(
    sorted(charges, 'account', 'cents', 'id').map((line) => `${line} finance`),
  );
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
  const lines = orders.flatMap(({ id, lines }) => lines.map((line) => ({ id, ...line })));

  expect(sorted(standing(holds), 'order', 'sku', 'quantity')).toEqual(sorted(lines, 'id', 'sku', 'quantity'));
  expect(sorted(standing(charges), 'order', 'cents')).toEqual(sorted(orders, 'id', 'cents'));
  expect(sorted(parcels, 'order', 'postcode')).toEqual(range(8).map((n) => `SO-${n + 1} ${10111 + n}`));
  expect(sorted(cancelled(holds), 'order', 'sku')).toEqual(['SO-3 mug', 'SO-5 mug', 'SO-5 tea']);
  expect(sorted(cancelled(charges), 'order')).toEqual(['SO-5']);
});

import fs from 'node:fs';
import path from 'node:path';
import { PROJECT, inSandbox, type Sandbox } from '../support/fanfold';
import { range } from '../support/pipelines';
import { followPage } from '../support/reader';
import { freePort } from '../support/services';

// Each recipe's page has a kill -9 and a repair. These tests follow the page, and then ask the mock what it saw.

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

recipe('classify-documents', async ({ sandbox, ask, rows }) => {
  const documents = sandbox
    .read('examples/classify-documents/documents.jsonl')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(rows('out/labels.csv').sort()).toEqual(
    documents.map(({ id, text }) => [id, /\w+/.exec(text)![0].toLowerCase()]),
  );

  const bill: { document: string; tokens: number }[] = await ask('/bill');
  // The retry paid for the long document alone.
  expect(bill.slice(-2).map(({ document }) => document)).toEqual([expect.stringMatching(/D5|D60/), 'D31']);
  const tokens = new Map(bill.slice(0, -1).map(({ document, tokens }) => [document, tokens]));
  expect(tokens.size).toBe(59);
  // This model ignores keys, so the crash may double the four answers in flight, and no more.
  expect(bill.length).toBeLessThanOrEqual(60 + 4);
  expect((await sandbox.json('show', 'labels')).nodes['Each document'].spent).toBe(
    [...tokens.values()].reduce((sum, cost) => sum + cost),
  );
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

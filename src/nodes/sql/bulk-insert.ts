import { z } from 'zod';
import { isObject, materialize } from '../../values/collection';
import type { JsonObject, Value } from '../../values/value';
import { defineNode, type Batch, type NodeContext } from '../define';
import { anyJson } from '../fields';
import { urlField } from './connect';
import type { Session } from './database';
import { insertStatements, type Insert } from './inserts';
import { runTransaction, type Transaction } from './transaction';

const config = z.strictObject({
  url: urlField,
  table: z.string().min(1).describe('`table` or `schema.table`, spelt as the database has it'),
  row: anyJson
    .refine((row) => isObject(row) || (Array.isArray(row) && row.every(isObject)), {
      error: 'expected an object whose keys are column names',
    })
    .describe(
      'An object whose keys are column names, or an array of them. A column left out gets its default',
    ),
});
type Config = z.output<typeof config>;

export const bulkInsertNode = defineNode({
  type: 'bulkInsert',
  description: 'Inserts rows into a table. In a loop, all rows go in together when the batch commits.',
  config,
  result: '`{count}`',
  example: { url: 'sqlite:shop.db', table: 'customers', row: { id: 1, name: 'Ana' } },
  fields: { url: 'url', row: 'paged' },
  callsOut: true,
  connectionField: 'url',
  batch: {
    row: 'row',
    cumulative: true,
    async commit(batch, context) {
      const transaction = context.transaction as Transaction | undefined;
      if (transaction) {
        const { signal } = context;
        return {
          count: await transaction.use(signal, (session) => insertAll(session, batch.pages(), signal)),
        };
      }
      let count = 0;
      for (const [index, url] of (await urlsOf(batch)).entries()) {
        // Two spellings of a URL may be one database, so each has its own marker.
        const key = index === 0 ? context.idempotencyKey : `${context.idempotencyKey}/${index}`;
        count += await commitOnce(batch, url, key, context);
      }
      return { count };
    },
  },
});

async function urlsOf(batch: Batch<Config>): Promise<(string | undefined)[]> {
  if (batch.shared.url !== undefined) return [batch.shared.url];
  const urls = new Set<string | undefined>();
  for await (const page of batch.pages()) for (const { url } of page) urls.add(url);
  return [...urls];
}

async function commitOnce(
  batch: Batch<Config>,
  url: string | undefined,
  key: string,
  { environment, signal }: NodeContext,
): Promise<number> {
  const pages = (async function* () {
    for await (const page of batch.pages()) yield page.filter((row) => row.url === url);
  })();
  const receipt = await runTransaction(environment, { url, key, signal }, async (transaction) => {
    const count = await transaction.use(signal, (session) => insertAll(session, pages, signal));
    return { commit: count > 0, receipt: JSON.stringify({ count, note: batch.note?.text }) };
  });
  // The host learns which items are committed as their rows are read, also if an earlier attempt inserted them.
  while (!(await pages.next()).done) signal.throwIfAborted();
  const { count, note } = JSON.parse(receipt) as { count: number; note?: string };
  if (note !== undefined) batch.note?.found(note);
  return count;
}

/** Reads each page while the database inserts the one before. */
async function insertAll(
  session: Session,
  pages: AsyncIterable<Config[]>,
  signal: AbortSignal,
): Promise<number> {
  let count = 0;
  let inserting: Promise<void> | undefined;
  try {
    for await (const page of pages) {
      // A cell may be a large array, which is still in the value store.
      const configs = (await materialize(page as Value)) as Config[];
      const inserts = configs.flatMap(({ table, row }): Insert | Insert[] =>
        Array.isArray(row)
          ? row.map((each) => ({ table, row: each as JsonObject }))
          : { table, row: row as JsonObject },
      );
      const statements = insertStatements(session.dialect, inserts);
      await inserting;
      inserting = session.execute(statements, signal);
      inserting.catch(() => {}); // It is awaited later.
      count += inserts.length;
    }
  } finally {
    await inserting;
  }
  return count;
}

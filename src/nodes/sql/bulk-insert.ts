import { z } from 'zod';
import { Bytes } from '../../platform/values/bytes';
import { isObject, materialize } from '../../platform/values/collection';
import { withNoEffect } from '../../platform/values/errors';
import type { JsonObject, Value } from '../../platform/values/value';
import { bothTargets, connectionName, type Target } from '../connection';
import { defineNode, type Batch, type NodeContext } from '../define';
import { anyJson } from '../fields';
import { readColumns, withBytesRead, type Column } from './columns';
import { urlField } from './connect';
import type { Session } from './database';
import { insertStatements, type Insert } from './inserts';
import { runTransaction, type Transaction } from './transaction';

const config = z.strictObject({
  url: urlField,
  connection: connectionName,
  table: z.string().min(1).describe('`table` or `schema.table`, spelt as the database has it'),
  row: anyJson
    .refine((row) => isObject(row) || (Array.isArray(row) && row.every(isObject)), {
      error: 'expected an object whose keys are column names',
    })
    .describe(
      'An object whose keys are column names, or an array of them. A column left out gets its default',
    ),
  onConflict: z
    .strictObject({
      columns: z.array(z.string().min(1)).min(1).describe('The columns of a primary key or a unique index'),
      do: z
        .enum(['update', 'nothing'])
        .describe('`update` sets the columns that the new row has, and `nothing` keeps the old row'),
    })
    .optional()
    .describe('What to do with a row whose key is there already. By default it fails the batch'),
});
type Config = z.output<typeof config>;

export const bulkInsertNode = defineNode({
  type: 'bulkInsert',
  description: 'Inserts rows into a table. In a loop, all rows go in together when the batch commits.',
  config,
  result: '`{count}`',
  example: { url: 'sqlite:shop.db', table: 'customers', row: { id: 1, name: 'Ana' } },
  fields: { url: 'url', connection: 'connection', row: 'paged' },
  conflict: bothTargets,
  callsOut: true,
  connectionField: 'url',
  batch: {
    row: 'row',
    cumulative: true,
    mayRefuse: true,
    async commit(batch, context) {
      const transaction = context.transaction as Transaction | undefined;
      if (transaction) {
        const { signal } = context;
        return {
          count: await transaction.use(signal, (session) => insertAll(session, batch.pages(), signal)),
        };
      }
      let count = 0;
      for (const [index, target] of (await targetsOf(batch)).entries()) {
        // Two spellings of a URL may be one database, so each has its own marker.
        const key = index === 0 ? context.idempotencyKey : `${context.idempotencyKey}/${index}`;
        count += await commitOnce(batch, target, key, context).catch((error: unknown) =>
          Promise.reject(index ? withNoEffect(error, false) : error),
        );
      }
      return { count };
    },
  },
});

async function targetsOf(batch: Batch<Config>): Promise<Target[]> {
  const { url, connection } = batch.shared;
  if (url !== undefined || connection !== undefined) return [{ url, connection }];
  const targets = new Map<string | undefined, Target>();
  for await (const page of batch.pages())
    for (const { url, connection } of page) targets.set(url ?? connection, { url, connection });
  return [...targets.values()];
}

async function commitOnce(
  batch: Batch<Config>,
  { url, connection }: Target,
  key: string,
  context: NodeContext,
): Promise<number> {
  const { signal } = context;
  const pages = (async function* () {
    for await (const page of batch.pages())
      yield page.filter((row) => row.url === url && row.connection === connection);
  })();
  const receipt = await runTransaction(context, { url, connection, key }, async (transaction) => {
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
  const tables = new Map<string, Map<string, Column>>();
  try {
    for await (const page of pages) {
      // A cell may be a large array, which is still in the value store.
      const configs = (await materialize(page as Value)) as Config[];
      const inserts: Insert[] = [];
      for (const { table, onConflict, row } of configs) {
        if (!tables.has(table) && (onConflict || session.dialect === 'postgres')) {
          await inserting;
          tables.set(table, await readColumns(session, table, signal));
        }
        const known = tables.get(table);
        for (const each of (Array.isArray(row) ? row : [row]) as JsonObject[]) {
          const hasBytes = known && Object.values(each).some((value) => value instanceof Bytes);
          inserts.push({ table, known, onConflict, row: hasBytes ? await withBytesRead(each, known) : each });
        }
      }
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

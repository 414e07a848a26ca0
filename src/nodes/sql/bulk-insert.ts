import { z } from 'zod';
import { isObject } from '../../platform/values/collection';
import { withNoEffect } from '../../platform/values/errors';
import { bothTargets, connectionName, type Target } from '../connection';
import { defineNode, type Batch, type NodeContext } from '../define';
import { anyJson, databaseUrl } from '../fields';
import { urlField } from './connect';
import type { Session } from './database';
import { Inserter } from './insert-rows';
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
  literals: { url: databaseUrl },
  batch: {
    row: 'row',
    cumulative: true,
    mayRefuse: true,
    async commit(batch, context) {
      const transaction = context.transaction as Transaction | undefined;
      if (transaction) {
        const { signal } = context;
        return {
          count: await transaction.use(signal, (session) => insertAll(session, batch, () => true, signal)),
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
  const includes = (row: Config): boolean => row.url === url && row.connection === connection;
  let wasRead = false;
  const receipt = await runTransaction(context, { url, connection, key }, async (transaction) => {
    const count = await transaction.use(signal, (session) => insertAll(session, batch, includes, signal));
    wasRead = true;
    return { commit: count > 0, receipt: JSON.stringify({ count, note: batch.note?.text }) };
  });
  // The host learns which items are committed as their rows are read, also if an earlier attempt inserted them.
  const pages = batch.pages()[Symbol.asyncIterator]();
  while (!wasRead && !(await pages.next()).done) signal.throwIfAborted();
  const { count, note } = JSON.parse(receipt) as { count: number; note?: string };
  if (note !== undefined) batch.note?.found(note);
  return count;
}

function insertAll(
  session: Session,
  batch: Batch<Config>,
  includes: (row: Config) => boolean,
  signal: AbortSignal,
): Promise<number> {
  const nameOf = async (position: number): Promise<string> =>
    (await batch.itemOf?.(position)) ?? `row ${position}`;
  return new Inserter(session, { pages: () => batch.pages(), includes, nameOf }, signal).insertAll();
}

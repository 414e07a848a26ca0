import { z } from 'zod';
import { hasAnyCellTypes, withTypesFrom } from '../../platform/values/cell-types';
import { FanfoldError, toFailure, withNoEffect } from '../../platform/values/errors';
import type { Awaitable, Json, JsonObject, List, Value, ValueObject } from '../../platform/values/value';
import { bothTargets, connectionName } from '../connection';
import { defineNode, type NodeContext } from '../define';
import { anyJson, databaseUrl } from '../fields';
import { urlField, withSession } from './connect';
import { plain, type Session, type Statement } from './database';
import { bind, controlsTransaction, needsAutocommit, splitStatements } from './script';
import { confineToRoot } from './sqlite-files';
import type { Transaction } from './transaction';
import { changesNothing } from './reading';

export const sqlNode = defineNode({
  type: 'sql',
  description: 'Runs a query on PostgreSQL or SQLite.',
  config: z.strictObject({
    url: urlField,
    connection: connectionName,
    query: z
      .string()
      .min(1)
      .describe('One statement or several. It is never a template: pass values as params'),
    params: z.array(anyJson).default([]).describe('The values bound to `$1`, `$2`…'),
  }),
  result: 'The rows of the last statement',
  example: { url: 'sqlite:shop.db', query: 'select $1 + 1 as next', params: [41] },
  fields: { url: 'url', connection: 'connection', query: 'literal' },
  conflict: bothTargets,
  callsOut: true,
  notesSending: true,
  kind: ({ query }) => (changesNothing(query as string) ? 'read' : 'write'),
  connectionField: 'url',
  literals: { url: databaseUrl },
  run({ query, params, ...target }, context) {
    const work = (session: Session): Promise<List> => runQuery(session, query, params, context);
    const transaction = context.transaction as Transaction | undefined;
    return transaction ? transaction.use(context.signal, work) : withSession(context, target, work);
  },
});

function refusal(message: string): FanfoldError {
  return new FanfoldError('SQL', message, { noEffect: true });
}

/** Compiled templates are kept by their source, which must therefore be the same object each time. */
const rowTemplates = new WeakMap<Json[], JsonObject>();

/** The params by position, as an object: only that keeps the types of the cells that it takes from a query's row. */
function paramsAsRow(context: NodeContext): Awaitable<Value> {
  const { params } = context.written;
  if (!Array.isArray(params)) return null;
  if (!rowTemplates.has(params)) rowTemplates.set(params, Object.fromEntries(params.entries()));
  return context.evaluate(rowTemplates.get(params)!);
}

async function runQuery(
  session: Session,
  query: string,
  params: Json[],
  context: NodeContext,
): Promise<List> {
  const { dialect, inTransaction } = session;
  const { signal, environment } = context;
  let script = splitStatements(dialect, query);
  if (script.length === 0) throw refusal('the query has no statement');
  if (params.length > 0 && !script.flat().some(({ kind }) => kind === 'parameter')) {
    throw refusal('params are given, but the query has no $1. Write it without quotes');
  }
  const controlsItself = script.some(controlsTransaction);
  if (inTransaction && controlsItself) {
    throw refusal('a query inside a transaction node cannot begin, commit or roll back');
  }
  if (dialect === 'sqlite') {
    script = await Promise.all(script.map((tokens) => confineToRoot(environment.root, tokens, params)));
  }

  const cells = hasAnyCellTypes() ? await paramsAsRow(context) : undefined;
  const statements = script.map((tokens) => bind(dialect, tokens, params));
  const last = statements.pop()!;
  // The types of a statement's params may depend on what those before it have made.
  const ready = async ({ text, used }: typeof last): Promise<Statement> => {
    const values = used.map((at) => params[at]);
    withTypesFrom(
      values as unknown as ValueObject,
      used.map((at, place) => [`${place}`, cells, `${at}`]),
    );
    return { text, params: await session.parameters(text, values, signal) };
  };
  const isWrapped =
    statements.length > 0 && !inTransaction && !controlsItself && !script.some(needsAutocommit);

  let rows: List;
  try {
    if (isWrapped) await session.execute([plain(dialect === 'sqlite' ? 'begin immediate' : 'begin')], signal);
    for (const statement of statements) await session.execute([await ready(statement)], signal);
    rows = await context.collect(session.query(await ready(last), signal));
    if (isWrapped) await session.execute([plain('commit')], signal);
  } catch (error) {
    // What the database has refused is rolled back, unless a part of it had been committed by itself.
    const isAtomic = script.length === 1 || isWrapped || inTransaction;
    throw withNoEffect(error, isAtomic && toFailure(error).code === 'SQL');
  }
  if (session.inTransaction && !inTransaction) {
    throw new FanfoldError(
      'SQL',
      'the query left a transaction open, which was rolled back. To span several nodes, use a transaction node',
    );
  }
  return rows;
}

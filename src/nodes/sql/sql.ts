import { z } from 'zod';
import { FanfoldError } from '../../values/errors';
import type { Json, List } from '../../values/value';
import { defineNode, type NodeContext } from '../define';
import { anyJson } from '../fields';
import { urlField, withSession } from './connect';
import { plain, type Session } from './database';
import { bind, controlsTransaction, needsAutocommit, splitStatements } from './script';
import { confineToRoot } from './sqlite-files';
import type { Transaction } from './transaction';

export const sqlNode = defineNode({
  type: 'sql',
  description: 'Runs a query on PostgreSQL or SQLite.',
  config: z.strictObject({
    url: urlField,
    query: z
      .string()
      .min(1)
      .describe('One statement or several. It is never a template: pass values as params'),
    params: z.array(anyJson).default([]).describe('The values bound to `$1`, `$2`…'),
  }),
  result: 'The rows of the last statement',
  example: { url: 'sqlite:shop.db', query: 'select $1 + 1 as next', params: [41] },
  fields: { url: 'url', query: 'literal' },
  callsOut: true,
  connectionField: 'url',
  run({ url, query, params }, context) {
    const work = (session: Session): Promise<List> => runQuery(session, query, params, context);
    const transaction = context.transaction as Transaction | undefined;
    return transaction
      ? transaction.use(context.signal, work)
      : withSession(context.environment, url, context.signal, work);
  },
});

async function runQuery(
  session: Session,
  query: string,
  params: Json[],
  context: NodeContext,
): Promise<List> {
  const { dialect, inTransaction } = session;
  const { signal, environment } = context;
  let script = splitStatements(dialect, query);
  if (script.length === 0) throw new FanfoldError('SQL', 'the query has no statement');
  if (params.length > 0 && !script.flat().some(({ kind }) => kind === 'parameter')) {
    throw new FanfoldError('SQL', 'params are given, but the query has no $1. Write it without quotes');
  }
  const controlsItself = script.some(controlsTransaction);
  if (inTransaction && controlsItself) {
    throw new FanfoldError('SQL', 'a query inside a transaction node cannot begin, commit or roll back');
  }
  if (dialect === 'sqlite') {
    script = await Promise.all(script.map((tokens) => confineToRoot(environment.root, tokens, params)));
  }

  const statements = script.map((tokens) => bind(dialect, tokens, params));
  const last = statements.pop()!;
  const isWrapped =
    statements.length > 0 && !inTransaction && !controlsItself && !script.some(needsAutocommit);
  if (isWrapped) statements.unshift(plain(dialect === 'sqlite' ? 'begin immediate' : 'begin'));

  if (statements.length > 0) await session.execute(statements, signal);
  const rows = await context.collect(session.query(last, signal));
  if (isWrapped) await session.execute([plain('commit')], signal);
  if (session.inTransaction && !inTransaction) {
    throw new FanfoldError(
      'SQL',
      'the query left a transaction open, which was rolled back. To span several nodes, use a transaction node',
    );
  }
  return rows;
}

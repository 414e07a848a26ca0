import { z } from 'zod';
import { FanfoldError, toFailure, withNoEffect, type Failure } from '../../platform/values/errors';
import type { Target } from '../connection';
import { withSession, type DatabaseUser } from './connect';
import {
  ISOLATIONS,
  allRows,
  placeholder,
  plain,
  type Isolation,
  type Markers,
  type Session,
} from './database';
import { Turns } from './turns';

/** SQL's own spelling is taken too. */
export const isolationField = z
  .preprocess(
    (given) =>
      Object.entries(ISOLATIONS).find(([, words]) => words === String(given).toLowerCase())?.[0] ?? given,
    z.enum(Object.keys(ISOLATIONS) as Isolation[]),
  )
  .optional()
  .describe("PostgreSQL's isolation level, by default the database's own. SQLite is always serializable.");

/** An open transaction, which the nodes of a body share. */
export class Transaction {
  private readonly turns = new Turns();
  private failure?: Failure;
  private ended = false;

  constructor(private readonly session: Session) {}

  /** Nothing more runs after a failure: the database may have rolled back, and would commit it alone. */
  async use<T>(signal: AbortSignal, work: (session: Session) => Promise<T>): Promise<T> {
    const endTurn = await this.turns.take(signal);
    try {
      if (this.ended) throw new FanfoldError('SQL', 'the transaction has ended');
      if (this.failure) {
        const { code, message, transient } = this.failure;
        throw new FanfoldError(code, `the transaction has already failed: ${message}`, { transient });
      }
      return await work(this.session);
    } catch (error) {
      this.failure ??= signal.aborted
        ? { code: 'TIMEOUT', message: 'a statement was cancelled', transient: true }
        : toFailure(error);
      throw error;
    } finally {
      endTurn();
    }
  }

  /** Waits for a statement that is still being cancelled. */
  async end(): Promise<void> {
    this.ended = true;
    const endTurn = await this.turns.take();
    endTurn();
  }
}

export interface TransactionOptions extends Target {
  /** Transactions with the same key commit once between them. */
  key: string;
  /** By default the database's own. */
  isolation?: Isolation;
}

/**
 * Runs `body` in a transaction and gives its receipt. A commit includes a marker row with the key and the
 * receipt. If that row is there already, the body is not run, and the earlier receipt is given.
 */
export function runTransaction(
  user: DatabaseUser,
  { key, isolation, ...target }: TransactionOptions,
  body: (transaction: Transaction) => Promise<{ commit: boolean; receipt: string }>,
): Promise<string> {
  const { signal } = user;
  let isCommitting = false;
  return withSession(user, target, async (session) => {
    const markers = await session.begin(key, signal);
    if (!markers.beforeCreate) {
      const text = `select receipt from ${markers.table} where key = ${placeholder(session.dialect, 1)}`;
      const [marker] = await allRows(session.query({ text, params: [key] }, signal));
      if (marker) return marker.receipt as string;
    }
    // The marker is looked for first: in a snapshot from before the wait it could be missed, and under
    // `serializable` to read that table would make all transactions conflict.
    if (isolation) await session.isolate(key, isolation, signal);
    const transaction = new Transaction(session);
    try {
      const { commit, receipt } = await body(transaction);
      isCommitting = commit;
      if (commit) await transaction.use(signal, () => commitMarked(session, markers, [key, receipt], signal));
      return receipt;
    } finally {
      await transaction.end();
    }
  }).catch((error: unknown) => {
    // Only a commit that the database never answered leaves any doubt.
    throw withNoEffect(error, !isCommitting || toFailure(error).code === 'SQL');
  });
}

/** The table is made in the same transaction, and last, so that a rollback does not leave even that. */
function commitMarked(
  session: Session,
  { table, beforeCreate }: Markers,
  params: [key: string, receipt: string],
  signal: AbortSignal,
): Promise<void> {
  const { dialect } = session;
  const time = dialect === 'postgres' ? 'timestamptz' : 'text';
  const columns = `key text primary key, receipt text not null, committed_at ${time} not null default current_timestamp`;
  const values = `${placeholder(dialect, 1)}, ${placeholder(dialect, 2)}`;
  return session.execute(
    [
      ...(beforeCreate ? [...beforeCreate, plain(`create table if not exists ${table} (${columns})`)] : []),
      { text: `insert into ${table} (key, receipt) values (${values})`, params },
      plain('commit'),
    ],
    signal,
  );
}

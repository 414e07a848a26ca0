import { existsSync } from 'node:fs';
import { unescape } from 'node:querystring';
import { z } from 'zod';
import { FanfoldError, withNoEffect } from '../../platform/values/errors';
import { withTarget, type ConnectionUser, type Target } from '../connection';
import type { Environment } from '../environment';
import { resolveInRoot } from '../files/paths';
import type { Database, Session } from './database';
import { IN_MEMORY, SqliteDatabase } from './sqlite';

export const urlField = z
  .string()
  .optional()
  .describe('`postgres://user:password@host/database` or `sqlite:<path>`. Left out inside a transaction');

const close = (database: Database): Promise<void> => database.close();

async function databaseAt({ environment, isDryRun }: DatabaseUser, url: string): Promise<Database> {
  if (/^postgres(ql)?:\/\//i.test(url)) {
    const open = async (): Promise<Database> =>
      new (await import('./postgres.js')).PostgresDatabase(environment, url);
    return environment.shared(`sql ${url}`, { open, close });
  }
  const path = /^sqlite:(?:\/\/)?(.+)$/is.exec(url)?.[1];
  // The URL is not quoted, since it may hold a password.
  if (!path) throw new FanfoldError('SQL', 'url must be postgres://… or sqlite:<path>');
  let file = path === IN_MEMORY ? path : await resolveInRoot(environment.root, unescape(path));
  // Even a read would make the file.
  if (isDryRun && !existsSync(file)) file = IN_MEMORY;
  return environment.shared(`sql ${file}`, { open: () => new SqliteDatabase(file), close });
}

/** What reaching a database needs of a node's context. */
export type DatabaseUser = ConnectionUser & {
  readonly environment: Environment;
  readonly signal: AbortSignal;
  readonly isDryRun?: boolean;
};

/** Holds a connection for as long as `work` takes. What it has not committed by then is rolled back. */
export function withSession<T>(
  user: DatabaseUser,
  target: Target,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  return withTarget(user, target, async (url) => {
    const session = await databaseAt(user, url)
      .then((database) => database.acquire(user.signal))
      .catch((error: unknown) => Promise.reject(withNoEffect(error, true)));
    try {
      return await work(session);
    } finally {
      await session.release();
    }
  });
}

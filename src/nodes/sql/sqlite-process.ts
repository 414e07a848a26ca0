/**
 * The process that holds one SQLite connection. A thread would not do: libSQL's calls are synchronous and
 * native, so a runaway query could not be stopped, and would keep the worker from exiting.
 */
import { Worker } from 'node:worker_threads';
import Libsql from 'libsql';
import { LRUCache } from 'lru-cache';
import { messageOf } from '../../platform/values/errors';
import { exactInteger } from '../../platform/values/numbers';
import type { Json } from '../../platform/values/value';
import { PAGE_BYTES, PAGE_ROWS, type Parameter, type Statement } from './database';

export type Request =
  | { type: 'execute'; statements: Statement[] }
  | { type: 'query'; statement: Statement }
  | { type: 'nextPage' };

export interface Page {
  columns: string[];
  cells: Json[][];
  hasMore: boolean;
}

export interface Reply {
  inTransaction: boolean;
  page?: Page;
  error?: { message: string; code?: string };
}

/** How long to wait for another program's lock on the file. */
const BUSY_TIMEOUT_MS = 60_000;

let database: Libsql.Database | undefined;
let cursor: { columns: string[]; rows: Iterator<unknown> } | undefined;
const prepared = new LRUCache<string, Libsql.Statement>({
  max: 64,
  memoMethod: (text) => open().prepare(text),
});

function open(): Libsql.Database {
  if (database) return database;
  const file = process.argv[2];
  try {
    database = new Libsql(file);
  } catch (cause) {
    throw new Error('the SQLite database cannot be opened: it must be a file, in a folder that exists', {
      cause,
    });
  }
  database.exec(`pragma busy_timeout = ${BUSY_TIMEOUT_MS}`);
  return database;
}

/** libSQL binds every number as a real, which a text column would keep as `1.0`. */
function toSqlite(value: Parameter): string | number | bigint | null {
  return typeof value === 'boolean' || Number.isSafeInteger(value) ? BigInt(value!) : value;
}

function fromSqlite(value: unknown): Json {
  if (typeof value === 'bigint') return exactInteger(String(value));
  if (typeof value === 'number' && !Number.isFinite(value)) return String(value);
  return Buffer.isBuffer(value) ? value.toString('base64') : (value as Json);
}

function execute({ text, params }: Statement): void {
  const statement = /^insert/.test(text) ? prepared.memo(text) : open().prepare(text);
  const values = params.map(toSqlite);
  // A statement keeps its lock until its last row is read.
  if (statement.reader) for (const rows = statement.iterate(values); !rows.next().done;);
  else statement.run(values);
}

function query({ text, params }: Statement): Page | undefined {
  const statement = open().prepare(text);
  const values = params.map(toSqlite);
  if (!statement.reader) return void statement.run(values);
  const rows = statement.safeIntegers(true).raw(true).iterate(values);
  cursor = { columns: statement.columns().map(({ name }) => name), rows };
  return nextPage();
}

function nextPage(): Page {
  const { columns, rows } = cursor!;
  const cells: Json[][] = [];
  for (let characters = 0; cells.length < PAGE_ROWS && characters < PAGE_BYTES;) {
    const next = rows.next();
    if (next.done) return { columns, cells, hasMore: false };
    const row = (next.value as unknown[]).map(fromSqlite);
    for (const cell of row) if (typeof cell === 'string') characters += cell.length;
    cells.push(row);
  }
  return { columns, cells, hasMore: true };
}

function perform(request: Request): Page | undefined {
  if (request.type === 'execute') return void request.statements.forEach(execute);
  return request.type === 'query' ? query(request.statement) : nextPage();
}

process.on('message', (request: Request) => {
  const reply: Reply = { inTransaction: false };
  try {
    reply.page = perform(request);
  } catch (error) {
    reply.error = { message: messageOf(error), code: (error as { code?: string }).code };
    prepared.clear();
  }
  reply.inTransaction = database?.inTransaction ?? false;
  process.send!(reply);
});

// Standard input ends when the worker dies. Only another thread can notice that in the middle of a query.
new Worker(`try { require('node:fs').readFileSync(0) } finally { process.kill(process.pid, 'SIGKILL') }`, {
  eval: true,
});

/**
 * The process that holds one SQLite connection. A thread would not do: libSQL's calls are synchronous and
 * native, so a runaway query could not be stopped, and would keep the worker from exiting.
 */
import { randomUUID } from 'node:crypto';
import { statSync } from 'node:fs';
import { Worker } from 'node:worker_threads';
import Libsql from 'libsql';
import { LRUCache } from 'lru-cache';
import { messageOf } from '../../platform/values/errors';
import { isLong } from '../../platform/values/numbers';
import type { Json } from '../../platform/values/value';
import { sqliteType, type ValueType } from './columns';
import { PAGE_BYTES, PAGE_ROWS, plain, type Parameter, type Statement, type TypedCell } from './database';

export type Request =
  | { type: 'execute'; statements: Statement[] }
  | { type: 'query'; statement: Statement }
  | { type: 'nextPage' }
  | { type: 'checkpoint' };

export interface Page {
  columns: string[];
  cells: Json[][];
  typed: TypedCell[];
  /** The cells that are the digits of an integer beyond 2^53. */
  long: [row: number, column: number][];
  hasMore: boolean;
}

export interface Reply {
  inTransaction: boolean;
  /** A write-ahead log has changes that its database's file may lack. */
  hasLog?: boolean;
  page?: Page;
  error?: { message: string; code?: string };
}

/** How long to wait for another program's lock on the file. */
const BUSY_TIMEOUT_MS = 60_000;

/** libSQL cuts text off at a NUL, so such text is selected as JSON behind this. No data can know it. */
const QUOTED = randomUUID();

let files = [process.argv[2]];
let database: Libsql.Database | undefined;
let cursor: { columns: string[]; types: ValueType[]; rows: Iterator<unknown> } | undefined;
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
function toSqlite(value: Parameter): string | number | bigint | Buffer | null {
  if (typeof value === 'object' && value !== null)
    return 'integer' in value ? BigInt(value.integer) : Buffer.from(value.base64, 'base64');
  return typeof value === 'boolean' || Number.isSafeInteger(value) ? BigInt(value!) : value;
}

function fromSqlite(value: unknown): Json {
  if (typeof value === 'bigint') return isLong(String(value)) ? String(value) : Number(value);
  if (typeof value === 'string')
    return value.startsWith(QUOTED) ? (JSON.parse(value.slice(QUOTED.length)) as string) : value;
  if (typeof value === 'number' && !Number.isFinite(value)) return String(value);
  return Buffer.isBuffer(value) ? value.toString('base64') : (value as Json);
}

function execute({ text, params }: Statement): void {
  const statement = /^insert/.test(text) ? prepared.memo(text) : open().prepare(text);
  // A statement keeps its lock until its last row is read.
  if (statement.reader) for (const rows = statement.iterate(params.map(toSqlite)); !rows.next().done;);
  else run(statement, { text, params });
}

/** The same query, giving its text whole. Undefined if it can be no subquery, as a pragma or `returning` cannot. */
function keepingNuls(text: string, width: number): Libsql.Statement | undefined {
  const names = Array.from({ length: width }, (_, at) => `c${at}`);
  const cells = names.map(
    (c) => `iif(typeof(${c}) = 'text' and instr(${c}, char(0)), '${QUOTED}' || json_quote(${c}), ${c})`,
  );
  try {
    // With an offset the query is not merged into the outer one, which would compute each cell several times.
    return open().prepare(
      `with fanfold_result(${names.join()}) as (select * from (${text}) limit -1 offset 0) select ${cells.join()} from fanfold_result`,
    );
  } catch {
    return undefined;
  }
}

function query({ text, params }: Statement): Page | undefined {
  const statement = open().prepare(text);
  if (!statement.reader) return void run(statement, { text, params });
  const columns = statement.columns();
  const rows = (keepingNuls(text, columns.length) ?? statement)
    .safeIntegers(true)
    .raw(true)
    .iterate(params.map(toSqlite));
  cursor = {
    columns: columns.map(({ name }) => name),
    types: columns.map(({ type }) => sqliteType(type)),
    rows,
  };
  return nextPage();
}

function nextPage(): Page {
  const { columns, types, rows } = cursor!;
  const page: Page = { columns, cells: [], typed: [], long: [], hasMore: true };
  let characters = 0;
  const read = (value: unknown, column: number): Json => {
    const cell = fromSqlite(value);
    if (typeof cell !== 'string') return cell;
    characters += cell.length;
    const row = page.cells.length;
    if (typeof value === 'bigint') page.long.push([row, column]);
    else if (Buffer.isBuffer(value)) page.typed.push([row, column, 'bytes']);
    else if (cell ? types[column].type === 'blob' : !types[column].isText)
      page.typed.push([row, column, 'text']);
    return cell;
  };
  while (page.cells.length < PAGE_ROWS && characters < PAGE_BYTES) {
    const next = rows.next();
    if (next.done) return { ...page, hasMore: false };
    page.cells.push((next.value as unknown[]).map(read));
  }
  return page;
}

/** Moves the log into the file, as closing would. It waits for no other user: the last of those does the same. */
function checkpoint(): void {
  try {
    open().exec('pragma busy_timeout = 0');
    execute(plain('pragma wal_checkpoint(truncate)'));
  } finally {
    open().exec(`pragma busy_timeout = ${BUSY_TIMEOUT_MS}`);
  }
}

function run(statement: Libsql.Statement, { text, params }: Statement): void {
  statement.run(params.map(toSqlite));
  if (!/\battach\b/i.test(text.slice(0, 1000))) return;
  const attached = open().prepare("select file from pragma_database_list where file <> ''").all();
  files = (attached as { file: string }[]).map(({ file }) => file);
}

function perform(request: Request): Page | undefined {
  if (request.type === 'execute') return void request.statements.forEach(execute);
  if (request.type === 'checkpoint') return void checkpoint();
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
  reply.hasLog =
    !reply.inTransaction && files.some((file) => statSync(`${file}-wal`, { throwIfNoEntry: false })?.size);
  process.send!(reply);
});

// Standard input ends when the worker dies. Only another thread can notice that in the middle of a query.
new Worker(`try { require('node:fs').readFileSync(0) } finally { process.kill(process.pid, 'SIGKILL') }`, {
  eval: true,
});

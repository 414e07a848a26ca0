import { fork, type ChildProcess } from 'node:child_process';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Bytes } from '../../platform/values/bytes';
import { cellTypeOf, cellTypesOf } from '../../platform/values/cell-types';
import { FanfoldError } from '../../platform/values/errors';
import { readDecimal } from '../../platform/values/numbers';
import type { Json, JsonObject } from '../../platform/values/value';
import { base64Of, toCell, toParameter } from './cells';
import { Columns, sqliteType } from './columns';
import {
  MARKER_TABLE,
  allRows,
  placeholder,
  plain,
  toRows,
  type Database,
  type Markers,
  type Parameter,
  type Session,
  type Statement,
} from './database';
import { cellsOf } from './sqlite-cells';
import type { Page, Reply, Request } from './sqlite-process';
import { Turns } from './turns';

export const IN_MEMORY = ':memory:';

/** A cancelled statement gets this long to end by itself. Then its process is killed. */
const GRACE_MS = 250;
/** A loop may visit thousands of files, so a process does not outstay its use by much. */
const IDLE_MS = 2000;

/** The worker's end of sqlite-process.ts. */
class Connection {
  inTransaction = false;
  hasLog = false;
  isAlive = true;
  private readonly child: ChildProcess;
  private readonly ended: Promise<void>;
  private answer?: (reply: Reply) => void;
  private lastWords = '';

  constructor(private readonly file: string) {
    // Detached, so that a terminal's Ctrl-C is a Stop, after which the nodes that follow a loop still run.
    this.child = fork(path.join(__dirname, 'sqlite-process.js'), [file], {
      detached: true,
      execArgv: [],
      stdio: ['pipe', 'ignore', 'pipe', 'ipc'],
    });
    this.child.stderr?.on('data', (text: Buffer) => (this.lastWords += text.toString()));
    this.child.on('message', (reply: Reply) => this.answer?.(reply));
    this.ended = new Promise<unknown>((resolve) => {
      this.child.on('error', resolve).on('close', (code, signal) => resolve(signal ?? `exit status ${code}`));
    }).then((cause) => {
      this.isAlive = false;
      this.answer?.({ inTransaction: false, error: this.explain(String(cause)) });
    });
  }

  private explain(cause: string): Reply['error'] {
    // libSQL aborts on such text rather than throw.
    if (this.lastWords.includes('Utf8Error')) {
      return { message: 'the result has text that is not UTF-8. Select it as cast(… as blob)' };
    }
    return { code: 'LOST', message: `SQLite's process for ${path.basename(this.file)} ended (${cause})` };
  }

  async request(request: Request, signal: AbortSignal): Promise<Page | undefined> {
    signal.throwIfAborted();
    if (!this.isAlive) throw errorOf(this.explain('earlier in this transaction'));
    let killer: NodeJS.Timeout | undefined;
    const cancel = (): void => {
      killer = setTimeout(() => void this.kill(), GRACE_MS);
    };
    signal.addEventListener('abort', cancel);
    const {
      inTransaction,
      hasLog = false,
      page,
      error,
    } = await new Promise<Reply>((resolve) => {
      this.answer = resolve;
      this.child.send(request, () => {}); // If it cannot be sent, the process has ended, which is the answer.
    });
    signal.removeEventListener('abort', cancel);
    clearTimeout(killer);
    this.inTransaction = inTransaction;
    this.hasLog = hasLog;
    if (!error) return page;
    signal.throwIfAborted();
    throw errorOf(error);
  }

  /** If it fails, the changes are still safe in the log. */
  async checkpoint(): Promise<void> {
    await this.request({ type: 'checkpoint' }, new AbortController().signal).catch(() => {});
  }

  /** Ends a process that nobody is using. One who waited for it and gave up has left it a log. */
  async end(): Promise<void> {
    const checkpoint = this.hasLog ? this.checkpoint() : undefined;
    this.isAlive = false;
    await checkpoint;
    await this.kill();
  }

  kill(): Promise<void> {
    this.isAlive = false;
    this.child.kill('SIGKILL');
    return this.ended;
  }
}

function errorOf({ code = '', message }: Reply['error'] = { message: '' }): FanfoldError {
  if (code === 'LOST') return new FanfoldError('CONNECTION', message, { transient: true });
  return new FanfoldError('SQL', message, { transient: /^SQLITE_(BUSY|LOCKED)/.test(code) });
}

class SqliteSession implements Session {
  readonly dialect = 'sqlite';
  private hasUnreadRows = false;

  constructor(
    private readonly connection: Connection,
    private readonly isAwaited: () => boolean,
    private readonly released: () => void,
  ) {}

  get inTransaction(): boolean {
    return this.connection.inTransaction;
  }

  async *query(statement: Statement, signal: AbortSignal): AsyncIterable<JsonObject[]> {
    let page = await this.connection.request({ type: 'query', statement }, signal);
    while (page) {
      this.hasUnreadRows = page.hasMore;
      const { columns, cells, typed, long } = page;
      for (const [row, column] of long) cells[row][column] = readDecimal(cells[row][column] as string);
      yield toRows(columns, cells, typed);
      page = page.hasMore ? await this.connection.request({ type: 'nextPage' }, signal) : undefined;
    }
  }

  /** SQLite does not say what type a placeholder has, so it is that of the column which it fills. */
  async parameters(text: string, values: Json[], signal: AbortSignal): Promise<Parameter[]> {
    const cells = values.includes('') || cellTypesOf(values) ? cellsOf(text) : undefined;
    const columns = cells && (await Columns.read(this, cells.table, signal));
    const convert = async (value: Json, at: number): Promise<Parameter> => {
      if (value instanceof Bytes) return { base64: await base64Of(value) };
      const place = cells?.columns.get(placeholder(this.dialect, at + 1));
      const column = typeof place === 'string' ? columns!.get(place) : columns?.all[place ?? -1];
      return value === '' || cellTypeOf(values, `${at}`)
        ? toCell(this.dialect, values, `${at}`, column ?? sqliteType(null))
        : toParameter(this.dialect, value);
    };
    return Promise.all(values.map(convert));
  }

  async execute(statements: Statement[], signal: AbortSignal): Promise<void> {
    await this.connection.request({ type: 'execute', statements }, signal);
  }

  /** A file has one writer at a time, whatever the key. */
  async begin(_key: string, signal: AbortSignal): Promise<Markers> {
    await this.execute([plain('begin immediate')], signal);
    const text = 'select 1 from main.sqlite_schema where name = ?1';
    const found = await allRows(this.query({ text, params: [MARKER_TABLE] }, signal));
    return { table: `main.${MARKER_TABLE}`, beforeCreate: found.length > 0 ? undefined : [] };
  }

  /** It is serializable as it is. */
  async isolate(): Promise<void> {}

  async release(): Promise<void> {
    if (this.inTransaction) {
      await this.execute([plain('rollback')], new AbortController().signal).catch(() => {});
    }
    // libSQL has no way to close a statement, and one with unread rows keeps the file locked.
    if (this.inTransaction || this.hasUnreadRows) await this.connection.kill();
    else if (this.connection.hasLog && !this.isAwaited()) await this.connection.checkpoint();
    this.released();
  }
}

/** One connection to a file, which its users have in turn: SQLite has one writer at a time anyway. */
export class SqliteDatabase implements Database {
  private readonly turns = new Turns();
  private connection?: Connection;
  private idleTimer?: NodeJS.Timeout;
  private isClosed = false;
  private waiting = 0;

  constructor(private readonly file: string) {}

  async acquire(signal: AbortSignal): Promise<Session> {
    this.waiting++;
    const endTurn = await this.turns.take(signal).finally(() => this.waiting--);
    try {
      if (this.isClosed) throw new FanfoldError('CONNECTION', 'the worker is closing', { transient: true });
      clearTimeout(this.idleTimer);
      if (!this.connection?.isAlive) this.connection = new Connection(this.file);
    } catch (error) {
      endTurn();
      throw error;
    }
    const { connection } = this;
    return new SqliteSession(
      connection,
      () => this.waiting > 0,
      () => {
        if (this.file !== IN_MEMORY)
          this.idleTimer = setTimeout(() => void connection.end(), IDLE_MS).unref();
        endTurn();
      },
    );
  }

  /** Lets a cancelled transaction roll back first, so that it leaves no journal beside the file. */
  async close(): Promise<void> {
    this.isClosed = true;
    const limit = sleep(4 * GRACE_MS, undefined, { ref: false });
    const isFree = await Promise.race([this.turns.take().then((endTurn) => (endTurn(), true)), limit]);
    clearTimeout(this.idleTimer);
    await (isFree ? this.connection?.end() : this.connection?.kill());
  }
}

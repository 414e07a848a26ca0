import { once } from 'node:events';
import type net from 'node:net';
import { Client, DatabaseError, Pool, Query, type ClientConfig } from 'pg';
import { Bytes } from '../../platform/values/bytes';
import { cellTypeOf, cellTypesOf } from '../../platform/values/cell-types';
import { FanfoldError, messageOf } from '../../platform/values/errors';
import type { Json, JsonObject } from '../../platform/values/value';
import type { Environment } from '../environment';
import { base64Of, toCell, toParameter, toPostgres } from './cells';
import { withBottomTypes, type ValueType } from './columns';
import {
  ISOLATIONS,
  MARKER_TABLE,
  PAGE_BYTES,
  PAGE_ROWS,
  allRows,
  plain,
  quoteName,
  type Database,
  type Isolation,
  type Markers,
  type Parameter,
  type Session,
  type Statement,
} from './database';
import { Describe, requestCancel, type Backend } from './postgres-protocol';
import { RowReader, textTypes } from './postgres-types';

const POOL_SIZE = 16;
const CONNECT_TIMEOUT_MS = 10_000;
/** A server says that it is ready again straight after an error, unless the connection is stuck. */
const READY_TIMEOUT_MS = 1000;

/** SQLSTATEs: a connection that failed, a server that is shutting down or starting, too many connections. */
const CONNECTION_STATES = /^(08(?!P01)|57P0[1235]|53300)/;
/** A serialization failure, a deadlock, a lock that was not available, a server that only reads. */
const TRANSIENT_STATES = /^(40001|40P01|55P03|25006)/;
/** After a failover, what was the primary answers writes with this. */
const READ_ONLY = '25006';

/** PgBouncer gives all its own errors as a protocol violation. Unlike the server, it names no routine. */
function isPoolerBusy({ code, routine, message }: DatabaseError): boolean {
  return (
    code === '08P01' &&
    !routine &&
    !/auth|password|no such|not allowed|unsupported/i.test(message.replace(/^no more.*/, ''))
  );
}

function errorOf(error: unknown, server: string): FanfoldError {
  if (error instanceof DatabaseError && !CONNECTION_STATES.test(error.code ?? '') && !isPoolerBusy(error)) {
    const message = [error.message, error.detail, error.hint].filter(Boolean).join('. ');
    return new FanfoldError('SQL', message, { transient: TRANSIENT_STATES.test(error.code ?? '') });
  }
  // When every address of a name refuses, the error has a code but no message.
  const cause = messageOf(error) || (error as NodeJS.ErrnoException).code;
  return new FanfoldError('CONNECTION', `PostgreSQL at ${server}: ${cause}`, { transient: true });
}

class PostgresSession implements Session {
  readonly dialect = 'postgres';
  private isBroken = false;
  private abandoned?: Promise<unknown>;

  constructor(
    private readonly client: Backend,
    private readonly server: string,
    private readonly knownTypes: Map<number, ValueType>,
    private readonly onFailover: () => void,
  ) {}

  get inTransaction(): boolean {
    return this.client.getTransactionStatus() !== 'I';
  }

  /** The socket is paused while a page waits to be taken, so a result of any size needs little memory. */
  async *query({ text, params }: Statement, signal: AbortSignal): AsyncIterable<JsonObject[]> {
    signal.throwIfAborted();
    if (this.abandoned) throw errorOf(new Error('its last statement was cancelled'), this.server);
    const stream = this.client.connection.stream as net.Socket;
    const config = { text, values: params, rowMode: 'array', queryMode: 'extended' };
    const query = new Query(config);
    let rows: RowReader | undefined;
    let pageEnd = stream.bytesRead + PAGE_BYTES;
    let ending: { error?: unknown } | undefined;
    let wake = (): void => {};
    const end = (error?: unknown): void => {
      ending ??= { error };
      stream.resume();
      wake();
    };
    const abandon = (): void => {
      if (!ending) this.abandon();
      end(signal.reason);
    };
    query.on('row', (row: (string | null)[], result) => {
      if (ending) return;
      (rows ??= new RowReader(result!.fields)).add(row);
      if (rows.length < PAGE_ROWS && stream.bytesRead < pageEnd) return;
      stream.pause();
      wake();
    });
    query.on('error', (error) => end(this.failed(error))).on('end', () => end());
    signal.addEventListener('abort', abandon);
    try {
      this.client.query(query);
      while (!ending || rows?.length || ending.error) {
        if (!ending && !stream.isPaused()) await new Promise<void>((resolve) => (wake = resolve));
        if (ending?.error) throw ending.error;
        const page = rows?.take() ?? [];
        pageEnd = stream.bytesRead + PAGE_BYTES;
        stream.resume();
        yield page;
      }
    } finally {
      signal.removeEventListener('abort', abandon);
      abandon();
    }
  }

  /** An array, bytes and empty text each depend on the type that is wanted, which the server is asked for. */
  async parameters(text: string, values: Json[], signal: AbortSignal): Promise<Parameter[]> {
    const needsType = (value: Json): boolean =>
      value === '' || Array.isArray(value) || value instanceof Bytes;
    if (!values.some(needsType) && !cellTypesOf(values))
      return values.map((value) => toParameter(this.dialect, value));
    const types = await this.typesOf(await this.describe(text, signal), signal);
    const convert = async (value: Json, at: number): Promise<Parameter> => {
      const type = types[at];
      if (cellTypeOf(values, `${at}`)) return toCell(this.dialect, values, `${at}`, type);
      if (value === '') return type.isText ? value : null;
      if (value instanceof Bytes && type.type === 'bytea')
        return toPostgres(await base64Of(value), type, 'a param');
      return Array.isArray(value) ? toPostgres(value, type, 'a param') : toParameter(this.dialect, value);
    };
    return Promise.all(values.map(convert));
  }

  private describe(text: string, signal: AbortSignal): Promise<number[]> {
    signal.throwIfAborted();
    let abandon: () => void;
    return new Promise<number[]>((resolve, reject) => {
      signal.addEventListener('abort', (abandon = () => (this.abandon(), reject(signal.reason))));
      this.client.query(new Describe(text, resolve, (error) => reject(this.failed(error))));
    }).finally(() => signal.removeEventListener('abort', abandon));
  }

  private async typesOf(ids: number[], signal: AbortSignal): Promise<ValueType[]> {
    const { knownTypes } = this;
    if (!ids.every((id) => knownTypes.has(id))) {
      const statement = {
        text: withBottomTypes('select unnest($1::oid[]) as id'),
        params: [`{${ids.join()}}`],
      };
      for (const type of await allRows(this.query(statement, signal)))
        knownTypes.set(type.id as number, type as unknown as ValueType);
    }
    return ids.map((id) => knownTypes.get(id)!);
  }

  private failed(error: unknown): FanfoldError {
    const failure = errorOf(error, this.server);
    const isReadOnly = error instanceof DatabaseError && error.code === READ_ONLY;
    if (isReadOnly) this.onFailover();
    if (isReadOnly || failure.code === 'CONNECTION') this.isBroken = true;
    return failure;
  }

  /** The connection is closed too, or the cancellation might arrive late and hit its next user. */
  private abandon(): void {
    this.isBroken = true;
    this.abandoned ??= requestCancel(this.client).then(() => this.client.connection.stream.destroy());
  }

  async execute(statements: Statement[], signal: AbortSignal): Promise<void> {
    for (const statement of statements) await allRows(this.query(statement, signal));
  }

  async begin(key: string, signal: AbortSignal): Promise<Markers> {
    await this.execute([plain('begin'), lock(`${MARKER_TABLE} ${key}`)], signal);
    // Not `to_regclass`, whose cache may miss a table that was made while this waited for the lock.
    const text = `select current_schema() as first, (
      select schemaname from pg_tables where tablename = $1 and schemaname = any(current_schemas(false))
      order by array_position(current_schemas(false), schemaname) limit 1) as found`;
    const [{ first, found }] = await allRows(this.query({ text, params: [MARKER_TABLE] }, signal));
    const table = `${quoteName((found ?? first ?? 'public') as string)}.${MARKER_TABLE}`;
    // Two transactions that both find no table would collide, `if not exists` notwithstanding.
    return { table, beforeCreate: found ? undefined : [lock(MARKER_TABLE)] };
  }

  isolate(key: string, level: Isolation, signal: AbortSignal): Promise<void> {
    const begin = plain(`begin isolation level ${ISOLATIONS[level]}`);
    return this.execute([plain('rollback'), begin, lock(`${MARKER_TABLE} ${key}`)], signal);
  }

  async release(): Promise<void> {
    await this.abandoned;
    if (!this.isBroken && !this.client.readyForQuery) {
      const limit = { signal: AbortSignal.timeout(READY_TIMEOUT_MS) };
      await once(this.client.connection, 'readyForQuery', limit).catch(() => (this.isBroken = true));
    }
    if (!this.isBroken && this.inTransaction) {
      const limit = AbortSignal.timeout(CONNECT_TIMEOUT_MS);
      await this.execute([plain('rollback')], limit).catch(() => (this.isBroken = true));
    }
    this.client.release(this.isBroken);
  }
}

function lock(name: string): Statement {
  return { text: 'select pg_advisory_xact_lock(hashtextextended($1, 0))', params: [name] };
}

export class PostgresDatabase implements Database {
  private readonly pool: Pool;
  private readonly server: string;
  /** Those in use or idle. After a failover they all lead to the wrong server. */
  private current = new WeakSet<object>();
  /** By id. */
  private readonly knownTypes = new Map<number, ValueType>();

  constructor(environment: Environment, url: string) {
    const config: ClientConfig = {
      connectionString: url,
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
      fallback_application_name: 'fanfold',
      keepAlive: true,
      keepAliveInitialDelayMillis: CONNECT_TIMEOUT_MS,
      types: textTypes,
    };
    // The pool would apply the timeout to waiting for a free connection as well, so only its clients get it.
    class Connection extends Client {
      constructor() {
        super(config);
        this.on('error', () => {}); // The statement in flight, or else the next, reports a lost connection.
      }
    }
    let address: Client;
    try {
      address = new Connection();
    } catch (error) {
      const hint = 'In a password, write / ? # as %2F %3F %23';
      throw new FanfoldError('SQL', `url cannot be used: ${messageOf(error)}. ${hint}`);
    }
    environment.checkHost(address.host, address.port);
    this.server = `${address.host}:${address.port}`;
    this.pool = new Pool({ Client: Connection, max: POOL_SIZE, allowExitOnIdle: true });
    this.pool.on('connect', (client) => this.current.add(client));
    this.pool.on('error', () => {}); // An idle connection was lost, and the pool has dropped it.
  }

  async acquire(signal: AbortSignal): Promise<Session> {
    const client = await this.pool.connect().catch((error: unknown) => {
      throw errorOf(error, this.server);
    });
    if (!this.current.has(client)) {
      client.release(true);
      return this.acquire(signal);
    }
    if (signal.aborted) client.release();
    signal.throwIfAborted();
    return new PostgresSession(
      client as Backend,
      this.server,
      this.knownTypes,
      () => (this.current = new WeakSet()),
    );
  }

  close(): Promise<void> {
    return this.pool.end();
  }
}

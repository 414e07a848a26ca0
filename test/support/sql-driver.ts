import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { nodeContext } from './node-context';

/** SQLite's process starts from a compiled file. PostgreSQL is loaded by `import()`, which jest allows in sources only. */
function nodesFor(url: string) {
  const folder = `../../${url.startsWith('postgres') ? 'src' : 'dist'}`;
  const modules = [
    'nodes/environment',
    'nodes/sql/bulk-insert',
    'nodes/sql/sql',
    'nodes/sql/transaction',
    'platform/values/collection',
  ];
  return Object.assign({}, ...modules.map((name) => require(`${folder}/${name}`)));
}

/** Calls the SQL nodes on one database, as one worker would. */
export class SqlDriver {
  readonly environment;
  readonly nodes;

  constructor(
    readonly url: string,
    readonly root = fs.mkdtempSync(path.join(os.tmpdir(), 'fanfold-sql-')),
    allowedHosts?: string[],
  ) {
    this.nodes = nodesFor(url);
    this.environment = new this.nodes.Environment({ root, allowedHosts });
  }

  private context(overrides) {
    return nodeContext(this.environment, { idempotencyKey: randomUUID(), ...overrides });
  }

  async sql(query: string, params: unknown[] = [], overrides = {}): Promise<any[]> {
    const { sqlNode } = this.nodes;
    return sqlNode.run(sqlNode.config.parse({ url: this.url, query, params }), this.context(overrides));
  }

  /** The first column of each row. */
  async column(query: string, params: unknown[] = [], overrides = {}) {
    return (await this.sql(query, params, overrides)).map((row) => Object.values(row)[0]);
  }

  commit(shared: object, pages: () => Iterable<object[]> | AsyncIterable<object[]>, overrides = {}) {
    const { bulkInsertNode } = this.nodes;
    const batch = {
      shared,
      lineage: 'run',
      async *pages() {
        for await (const page of pages())
          yield page.map((row) => bulkInsertNode.config.parse({ ...shared, ...row }));
      },
    };
    return bulkInsertNode.batch.commit(batch, this.context(overrides));
  }

  insert(table: string, rows: unknown[], overrides = {}) {
    return this.commit({ url: this.url, table }, () => [rows.map((row) => ({ row }))], overrides);
  }

  /** `body` gets the overrides that put a node inside the transaction. It commits unless `body` gives false. */
  transaction(
    body: (inside: object) => Promise<unknown>,
    { key = randomUUID() as string, receipt = 'done', isolation = undefined as string | undefined } = {},
  ) {
    return this.nodes.runTransaction(
      this.context({}),
      { url: this.url, key, isolation },
      async (transaction) => ({
        commit: (await body({ transaction })) !== false,
        receipt,
      }),
    );
  }

  /** Works with a second worker, which has connections of its own. */
  async withAnotherWorker<T>(work: (other: SqlDriver) => Promise<T>): Promise<T> {
    const other = new SqlDriver(this.url, this.root);
    return work(other).finally(() => other.environment.close());
  }

  async close() {
    await this.environment.close();
    fs.rmSync(this.root, { recursive: true, force: true });
  }
}

export const upTo = (length: number) => Array.from({ length }, (_, n) => n);

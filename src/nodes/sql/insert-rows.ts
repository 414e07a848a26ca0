import { Bytes } from '../../platform/values/bytes';
import { materialize } from '../../platform/values/collection';
import { FanfoldError, toFailure } from '../../platform/values/errors';
import type { Json, JsonObject, Value } from '../../platform/values/value';
import { withBytesRead } from './cells';
import { Columns } from './columns';
import { plain, type Session } from './database';
import { insertStatements, type Insert, type OnConflict } from './inserts';

/** One row or an array of them, and where they go. */
interface Entry {
  table: string;
  onConflict?: OnConflict;
  row: Json;
}

export interface Rows<E extends Entry> {
  /** They are read again if one is refused. */
  pages(): AsyncIterable<E[]>;
  /** Whether an entry is for this database. */
  includes(entry: E): boolean;
  /** Names the entry at a position among all. */
  nameOf(position: number): Promise<string>;
}

type Placed = Insert & { position: number };

function isRefusal(error: unknown): boolean {
  const { code, transient } = toFailure(error);
  return code === 'SQL' && !transient;
}

/** Inserts a batch, in a transaction that is rolled back if this fails. */
export class Inserter<E extends Entry> {
  private readonly tables = new Map<string, Columns>();
  private inserting?: Promise<void>;

  constructor(
    private readonly session: Session,
    private readonly rows: Rows<E>,
    private readonly signal: AbortSignal,
  ) {}

  /** Gives the number of rows. */
  async insertAll(): Promise<number> {
    await this.run('savepoint fanfold_rows');
    try {
      const count = await this.stream();
      await this.run('release fanfold_rows');
      return count;
    } catch (error) {
      // The search is only for the message, so whatever keeps it from an answer leaves the error as it was.
      throw (isRefusal(error) && (await this.findRefused().catch(() => undefined))) || error;
    }
  }

  /** Reads each page while the database inserts the one before. */
  private async stream(): Promise<number> {
    let count = 0;
    try {
      for await (const inserts of this.pages()) {
        const statements = insertStatements(this.session.dialect, inserts);
        await this.inserting;
        this.inserting = this.session.execute(statements, this.signal);
        this.inserting.catch(() => {}); // It is awaited later.
        count += inserts.length;
      }
    } finally {
      await this.inserting?.finally(() => (this.inserting = undefined));
    }
    return count;
  }

  private async *pages(): AsyncIterable<Placed[]> {
    let position = -1;
    for await (const page of this.rows.pages()) {
      const inserts: Placed[] = [];
      // A cell may be a large array, which is still in the value store.
      for (const entry of (await materialize(page as unknown as Value)) as unknown as E[]) {
        position++;
        if (!this.rows.includes(entry)) continue;
        const { table, onConflict, row: given } = entry;
        const known = this.tables.get(table) ?? (await this.readColumns(table));
        for (const each of (Array.isArray(given) ? given : [given]) as JsonObject[]) {
          const row = hasBytes(each) ? await withBytesRead(each, (name) => known.get(name)) : each;
          inserts.push({ table, known, onConflict, row, position });
        }
      }
      yield inserts;
    }
  }

  private async readColumns(table: string): Promise<Columns> {
    await this.inserting;
    const columns = await Columns.read(this.session, table, this.signal);
    this.tables.set(table, columns);
    return columns;
  }

  /** A database does not say which row of a statement it refused. So they go in again, and the page that fails is halved. */
  private async findRefused(): Promise<FanfoldError | undefined> {
    await this.run('rollback to fanfold_rows');
    for await (let suspects of this.pages()) {
      if (!(await this.refusalOf(suspects))) continue;
      while (suspects.length > 1) {
        const half = suspects.slice(0, suspects.length >> 1);
        suspects = (await this.refusalOf(half)) ? half : suspects.slice(half.length);
      }
      const [{ known, position }] = suspects;
      const refusal = known.all.length > 0 && (await this.refusalOf(suspects));
      return refusal ? new FanfoldError('SQL', `${await this.rows.nameOf(position)}: ${refusal}`) : undefined;
    }
    return undefined;
  }

  /** Inserts all of these rows, or else none and says why. */
  private async refusalOf(inserts: Insert[]): Promise<string | undefined> {
    let refusal: string | undefined;
    await this.run('savepoint fanfold_suspects');
    try {
      await this.session.execute(insertStatements(this.session.dialect, inserts), this.signal);
    } catch (error) {
      if (!isRefusal(error)) throw error;
      refusal = toFailure(error).message;
      await this.run('rollback to fanfold_suspects');
    }
    await this.run('release fanfold_suspects');
    return refusal;
  }

  private run(text: string): Promise<void> {
    return this.session.execute([plain(text)], this.signal);
  }
}

function hasBytes(row: JsonObject): boolean {
  for (const name in row) if (row[name] instanceof Bytes) return true;
  return false;
}

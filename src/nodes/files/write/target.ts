import { createHash } from 'node:crypto';
import { Bytes } from '../../../platform/values/bytes';
import { isObject, typeOf } from '../../../platform/values/collection';
import { stringifyIfFaithful, stringifyJson } from '../../../platform/values/json';
import { keysOf } from '../../../platform/values/key-order';
import { JsonNumber, fitsDouble } from '../../../platform/values/numbers';
import type { Json, JsonObject } from '../../../platform/values/value';
import { fileError } from '../errors';
import { LONE_COLUMN, type Contents, type Format } from './layouts';
import { nearMiss } from '../../../platform/values/suggest';
import type { Lane, Spool } from './spool';

const MOST_KEYS = 1000;

/** One file, and the rows of a batch that go to it. */
export class Target implements Contents {
  count = 0;
  readonly rows: Lane;
  /** Under `binary`: the content, unless that is text, which is the only row. */
  bytes?: Bytes;
  sha256?: string;
  private readonly names = new Set<string>();
  /** The names in `columns` that no row has had. */
  private readonly unused = new Set<string>();
  /** While there are such names: some keys of the rows, which they may have been meant for. */
  private readonly keys = new Set<string>();

  constructor(
    /** As the user wrote it. */
    readonly path: string,
    readonly format: Format,
    readonly escapeFormulas: boolean,
    private readonly spool: Spool,
  ) {
    this.rows = spool.lane();
  }

  get columns(): string[] {
    return this.isTable ? [...this.names] : [];
  }

  get unusedColumns(): string[] {
    return this.count ? [...this.unused] : [];
  }

  /** A mistyped name would leave an empty column in the place of the real one. */
  checkColumns(): void {
    const dropped = [...this.keys].filter((key) => !this.names.has(key));
    for (const name of this.unused) {
      const meant = nearMiss(name, dropped);
      if (meant)
        throw fileError(this.path, `\`columns\` names "${name}", which no row has. Did you mean "${meant}"?`);
    }
  }

  private get isTable(): boolean {
    return this.format === 'csv' || this.format === 'xlsx';
  }

  addColumns(columns: string[]): void {
    for (const name of columns) {
      if (!this.names.has(name)) this.unused.add(name);
      this.names.add(name);
    }
  }

  /** `columns` are the only ones to keep of the row, in their order. */
  add(row: Json, columns?: string[]): void {
    this.count++;
    if (this.format === 'binary') return this.setContent(row);
    if (columns) return this.spool.add(this.rows, this.selection(row, columns));
    if (this.isTable && isObject(row)) for (const key of keysOf(row)) this.names.add(key);
    else if (this.isTable && !Array.isArray(row)) this.names.add(LONE_COLUMN);
    this.spool.add(this.rows, this.lineOf(row));
  }

  /** What the file holds once these rows are added to it. */
  after(before: Contents | undefined): Contents {
    const { format, escapeFormulas, sha256 } = this;
    if (before) this.checkAlike(before.format, before.escapeFormulas);
    if (before) this.checkSameContent(before.sha256, sha256);
    const columns = [...new Set([...(before?.columns ?? []), ...this.columns])];
    return { format, escapeFormulas, sha256, columns, count: (before?.count ?? 0) + this.count };
  }

  checkAlike(format: Format, escapeFormulas = true): void {
    if (format !== this.format) {
      throw fileError(
        this.path,
        `it is written both as ${this.format} and as ${format}. Keep to one \`format\`.`,
      );
    }
    if (format === 'csv' && escapeFormulas !== this.escapeFormulas) {
      throw fileError(this.path, 'it is written both with and without `escapeFormulas`. Keep to one.');
    }
  }

  private checkSameContent(earlier: string | undefined, later: string | undefined): void {
    if (earlier === undefined || earlier === later) return;
    throw fileError(
      this.path,
      'it is given two different contents, and a binary file holds one. Give each a path of its own.',
    );
  }

  private setContent(value: Json): void {
    const isBytes = value instanceof Bytes;
    if (!isBytes && typeof value !== 'string') {
      throw fileError(
        this.path,
        `\`format: binary\` writes bytes or text, and the value is of type ${typeOf(value)}.`,
      );
    }
    const sha256 = isBytes ? value.sha256 : createHash('sha256').update(value).digest('hex');
    this.checkSameContent(this.sha256, sha256);
    if (this.sha256) return;
    this.sha256 = sha256;
    if (isBytes) this.bytes = value;
    else this.spool.add(this.rows, JSON.stringify(value));
  }

  private selection(row: Json, columns: string[]): string {
    this.addColumns(columns);
    if (Array.isArray(row) || !(this.isTable || isObject(row))) {
      this.unused.clear();
      return this.lineOf(row);
    }
    const object = isObject(row) ? (row as JsonObject) : { [columns[0]]: row };
    const present = columns.filter((name) => Object.hasOwn(object, name));
    if (this.unused.size) for (const name of present) this.unused.delete(name);
    if (this.unused.size && this.keys.size < MOST_KEYS) for (const key in object) this.keys.add(key);
    // An object would put names such as 2024 first, so the text is put together here.
    const memberOf = (name: string): string =>
      `${JSON.stringify(name)}:${this.isTable ? JSON.stringify(this.cellOf(object[name])) : stringifyJson(object[name])}`;
    return `{${present.map(memberOf).join(',')}}`;
  }

  /** A row as it is spooled: as the file will have it, or for a table, as JSON that reads back as the same cells. */
  private lineOf(row: Json): string {
    if (!this.isTable) return stringifyJson(row);
    const plain = stringifyIfFaithful(row);
    if (plain !== undefined) return plain;
    if (Array.isArray(row)) return JSON.stringify(row.map((cell) => this.cellOf(cell)));
    if (!isObject(row)) return JSON.stringify(this.cellOf(row));
    const cells = Object.entries(row as JsonObject).map(([name, cell]) => [name, this.cellOf(cell)]);
    return JSON.stringify(Object.fromEntries(cells));
  }

  private cellOf(value: Json): Json {
    if (typeof value !== 'object' || value === null) return value;
    // A workbook's numbers are doubles, so one that they cannot hold goes in as text.
    const isNumber = value instanceof JsonNumber && this.format === 'xlsx' && fitsDouble(value.digits);
    return isNumber ? Number(value.digits) : stringifyJson(value);
  }
}

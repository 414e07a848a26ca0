import { types, type CustomTypesConfig, type FieldDef } from 'pg';
import type { CellType } from '../../platform/values/cell-types';
import { parseJson } from '../../platform/values/json';
import { DECIMAL, readDecimal } from '../../platform/values/numbers';
import type { Json, JsonObject } from '../../platform/values/value';
import { toRows, type TypedCell } from './database';

type Parser = (text: string) => Json;
type Nested = string | null | Nested[];

const asText: Parser = (text) => text;

/** NaN and the infinities are not JSON, and stay text. */
const asFloat: Parser = (text) => (Number.isFinite(Number(text)) ? Number(text) : text);

const asDecimal: Parser = (text) => (DECIMAL.test(text) ? readDecimal(text) : text);

const parseBytes = types.getTypeParser(types.builtins.BYTEA) as (text: string) => Buffer;
const TEXT_ARRAY = 1009 as number;
const parseArray = types.getTypeParser(TEXT_ARRAY) as (text: string) => Nested;

/** The ids of a type and of its array, from `pg_type`. Any other type, dates included, is the server's text. */
const TYPES: Record<string, [id: number, arrayId: number, parse: Parser]> = {
  bool: [16, 1000, (text) => text === 't'],
  bytea: [17, 1001, (text) => parseBytes(text).toString('base64')],
  int2: [21, 1005, Number],
  int4: [23, 1007, Number],
  int8: [20, 1016, asDecimal],
  oid: [26, 1028, Number],
  float4: [700, 1021, asFloat],
  float8: [701, 1022, asFloat],
  numeric: [1700, 1231, asDecimal],
  json: [114, 199, parseJson],
  jsonb: [3802, 3807, parseJson],
  name: [19, 1003, asText],
  text: [25, TEXT_ARRAY, asText],
  bpchar: [1042, 1014, asText],
  varchar: [1043, 1015, asText],
  uuid: [2950, 2951, asText],
  date: [1082, 1182, asText],
  time: [1083, 1183, asText],
  timestamp: [1114, 1115, asText],
  timestamptz: [1184, 1185, asText],
  interval: [1186, 1187, asText],
};

function parseElements(nested: Nested, parse: Parser): Json {
  if (Array.isArray(nested)) return nested.map((element) => parseElements(element, parse));
  return nested === null ? null : parse(nested);
}

const PARSERS = new Map<number, Parser>();
for (const [id, arrayId, parse] of Object.values(TYPES)) {
  PARSERS.set(id, parse).set(arrayId, (text) => parseElements(parseArray(text), parse));
}

/** The types that have a value which reads as null or as empty text, and is neither. */
const CELL_TYPES = new Map<number, CellType>([
  [TYPES.json[0], 'json'],
  [TYPES.jsonb[0], 'json'],
  [TYPES.bytea[0], 'bytes'],
]);

/** Leaves results as text, without touching the parsers that `pg` shares with plugins. */
export const textTypes = { getTypeParser: () => asText } as CustomTypesConfig;

/** Gathers the rows of a page, as JSON. */
export class RowReader {
  private readonly parsers: Parser[];
  private cells: Json[][] = [];
  private typed: TypedCell[] = [];

  constructor(private readonly fields: FieldDef[]) {
    this.parsers = fields.map(({ dataTypeID }) => PARSERS.get(dataTypeID) ?? asText);
  }

  get length(): number {
    return this.cells.length;
  }

  add(row: (string | null)[]): void {
    this.cells.push(row.map((text, at) => (text === null ? null : this.parse(text, at))));
  }

  take(): JsonObject[] {
    const { fields, cells, typed } = this;
    [this.cells, this.typed] = [[], []];
    return toRows(
      fields.map(({ name }) => name),
      cells,
      typed,
    );
  }

  private parse(text: string, column: number): Json {
    const value = this.parsers[column](text);
    const type =
      (value === null || typeof value === 'string') && CELL_TYPES.get(this.fields[column].dataTypeID);
    if (type) this.typed.push([this.cells.length, column, type]);
    return value;
  }
}

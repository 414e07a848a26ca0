import { types, type CustomTypesConfig, type FieldDef } from 'pg';
import { parseJson } from '../../platform/values/json';
import { exactInteger, fitsDouble } from '../../platform/values/numbers';
import type { Json } from '../../platform/values/value';

type Parser = (text: string) => Json;
type Nested = string | null | Nested[];

const asText: Parser = (text) => text;

/** NaN and the infinities are not JSON, and stay text. */
const asFloat: Parser = (text) => (Number.isFinite(Number(text)) ? Number(text) : text);

const asNumeric: Parser = (text) => {
  const whole = /^-?\d+/.exec(text)?.[0];
  return whole === undefined || typeof exactInteger(whole) === 'string' ? text : Number(text);
};

const asExactNumeric: Parser = (text) => (fitsDouble(text) ? asNumeric(text) : text);

const parseBytes = types.getTypeParser(types.builtins.BYTEA) as (text: string) => Buffer;
const TEXT_ARRAY = 1009 as number;
const parseArray = types.getTypeParser(TEXT_ARRAY) as (text: string) => Nested;

/** The ids of a type and of its array, from `pg_type`. Any other type, dates included, is the server's text. */
const TYPES: Record<string, [id: number, arrayId: number, parse: Parser]> = {
  bool: [16, 1000, (text) => text === 't'],
  bytea: [17, 1001, (text) => parseBytes(text).toString('base64')],
  int2: [21, 1005, Number],
  int4: [23, 1007, Number],
  int8: [20, 1016, exactInteger],
  oid: [26, 1028, Number],
  float4: [700, 1021, asFloat],
  float8: [701, 1022, asFloat],
  numeric: [1700, 1231, asNumeric],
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

const [NUMERIC, NUMERIC_ARRAY] = TYPES.numeric;
const EXACT_PARSERS = new Map<number, Parser>([
  [NUMERIC, asExactNumeric],
  [NUMERIC_ARRAY, (text) => parseElements(parseArray(text), asExactNumeric)],
]);

/** Leaves results as text, without touching the parsers that `pg` shares with plugins. */
export const textTypes = { getTypeParser: () => asText } as CustomTypesConfig;

/** Parses a row to JSON. A table's own `numeric` keeps all its digits, while a computed one, such as an average, is rounded. */
export function rowParser(fields: FieldDef[]): (row: (string | null)[]) => Json[] {
  const parsers = fields.map(
    ({ dataTypeID, tableID }) =>
      (tableID ? EXACT_PARSERS.get(dataTypeID) : undefined) ?? PARSERS.get(dataTypeID) ?? asText,
  );
  return (row) => row.map((text, at) => (text === null ? null : parsers[at](text)));
}

import { domainToASCII } from 'node:url';
import Ajv07, { type ErrorObject, type Options, type ValidateFunction } from 'ajv';
import Ajv2019 from 'ajv/dist/2019';
import Ajv2020 from 'ajv/dist/2020';
import addFormats from 'ajv-formats';
import Big from 'big.js';
import { RE2JS } from 're2js';
import { messageOf } from '../../platform/values/errors';
import { nearMiss } from '../../platform/values/suggest';
import { isJsonObject, type Json } from '../../platform/values/value';

type Dialect = typeof Ajv07 | typeof Ajv2019 | typeof Ajv2020;

/** Draft 7 only added to draft 6. */
const DIALECTS: [RegExp, Dialect][] = [
  [/draft\/2020-12\/schema#?$/, Ajv2020],
  [/draft\/2019-09\/schema#?$/, Ajv2019],
  [/draft-0[67]\/schema#?$/, Ajv07],
];

/** Keywords that by custom only annotate, so that nobody expects them to check anything. */
const ANNOTATION = /^(x-.*|example|markdownDescription)$/;

/** They check schemas themselves. That takes long to set up, so they are kept. */
const inspectors = new Map<Dialect, InstanceType<Dialect>>();

export interface Checker {
  validate: ValidateFunction;
  /** The parts of the schema that check nothing, such as an unknown keyword. */
  ignored: string[];
  /** What to say of a keyword that is a near miss of one that checks. */
  mistyped?: string;
}

/** Throws an Error that says what is wrong with the schema. */
export function compileChecker(written: Json, { useDefaults }: Pick<Options, 'useDefaults'> = {}): Checker {
  if (typeof written !== 'boolean' && !isJsonObject(written)) throw new Error('a schema is an object');
  // Ajv's own `$async` would make the check give a promise, which passes for "valid".
  const { $schema, $async, ...rules } = isJsonObject(written)
    ? written
    : ({ allOf: [written] } as Record<string, Json>);
  const dialect = dialectOf($schema);
  if (!inspectors.has(dialect)) inspectors.set(dialect, new dialect());
  const inspector = inspectors.get(dialect)!;
  if (!inspector.validateSchema(rules)) throw new Error(firstMistake(inspector.errors![0]));

  const ignored = new Set<string>();
  let mistyped: string | undefined;
  const warn = (message: unknown): void => {
    const keyword = /unknown keyword: "(.*)"$/s.exec(String(message))?.[1];
    if (ANNOTATION.test(keyword ?? '')) return;
    const meant = keyword && nearMiss(keyword, Object.keys(ajv.RULES.all));
    if (meant) mistyped ??= `the keyword "${keyword}" would check nothing. Write "${meant}"`;
    else ignored.add(String(message).replace(/^strict mode: /, ''));
  };
  // One Ajv for each schema, so that the `$id`s of two pipelines cannot meet.
  const ajv = new dialect({
    allErrors: true,
    allowMatchingProperties: true,
    code: { regExp: Object.assign(linearPattern, { code: 'linearPattern' }) },
    logger: { log: warn, warn, error: warn },
    meta: false,
    ownProperties: true,
    strict: false,
    strictNumbers: true,
    strictSchema: 'log',
    useDefaults,
    validateSchema: false,
    verbose: true,
  });
  addAllFormats(ajv);
  // In binary, 19.99 is no multiple of 0.01.
  ajv.removeKeyword('multipleOf').addKeyword({
    keyword: 'multipleOf',
    type: 'number',
    errors: false,
    error: { message: ({ schema }) => `must be a multiple of ${schema}` },
    validate: (step: number, value: number) => new Big(value).mod(step).eq(0),
  });
  try {
    return { validate: ajv.compile(rules), ignored: [...ignored], mistyped };
  } catch (error) {
    throw new Error(messageOf(error).replace(' ignored in schema', ''), { cause: error });
  }
}

function dialectOf($schema: Json | undefined): Dialect {
  if ($schema === undefined) return Ajv2020;
  const [, dialect] = DIALECTS.find(([name]) => typeof $schema === 'string' && name.test($schema)) ?? [];
  if (dialect) return dialect;
  throw new Error(`$schema must name draft 6, 7, 2019-09 or 2020-12, not ${JSON.stringify($schema)}`);
}

function firstMistake({ instancePath, message, params }: ErrorObject): string {
  const choices = (params.allowedValues as string[] | undefined)?.join(', ');
  return `${instancePath.slice(1).replaceAll('/', '.')} ${choices ? `must be one of ${choices}` : message}`;
}

/** RE2 takes time linear in the text, so no data can hang a worker. Ajv tells patterns apart by `toString`. */
function linearPattern(source: string): { test(text: string): boolean; toString(): string } {
  try {
    const pattern = RE2JS.compile(RE2JS.translateRegExp(source));
    return { test: (text) => pattern.test(text), toString: () => source };
  } catch (cause) {
    const reason = `${messageOf(cause)}. Patterns are RE2, which has no look-around and no back-references`;
    throw new Error(`the pattern ${JSON.stringify(source)}: ${reason}`, { cause });
  }
}

function addAllFormats(ajv: InstanceType<Dialect>): void {
  addFormats(ajv);
  const holds = (name: string, text: string): boolean => {
    const format = ajv.formats[name] as RegExp | ((text: string) => boolean);
    return typeof format === 'function' ? format(text) : format.test(text);
  };
  // The international formats take letters beyond ASCII wherever the plain ones take a letter.
  const asAscii = (text: string): string => text.replace(/[\u{a0}-\u{10ffff}]/gu, 'a');
  ajv.addFormat('iri', (text) => holds('uri', asAscii(text)));
  ajv.addFormat('iri-reference', (text) => holds('uri-reference', asAscii(text)));
  ajv.addFormat('idn-email', (text) => holds('email', asAscii(text)));
  ajv.addFormat('idn-hostname', (text) => holds('hostname', domainToASCII(text)));
  // The library's own pattern for this one backtracks.
  ajv.addFormat('url', (text) => /^(https?|ftp):\/\/\S+$/i.test(text) && URL.canParse(text));
}

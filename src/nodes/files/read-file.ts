import { basename } from 'node:path';
import { z } from 'zod';
import { FanfoldError } from '../../platform/values/errors';
import { LIMITS } from '../../platform/values/limits';
import type { Value } from '../../platform/values/value';
import { defineNode, type NodeContext } from '../define';
import { numbersField } from '../fields';
import { localContent, type Content } from './content';
import { explain, fileError } from './errors';
import { columnNames } from './fields';
import { contentTypeOf, formatOf } from './formats';
import { isS3, resolveInRoot } from './paths';
import type { Source } from './read/source';

const FORMATS = ['csv', 'tsv', 'json', 'jsonl', 'xlsx', 'parquet', 'text', 'binary'] as const;
type Format = (typeof FORMATS)[number];
const ALIASES: Record<string, Format> = { ndjson: 'jsonl', txt: 'text', xlsm: 'xlsx' };

const TABLE_FORMATS: Format[] = ['csv', 'tsv', 'xlsx'];
const TABLE_FIELDS = [
  'delimiter',
  'skipRows',
  'skipLastRows',
  'hiddenRows',
  'sheet',
  'types',
  'decimal',
  'dateOrder',
  'columns',
  'nulls',
] as const;

/** Each reader is loaded on first use, with its libraries. */
const READERS: Record<Format, (source: Source, context: NodeContext) => Promise<Value>> = {
  csv: async (source, { collect }) => collect((await import('./read/csv.js')).readCsv(source)),
  tsv: async (source, { collect }) => collect((await import('./read/csv.js')).readCsv(source, '\t')),
  json: async (source, { collect }) => (await import('./read/json.js')).readJson(source, collect),
  jsonl: async (source, { collect }) => collect((await import('./read/json.js')).readJsonLines(source)),
  xlsx: async (source, { collect }) => collect((await import('./read/xlsx.js')).readXlsx(source)),
  parquet: async (source, { collect }) => collect((await import('./read/parquet.js')).readParquet(source)),
  text: async (source) => (await import('./read/text.js')).readText(source),
  binary: readBytes,
};

export const readFileNode = defineNode({
  type: 'readFile',
  description:
    'Reads a table, JSON, text or bytes from a file. Rows are streamed, so a table can be of any size.',
  config: z.strictObject({
    path: z.string().min(1).describe("The file, inside the worker's root, or `s3://bucket/key`"),
    format: z.enum(FORMATS).optional().describe('By default, what the extension says'),
    encoding: z.string().optional().describe('Such as windows-1252 or utf-16le. By default, UTF-8'),
    delimiter: z
      .string()
      .regex(/^[^"\r\n]+$/, 'expected a separator other than a quote or a line break')
      .optional()
      .describe('By default, a comma, semicolon, tab or pipe is detected'),
    skipRows: z.int().min(0).optional().describe('How many lines stand above the header'),
    skipLastRows: z
      .int()
      .min(0)
      .max(1000)
      .optional()
      .describe('How many rows at the end are no data, such as a total'),
    hiddenRows: z
      .enum(['skip', 'read'])
      .optional()
      .describe('What to do with the rows that a workbook hides'),
    header: z.boolean().optional().describe('With `false`, the first row is data'),
    columns: columnNames.optional().describe("Names in place of the header's, by position"),
    sheet: z
      .union([z.string(), z.number()])
      .optional()
      .describe('The name of a sheet in a workbook. By default, the first that is not hidden'),
    types: z
      .record(z.string(), z.enum(['string', 'number', 'boolean', 'date']))
      .optional()
      .describe('The type of each column that is to be converted'),
    nulls: z
      .array(z.union([z.string(), z.number()]))
      .optional()
      .describe('Whole cells that mean null, in any column'),
    decimal: z
      .enum(['.', ','])
      .optional()
      .describe('The decimal mark in `number` columns, for a file whose values leave it open'),
    dateOrder: z
      .enum(['dmy', 'mdy'])
      .optional()
      .describe(
        'Whether the day or the month comes first in `date` columns, for a file whose values leave it open',
      ),
    escapeFormulas: z
      .boolean()
      .optional()
      .describe("With `false`, a `'` before CSV text that looks like a formula is kept"),
    numbers: numbersField,
  }),
  result:
    "The rows, or the JSON value, text or bytes. For a table, `_metadata.columns` has the names in the file's order",
  example: { path: 'customers.csv', types: { age: 'number' } },
  callsOut: true,
  readsOnly: true,

  async run(config, context) {
    const { path } = config;
    try {
      const content = await open(path, context);
      const format = config.format ?? formatOf(path, FORMATS, ALIASES);
      const forTables = config.header === false ? 'header' : TABLE_FIELDS.find((field) => config[field]);
      if (forTables && !TABLE_FORMATS.includes(format)) {
        throw fileError(path, `\`${forTables}\` is for csv, tsv and xlsx, and this is read as ${format}.`);
      }
      const source: Source = {
        ...config,
        content,
        signal: context.signal,
        warn: (message) => context.warn(message),
        foundColumns: (columns) => context.setMetadata({ columns }),
      };
      return await READERS[format](source, context);
    } catch (error) {
      throw explain(path, error);
    }
  },
});

async function open(path: string, context: NodeContext): Promise<Content> {
  if (!isS3(path))
    return localContent(path, await resolveInRoot(context.environment.root, path), context.signal);
  const { S3Object } = await import('./s3-object.js');
  return (await S3Object.at(path, context)).open();
}

async function readBytes({ path, content }: Source, context: NodeContext): Promise<Value> {
  if (content.size > LIMITS.binaryBytes) {
    throw new FanfoldError(
      'LIMIT',
      `${path}: it is over the limit of ${LIMITS.binaryBytes / 2 ** 20} MiB for bytes.`,
    );
  }
  // S3 gives a type of this kind to an object that was stored without one.
  const stored = content.contentType?.endsWith('/octet-stream') ? undefined : content.contentType;
  const contentType = stored ?? (await contentTypeOf(path));
  return context.storeBytes(content.chunks(), { contentType, name: basename(path) });
}

import { basename } from 'node:path';
import { z } from 'zod';
import { isObject } from '../../platform/values/collection';
import { FanfoldError } from '../../platform/values/errors';
import { keysOf } from '../../platform/values/key-order';
import { LIMITS } from '../../platform/values/limits';
import type { Value } from '../../platform/values/value';
import { defineNode, type NodeContext } from '../define';
import { numbersField } from '../fields';
import { explain, fileError } from './errors';
import { columnNames } from './fields';
import { contentTypeOf, formatOf, whyNoFormat } from './formats';
import { OpenedFile } from './read/opened-file';
import type { Source } from './read/source';

const FORMATS = ['csv', 'tsv', 'json', 'jsonl', 'xlsx', 'parquet', 'xml', 'text', 'binary'] as const;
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
const XML_FIELDS = ['rows', 'arrays'] as const;

/** Each reader is loaded on first use, with its libraries. */
const READERS: Record<Exclude<Format, 'binary'>, (source: Source, context: NodeContext) => Promise<Value>> = {
  csv: async (source, { collect }) => collect((await import('./read/csv.js')).readCsv(source)),
  tsv: async (source, { collect }) => collect((await import('./read/csv.js')).readCsv(source, '\t')),
  json: async (source, { collect }) => (await import('./read/json.js')).readJson(source, collect),
  jsonl: async (source, { collect }) => collect((await import('./read/json.js')).readJsonLines(source)),
  xlsx: async (source, { collect }) => collect((await import('./read/xlsx.js')).readXlsx(source)),
  parquet: async (source, { collect }) => collect((await import('./read/parquet.js')).readParquet(source)),
  text: async (source) => (await import('./read/text.js')).readText(source),
  xml: async (source, { collect }) => (await import('./read/xml.js')).readXml(source, collect),
};

export const readFileNode = defineNode({
  type: 'readFile',
  description:
    'Reads a table, JSON, XML, text or bytes from a file, which may be packed as `.gz` or `.zip`. Rows are streamed, so a table can be of any size.',
  config: z.strictObject({
    path: z.string().min(1).describe("The file, inside the worker's root, or `s3://bucket/key`"),
    format: z.enum(FORMATS).optional().describe('By default, what the extension says'),
    entry: z.string().min(1).optional().describe('The file to read in a `.zip` that holds several'),
    rows: z
      .string()
      .min(1)
      .optional()
      .describe(
        'In XML, the path of the elements to read, such as `orders.order`. By default, the whole document',
      ),
    arrays: z
      .array(z.string())
      .optional()
      .describe('In XML, the elements that are a list even when they come once'),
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
  literals: {
    // What is in an archive has a name of its own, and a folder or a pattern gets better advice in the run.
    path: (path, { format }) =>
      format === undefined && /\.(?!zip$)\w+$/i.test(path as string)
        ? whyNoFormat(path, FORMATS, ALIASES)
        : undefined,
  },

  metadataFor({ path, format }, rows) {
    const isTable = format ? TABLE_FORMATS.includes(format) : !whyNoFormat(path, TABLE_FORMATS, ALIASES);
    if (isTable && Array.isArray(rows) && rows.length)
      return { columns: [...new Set(rows.filter(isObject).flatMap(keysOf))] };
  },

  async run(config, context) {
    const { path } = config;
    let file: OpenedFile | undefined;
    try {
      file = await OpenedFile.at(path, context);
      await file.unpack(config.entry, config.format === 'binary');
      const format = config.format ?? formatOf(path, FORMATS, ALIASES, file.name);
      refuseIdleFields(config, format);
      if (format === 'binary') return await readBytes(path, file, context);
      if (format === 'xlsx' || format === 'parquet') await file.allowRanges();
      const source: Source = {
        ...config,
        content: file.content,
        signal: context.signal,
        warn: (message) => context.warn(message),
        foundColumns: (columns) => context.setMetadata({ columns }),
      };
      return await READERS[format](source, context);
    } catch (error) {
      throw explain(path, file ? await file.causeOf(error) : error);
    } finally {
      await file?.close();
    }
  },
});

function refuseIdleFields(
  config: Omit<Source, 'content' | 'signal' | 'warn' | 'foundColumns'>,
  format: Format,
): void {
  const refuse = (field: string | undefined, formats: string): void => {
    if (field) throw fileError(config.path, `\`${field}\` is for ${formats}, and this is read as ${format}.`);
  };
  if (!TABLE_FORMATS.includes(format))
    refuse(
      config.header === false ? 'header' : TABLE_FIELDS.find((field) => config[field]),
      'csv, tsv and xlsx',
    );
  if (format !== 'xml')
    refuse(
      XML_FIELDS.find((field) => config[field]),
      'xml',
    );
}

async function readBytes(path: string, { name, content }: OpenedFile, context: NodeContext): Promise<Value> {
  if (content.size > LIMITS.binaryBytes) {
    throw new FanfoldError(
      'LIMIT',
      `${path}: it is over the limit of ${LIMITS.binaryBytes / 2 ** 20} MiB for bytes.`,
    );
  }
  // S3 gives a type of this kind to an object that was stored without one.
  const stored = content.contentType?.endsWith('/octet-stream') ? undefined : content.contentType;
  const contentType = stored ?? (await contentTypeOf(name));
  return context.storeBytes(content.chunks(), { contentType, name: basename(name) });
}

import { stat } from 'node:fs/promises';
import { z } from 'zod';
import type { Collect } from '../../values/collection';
import type { Value } from '../../values/value';
import { defineNode } from '../define';
import { explain, fileError } from './errors';
import { formatOf } from './formats';
import { resolveInRoot } from './paths';
import type { Source } from './read/source';

const FORMATS = ['csv', 'tsv', 'json', 'jsonl', 'xlsx', 'parquet', 'text'] as const;
type Format = (typeof FORMATS)[number];

const TABLE_FORMATS: Format[] = ['csv', 'tsv', 'xlsx'];
const TABLE_FIELDS = ['delimiter', 'skipRows', 'sheet', 'types', 'decimal'] as const;

/** Each reader is loaded on first use, with its libraries. */
const READERS: Record<Format, (source: Source, collect: Collect) => Promise<Value>> = {
  csv: async (source, collect) => collect((await import('./read/csv.js')).readCsv(source)),
  tsv: async (source, collect) => collect((await import('./read/csv.js')).readCsv(source, '\t')),
  json: async (source, collect) => (await import('./read/json.js')).readJson(source, collect),
  jsonl: async (source, collect) => collect((await import('./read/json.js')).readJsonLines(source)),
  xlsx: async (source, collect) => collect((await import('./read/xlsx.js')).readXlsx(source)),
  parquet: async (source, collect) => collect((await import('./read/parquet.js')).readParquet(source)),
  text: async (source) => (await import('./read/text.js')).readText(source),
};

export const readFileNode = defineNode({
  type: 'readFile',
  description: 'Reads a table, JSON or text from a file. Rows are streamed, so a table can be of any size.',
  config: z.strictObject({
    path: z.string().min(1).describe("The file, inside the worker's root"),
    format: z.enum(FORMATS).optional().describe('By default, what the extension says'),
    encoding: z.string().optional().describe('Such as windows-1252 or utf-16le. By default, UTF-8'),
    delimiter: z
      .string()
      .regex(/^[^"\r\n]+$/, 'expected a separator other than a quote or a line break')
      .optional()
      .describe('By default, a comma, semicolon, tab or pipe is detected'),
    skipRows: z.int().min(0).optional().describe('How many lines stand above the header'),
    sheet: z
      .union([z.string(), z.number()])
      .optional()
      .describe('The name of a sheet in a workbook. By default, the first that is not hidden'),
    types: z
      .record(z.string(), z.enum(['string', 'number', 'boolean']))
      .optional()
      .describe('The type of each column that is to be converted'),
    decimal: z
      .enum(['.', ','])
      .optional()
      .describe('The decimal mark in `number` columns, for a file whose values leave it open'),
  }),
  result: 'The rows, or the JSON value or text',
  example: { path: 'customers.csv', types: { age: 'number' } },
  callsOut: true,

  async run(config, context) {
    const { path } = config;
    const file = await resolveInRoot(context.environment.root, path);
    try {
      const stats = await stat(file);
      if (stats.isDirectory()) throw fileError(path, 'it is a directory, not a file.');
      // Opening a pipe would wait for a writer, and no timeout could end that.
      if (!stats.isFile()) throw fileError(path, 'it is a pipe, a socket or a device, not a file.');

      const format = config.format ?? formatOf(path, FORMATS);
      const unused = !TABLE_FORMATS.includes(format) && TABLE_FIELDS.find((field) => config[field]);
      if (unused) {
        throw fileError(path, `\`${unused}\` is for csv, tsv and xlsx, and this is read as ${format}.`);
      }
      const warn = (message: string): void => context.warn(message);
      return await READERS[format]({ ...config, file, signal: context.signal, warn }, context.collect);
    } catch (error) {
      throw explain(path, error);
    }
  },
});

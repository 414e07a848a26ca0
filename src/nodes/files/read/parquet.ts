import { setImmediate as nextTurn } from 'node:timers/promises';
import type { AsyncBuffer, RowGroup } from 'hyparquet' with { 'resolution-mode': 'import' };
import { fitsHeap } from '../../../platform/system/heap';
import { FanfoldError, messageOf } from '../../../platform/values/errors';
import { needsOrder, setOrder } from '../../../platform/values/key-order';
import { setOwn, type JsonObject } from '../../../platform/values/value';
import { readRange } from '../content';
import { fileError, quote, tooLargeForMemory } from '../errors';
import { converterOf, parsersOf } from './parquet-values';
import type { Source } from './source';

const PAGE_CELLS = 20_000;
/** About what the library takes on the heap for a row and a place in it, for a value, and for one that points into a dictionary. */
const HEAP_BYTES = { row: 96, cell: 8, value: 48, index: 16 };
/** Each slice reads the row group's bytes again. */
const MOST_SLICES = 256;

/** A row group is in memory at a time, or a slice of it if it would not fit. */
export async function* readParquet(source: Source): AsyncGenerator<JsonObject[]> {
  const { path, content, signal } = source;
  if (!content.size) throw fileError(path, 'the file is empty, so it is not a Parquet file.');
  try {
    yield* rowsOf(source);
  } catch (error) {
    if (error instanceof FanfoldError || (error as NodeJS.ErrnoException).syscall || signal.aborted)
      throw error;
    throw fileError(
      path,
      `it is not a whole Parquet file, or not one that can be read: ${messageOf(error)}`,
      error,
    );
  }
}

async function* rowsOf({ path, content, numbers, foundColumns }: Source): AsyncGenerator<JsonObject[]> {
  const parquet = await import('hyparquet');
  const shapes = await import('hyparquet/src/schema.js');
  const { compressors } = await import('hyparquet-compressors');
  const file: AsyncBuffer = {
    byteLength: content.size,
    slice: async (start, end) => new Uint8Array(await readRange(content, start, end)).buffer,
  };
  const metadata = await parquet.parquetMetadataAsync(file);
  const { children } = parquet.parquetSchema(metadata);
  const names = children.map(({ element }) => element.name);
  const converters = children.map((column) => converterOf(column, shapes, numbers));
  const repeated = names.find((name, at) => names.indexOf(name) < at);
  if (repeated !== undefined) throw fileError(path, `it has two columns named ${quote(repeated)}.`);
  foundColumns(names);
  const order = needsOrder(names) ? names : undefined;

  const options = { file, metadata, compressors, parsers: parsersOf(numbers), utf8: false };
  const pageRows = Math.ceil(PAGE_CELLS / (names.length || 1));
  let rowStart = 0;
  for (const group of metadata.row_groups) {
    const groupEnd = rowStart + Number(group.num_rows);
    const sliceRows = await rowsThatFit(path, file, group);
    while (rowStart < groupEnd) {
      const rowEnd = Math.min(groupEnd, rowStart + sliceRows);
      let rows: unknown[][] = [];
      await parquet.parquetRead({ ...options, rowStart, rowEnd, onComplete: (read) => (rows = read) });
      if (rows.length !== rowEnd - rowStart) throw new Error('a row group lacks some of its rows');
      for (let start = 0; start < rows.length; start += pageRows) {
        yield rows.slice(start, start + pageRows).map((cells) => {
          const object: JsonObject = {};
          names.forEach((name, at) => setOwn(object, name, converters[at](cells[at])));
          return setOrder(object, order);
        });
        await nextTurn();
      }
      rowStart = rowEnd;
    }
  }
}

/** A few bytes can stand for millions of values, so the pages' headers are asked what a row group will take. */
async function rowsThatFit(
  path: string,
  file: AsyncBuffer,
  { columns, num_rows }: RowGroup,
): Promise<number> {
  const { parquetHeader } = await import('hyparquet/src/column.js');
  const rows = Number(num_rows);
  const costs: { whole: number; least: number }[] = [];
  for (const { meta_data: column } of columns) {
    const start = Number(column!.dictionary_page_offset || column!.data_page_offset);
    const view = new DataView(await file.slice(start, start + Number(column!.total_compressed_size)));
    let [whole, dictionary, largest] = [0, 0, 0];
    for (const reader = { view, offset: 0 }; reader.offset < view.byteLength - 1;) {
      const header = parquetHeader(reader);
      if (!(header.compressed_page_size >= 0)) throw new Error('a page has no size');
      reader.offset += header.compressed_page_size;
      const page = header.data_page_header ?? header.data_page_header_v2;
      const values = (page ?? header.dictionary_page_header)?.num_values ?? 0;
      const each = page?.encoding.endsWith('_DICTIONARY') ? HEAP_BYTES.index : HEAP_BYTES.value;
      const bytes = values * each + 2 * header.uncompressed_page_size;
      whole += bytes;
      if (page) largest = Math.max(largest, bytes);
      else dictionary += bytes;
    }
    // A slice decodes the pages that it touches, and all of a column that is nested.
    const isFlat = column!.path_in_schema.length === 1 && Number(column!.num_values) === rows;
    costs.push({ whole, least: isFlat ? dictionary + 2 * largest : whole });
  }
  for (let slices = 1; slices <= MOST_SLICES; slices *= 2) {
    const decoded = costs.reduce((sum, { whole, least }) => sum + Math.min(whole, least + whole / slices), 0);
    if (fitsHeap(decoded + (rows * (HEAP_BYTES.row + HEAP_BYTES.cell * columns.length)) / slices))
      return Math.ceil(rows / slices);
  }
  throw tooLargeForMemory(path, 'a row group');
}

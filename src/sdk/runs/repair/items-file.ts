import { inChunks, localContent, readRange, type Content } from '../../../nodes/files/content';
import { explain, fileError } from '../../../nodes/files/errors';
import { readCsv } from '../../../nodes/files/read/csv';
import { readJsonLines } from '../../../nodes/files/read/json';
import type { Source } from '../../../nodes/files/read/source';
import { isJsonObject, type Json, type JsonObject } from '../../../platform/values/value';
import type { ItemsFile } from '../types';

/** A file that `items` wrote, as it is now. The rows of a table are text, and the others are item lines. */
export interface Export {
  name: string;
  isTable: boolean;
  rows: JsonObject[];
}

export async function readExport(file: ItemsFile): Promise<Export> {
  const name = typeof file === 'string' ? file : file.name;
  const { signal } = new AbortController();
  try {
    const content = typeof file === 'string' ? await localContent(file, file, signal) : held(file.content);
    const source: Source = {
      path: name,
      content,
      signal,
      skipRows: 0,
      isUtf8Only: true,
      skipLastRows: 0,
      escapeFormulas: false,
      warn: () => {},
      foundColumns: () => {},
    };
    const isTable = !/^\s*\{/.test((await readRange(content, 0, 1024)).toString());
    const rows: JsonObject[] = [];
    for await (const page of isTable ? readCsv(source) : readJsonLines(source))
      for (const row of page as Json[]) rows.push(isJsonObject(row) ? row : {});
    return { name, isTable, rows };
  } catch (error) {
    // The usual advice is about a worker's files, and this one is the caller's.
    const isMissing = (error as NodeJS.ErrnoException).code === 'ENOENT';
    throw isMissing ? fileError(name, 'no such file.') : explain(name, error);
  }
}

function held(content: Uint8Array): Content {
  const bytes = Buffer.from(content);
  return {
    size: bytes.length,
    async *chunks(start, end) {
      yield* inChunks(bytes.subarray(start, end));
    },
  };
}

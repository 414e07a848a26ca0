import { extname } from 'node:path';
import { fileError } from './errors';

const ALIASES = new Map([
  ['ndjson', 'jsonl'],
  ['txt', 'text'],
  ['xlsm', 'xlsx'],
]);

/** The format that a path's extension names, in any case. */
export function formatOf<Format extends string>(path: string, formats: readonly Format[]): Format {
  const extension = extname(path).slice(1).toLowerCase();
  const format = formats.find((known) => known === (ALIASES.get(extension) ?? extension));
  if (format) return format;
  const problem = extension ? `".${extension}" is not a known extension` : 'it has no extension';
  throw fileError(path, `${problem}. Set \`format\` to one of ${formats.join(', ')}.`);
}

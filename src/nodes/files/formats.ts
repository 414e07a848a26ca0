import { extname } from 'node:path';
import { fileError } from './errors';
import { withoutGzip } from './gzip';
import { isTemplate } from '../../language/expressions/template';
import { messageOf } from '../../platform/values/errors';
import type { Json } from '../../platform/values/value';

/** The format that a path's extension names, in any case. `aliases` are the extensions that are no format's name. */
export function formatOf<Format extends string>(
  path: string,
  formats: readonly Format[],
  aliases: Record<string, Format>,
  name = withoutGzip(path),
): Format {
  const extension = extname(name).slice(1).toLowerCase();
  const format = formats.find((known) => known === extension || known === aliases[extension]);
  if (format) return format;
  const problem = extension ? `".${extension}" is not a known extension` : 'it has no extension';
  throw fileError(path, `${problem}. Set \`format\` to one of ${formats.join(', ')}.`);
}

/** The media type that a path's extension stands for. */
export async function contentTypeOf(path: string): Promise<string> {
  const { lookup } = await import('mime-types');
  return lookup(extname(path)) || 'application/octet-stream';
}

/** For `literals`: why a path that is no template names no format. */
export function whyNoFormat(
  path: Json,
  formats: readonly string[],
  aliases: Record<string, string>,
): string | undefined {
  try {
    if (typeof path === 'string' && !isTemplate(path)) formatOf(path, formats, aliases);
  } catch (error) {
    return messageOf(error);
  }
}

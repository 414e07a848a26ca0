import { readFileSync } from 'node:fs';
import { FanfoldError, messageOf } from '../../platform/values/errors';
import type { PipelineSource } from '../runs/types';

export interface SourceText {
  text: string;
  /** Its path as the user gave it, if it came from a file. */
  file?: string;
}

const REASONS: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder',
  EACCES: 'permission is denied',
  ERR_ENCODING_INVALID_ENCODED_DATA: 'it is not UTF-8. Save it with that encoding',
};

export function readText(file: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file));
  } catch (cause) {
    const reason = REASONS[(cause as NodeJS.ErrnoException).code ?? ''] ?? messageOf(cause);
    throw new FanfoldError('FILE', `Cannot read ${file}: ${reason}.`, { cause });
  }
}

export function textOf(source: PipelineSource): SourceText {
  return typeof source === 'string'
    ? { text: readText(source), file: source }
    : { text: JSON.stringify(source) ?? '' };
}

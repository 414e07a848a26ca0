import { randomBytes } from 'node:crypto';
import { FanfoldError } from '../../platform/values/errors';

/** Leaves room for the ids of loops and retries within the 255 bytes that SQL clusters allow. */
const LONGEST_ID_BYTES = 200;

/** A pipeline's name in a form that needs no quoting in a shell. */
export function idStem(name: string): string {
  const words = name.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? ['run'];
  return [...words.join('-')].slice(0, 40).join('');
}

/** The more runs there may be of one name, the more random bytes keep their ids apart. */
export function newRunId(name: string, bytes = 4): string {
  return `${idStem(name)}-${randomBytes(bytes).toString('hex')}`;
}

/** The id, if a run can have it. */
export function checkRunId(id: string): string {
  if (id && !/[/\p{Cc}\p{Cs}]/u.test(id) && Buffer.byteLength(id) <= LONGEST_ID_BYTES) return id;
  throw new FanfoldError(
    'USAGE',
    `A run's id must have 1 to ${LONGEST_ID_BYTES} bytes and no slash or control character, unlike "${id.slice(0, 300)}".`,
  );
}

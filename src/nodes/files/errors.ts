import { LARGER_HEAP } from '../../platform/system/heap';
import { FanfoldError } from '../../platform/values/errors';
import { LIMITS } from '../../platform/values/limits';

export const LIST_ADVICE = 'To read several files, loop over the result of a listFiles node.';

const CAUSES: Record<string, string> = {
  ENOENT: "no such file. A path is relative to the worker's --root, which by default is its working folder.",
  EISDIR: 'it is a directory, not a file.',
  ENOTDIR: 'a part of the path is a file, not a folder.',
  EEXIST: 'a part of the path is a file, not a folder.',
  EACCES: 'permission denied for the user that runs the worker.',
  EPERM: 'the operation is not permitted for the user that runs the worker.',
  EROFS: 'the file system is read-only.',
  ENOSPC: 'the disk is full.',
  ELOOP: 'its symbolic links go round in a circle.',
  ENAMETOOLONG: 'the name is too long.',
};

/** `place` is the path as the user wrote it, and the line or row if there is one. */
export function fileError(place: string, problem: string, cause?: unknown): FanfoldError {
  return new FanfoldError('FILE', `${place}: ${problem}`, { cause });
}

export function tooLarge(place: string, what: string, advice: string): FanfoldError {
  const limit = `${LIMITS.valueBytes / 2 ** 20} MiB`;
  return new FanfoldError(
    'LIMIT',
    `${place}: ${what} is over the limit of ${limit} for one value. ${advice}`,
  );
}

export function tooLargeForMemory(place: string, what: string): FanfoldError {
  const advice = `Split the file, or give the worker ${LARGER_HEAP}.`;
  return new FanfoldError('LIMIT', `${place}: ${what} would not fit in this worker's memory. ${advice}`);
}

/** Words an error of the operating system for users. Any other error is returned as it is. */
export function explain(path: string, error: unknown): unknown {
  const { code, syscall, message } = (error ?? {}) as NodeJS.ErrnoException;
  return code && syscall ? fileError(path, CAUSES[code] ?? message, error) : error;
}

/** A value from a file, short enough for a message. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 60 ? `${text.slice(0, 60)}…` : text);
}

export function emptyFile(path: string): FanfoldError {
  return fileError(
    path,
    'the file is empty, as a failed export leaves it. A table without rows still has its header.',
  );
}

import { createHash } from 'node:crypto';
import type { FanfoldError } from '../../../platform/values/errors';
import { fileError } from '../errors';
import type { Target } from './target';

/** Keeps a batch's note, once every file of its commit is done. */
export interface Notes {
  note(key: string): Promise<string | undefined>;
  keepNote(key: string, text: string): Promise<void>;
  dropNote(key: string): Promise<void>;
}

/** Where a file is kept. */
export interface Destination {
  readonly notes: Notes;
  /** Replaces the file, or adds to it if this lineage has written it before. It has its effect once for a key. */
  commit(target: Target): Promise<void>;
}

export function changedByAnother(path: string): FanfoldError {
  return fileError(
    path,
    'something else has changed it since this run last wrote to it, so rows cannot be added safely. ' +
      'Give each run a path of its own, or move the file away.',
  );
}

export function digest(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 24);
}

import type { Stats } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { join, posix } from 'node:path';
import picomatch from 'picomatch';
import { orMissing } from '../../../platform/system/files';
import { isHeapNearlyFull } from '../../../platform/system/heap';
import type { NodeContext } from '../../define';
import { fileError, tooLargeForMemory } from '../errors';
import { RECORDS, isInside, isPattern, isS3, resolveInRoot } from '../paths';

export interface Found {
  path: string;
  bytes: number;
  modifiedAt: Date;
}

/** A pattern, as the folder that it starts in and a test of the paths below that. */
interface Search {
  /** Empty, or with a `/` at its end. */
  folder: string;
  matches(below: string): boolean;
  /** How many levels it can reach. */
  depth: number;
}

const LOOK_AT_HEAP_EVERY = 10_000;

function searchFor(pattern: string): Search {
  const parts = (pattern.endsWith('/') ? `${pattern}*` : pattern).split('/');
  const first = parts.findIndex(isPattern);
  const below = parts.splice(first);
  // Parentheses are common in the names of files, and are no syntax here.
  const glob = below.join('/').replace(/(?<!\\)[()|]/g, '\\$&');
  return {
    folder: parts.map((part) => `${part}/`).join(''),
    matches: picomatch(glob, { nonegate: true, posix: true }),
    depth: glob.includes('**') ? Infinity : below.length,
  };
}

export async function filesMatching(pattern: string, context: NodeContext): Promise<Found[]> {
  const found: Found[] = [];
  for await (const file of isS3(pattern) ? inBucket(pattern, context) : inRoot(pattern, context)) {
    if (file.path.split('/').includes(RECORDS)) continue;
    if (found.push(file) % LOOK_AT_HEAP_EVERY === 0 && isHeapNearlyFull())
      throw tooLargeForMemory(pattern, 'the list');
  }
  return found;
}

async function* inBucket(pattern: string, context: NodeContext): AsyncGenerator<Found> {
  const { S3Object } = await import('../s3-object.js');
  const mayBeFolder = !isPattern(pattern) && !pattern.endsWith('/');
  const isBucket = pattern.split('/').length === 3;
  const patterns = mayBeFolder ? [...(isBucket ? [] : [pattern]), `${pattern}/`] : [pattern];
  for (const { folder, matches, depth } of patterns.map(searchFor)) {
    const place = await S3Object.at(`${folder}*`, context);
    for await (const file of place.neighbours(depth > 1))
      if (matches(file.path)) yield { ...file, path: folder + file.path };
  }
}

async function* inRoot(pattern: string, { environment, signal }: NodeContext): AsyncGenerator<Found> {
  const root = await realpath(environment.root);
  const named = /[*?]/.test(pattern)
    ? undefined
    : await stat(await resolveInRoot(root, pattern)).catch(orMissing);
  // A mistyped folder must not pass for an empty one.
  const isFolder = named ? named.isDirectory() : !isPattern(pattern) && !posix.extname(pattern);
  const { folder, matches, depth } = isFolder
    ? { ...searchFor('*'), folder: pattern.replace(/\/?$/, '/') }
    : searchFor(pattern);
  const start = await resolveInRoot(root, folder || '.');
  if (!(await stat(start).catch(orMissing))?.isDirectory())
    throw fileError(pattern, `there is no folder ${folder} in the worker's root.`);

  /** Undefined if it has gone, or is a link that leads nowhere or out of the root. */
  async function follow(file: string, isLink: boolean): Promise<Stats | undefined> {
    const real = isLink ? await realpath(file).catch(() => undefined) : file;
    return real && isInside(root, real) ? stat(real).catch(orMissing) : undefined;
  }

  async function* walk(below: string, levels: number): AsyncGenerator<Found> {
    signal.throwIfAborted();
    for (const entry of (await readdir(join(start, below), { withFileTypes: true }).catch(orMissing)) ?? []) {
      const path = below + entry.name;
      const isLink = entry.isSymbolicLink();
      // Under `**`, a link to a folder could lead in a circle, or to the same files twice.
      const mayDescend =
        levels > 1 && entry.name !== RECORDS && (isLink ? levels < Infinity : entry.isDirectory());
      const isMatch = matches(path);
      const stats = (isMatch || mayDescend) && (await follow(join(start, path), isLink));
      if (!stats) continue;
      if (mayDescend && stats.isDirectory()) yield* walk(`${path}/`, levels - 1);
      else if (isMatch && stats.isFile())
        yield { path: posix.join(folder, path), bytes: stats.size, modifiedAt: stats.mtime };
    }
  }
  yield* walk('', depth);
}

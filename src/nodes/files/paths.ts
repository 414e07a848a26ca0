import { readlink, realpath } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { FanfoldError } from '../../platform/values/errors';
import { explain } from './errors';

/** As many as Linux follows. */
const MOST_LINKS = 40;

/** The folder in which Fanfold keeps its own state: in the root, or beside an object. */
export const RECORDS = '.fanfold';

export function isS3(path: string): boolean {
  return /^s3:\/\//i.test(path);
}

export function isPattern(path: string): boolean {
  return /[*?[{]/.test(path);
}

/** The real, absolute path of a file that need not exist yet. Throws unless it is inside the root. */
export async function resolveInRoot(root: string, path: string): Promise<string> {
  if (path.includes('\0')) {
    throw new FanfoldError('FILE', `${JSON.stringify(path)} is not a path: it has a NUL character`);
  }
  try {
    const realRoot = await followLinks(resolve(root));
    const real = await followLinks(resolve(realRoot, path));
    if (isInside(realRoot, real)) return real;
  } catch (error) {
    throw explain(path, error);
  }
  throw new FanfoldError(
    'FILE',
    `${path} is outside the root, ${resolve(root)}. Move the file there, or give the worker another --root.`,
  );
}

export function isInside(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way.split(sep)[0] !== '..' && !isAbsolute(way);
}

/** `realpath`, for a path whose last parts may be missing, or may be links to something that is missing. */
async function followLinks(path: string, followed = 0): Promise<string> {
  try {
    return await realpath(path);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    const isMissing = code === 'ENOENT' || code === 'ENOTDIR';
    if (!isMissing || followed > MOST_LINKS || dirname(path) === path) throw error;
  }
  const folder = await followLinks(dirname(path), followed);
  const entry = join(folder, basename(path));
  const target = await readlink(entry).catch(() => undefined);
  return target === undefined ? entry : followLinks(resolve(folder, target), followed + 1);
}

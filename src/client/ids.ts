import { randomBytes } from 'node:crypto';

/** A pipeline's name in a form that needs no quoting in a shell. */
export function idStem(name: string): string {
  const words = name.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? ['run'];
  return [...words.join('-')].slice(0, 40).join('');
}

export function newRunId(name: string): string {
  return `${idStem(name)}-${randomBytes(4).toString('hex')}`;
}

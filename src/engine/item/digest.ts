import { createHash, hash } from 'node:crypto';
import { hasCollection, Collection, pagesOf, isObject } from '../../platform/values/collection';
import type { ValueObject, Value } from '../../platform/values/value';
import type { RequestDigest } from '../run';

const LONGEST_SHOWN = 32;
const DEEPEST = 3;
const MOST_FIELDS = 32;
const DIFFERENCES_SHOWN = 3;

export async function digestOf(request: ValueObject): Promise<RequestDigest> {
  return shortened(await withoutCollections(request), 0) as RequestDigest;
}

export async function withoutCollections(value: Value): Promise<Value> {
  if (!hasCollection(value)) return value;
  if (value instanceof Collection) {
    const hashed = createHash('sha256');
    for await (const page of pagesOf(value))
      for (const element of page) hashed.update(canonical(await withoutCollections(element)));
    return hashed.digest('base64url');
  }
  const members: [string, Value][] = [];
  for (const [key, member] of Object.entries(value as ValueObject))
    members.push([key, await withoutCollections(member)]);
  return Object.fromEntries(members);
}

/** JSON in which the order of an object's fields makes no difference. */
export function canonical(value: Value): string {
  if (Array.isArray(value)) return `[${value.map(canonical).join()}]`;
  if (!isObject(value)) return JSON.stringify(value ?? null);
  let text = '';
  for (const key of Object.keys(value).sort())
    text += `${text && ','}${JSON.stringify(key)}:${canonical(value[key])}`;
  return `{${text}}`;
}

export const ID_LENGTH = 20;

/** A hash that stands for a value. */
export function idOf(value: Value): string {
  return hash('sha256', canonical(value), 'base64').slice(0, ID_LENGTH);
}

function shortened(value: Value, depth: number): string | RequestDigest {
  if (isObject(value) && depth < DEEPEST && (!depth || Object.keys(value).length <= MOST_FIELDS))
    return Object.fromEntries(
      Object.entries(value).map(([key, member]) => [key, shortened(member, depth + 1)]),
    );
  const text = canonical(value);
  return text.length <= LONGEST_SHOWN ? text : `#${hash('sha256', text, 'base64url').slice(0, 16)}`;
}

/** Says in words where two requests differ. Empty if they do not. */
export function differenceBetween(before: RequestDigest, after: RequestDigest): string {
  const found = [...differences(before, after, [])];
  const more = found.length - DIFFERENCES_SHOWN;
  return found.slice(0, DIFFERENCES_SHOWN).join('; ') + (more > 0 ? `; and ${more} more` : '');
}

type Part = RequestDigest[string] | undefined;

function* differences(before: Part, after: Part, path: string[]): Generator<string> {
  if (typeof before === 'object' && typeof after === 'object') {
    const own = (digest: RequestDigest, key: string): Part =>
      Object.hasOwn(digest, key) ? digest[key] : undefined;
    for (const key of Object.keys({ ...before, ...after }))
      yield* differences(own(before, key), own(after, key), [...path, key]);
  } else if (before !== after) {
    const [was, is] = [before, after].map(
      (part = 'absent') => typeof part === 'string' && part[0] !== '#' && part,
    );
    yield `${path.join('.')} ${was && is ? `was ${was}, and is now ${is}` : 'differs'}`;
  }
}

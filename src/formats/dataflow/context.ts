import { FanfoldError } from '../../platform/values/errors';
import { LIMITS } from '../../platform/values/limits';
import { setOwn, type Json, type JsonObject } from '../../platform/values/value';
import { weigh } from './json';
import type { Change } from './message';

const MOST_VALUE_BYTES = 128 * 2 ** 20;
/** A write pads an array with nulls up to its index, so one stray number could fill the memory. */
const MOST_PADDING = 2 ** 20;

type Container = Json[] | JsonObject;

/** A write, or without a value a removal. */
export type Edit = [path: string, value?: Json];

const isContainer = (value: Json | undefined): value is Container =>
  typeof value === 'object' && value !== null;
const isIndex = (segment: string): boolean => /^\d+$/.test(segment);
/** `#20` is the key "20", where `20` would make an array. */
const keyOf = (segment: string): string => (segment.startsWith('#') ? segment.slice(1) : segment);

function childOf(parent: Json | undefined, segment: string): Json | undefined {
  if (!isContainer(parent)) return undefined;
  if (Array.isArray(parent)) return isIndex(segment) ? parent[Number(segment)] : undefined;
  const key = keyOf(segment);
  return Object.hasOwn(parent, key) ? parent[key] : undefined;
}

function putChild(parent: Container, segment: string, value: Json): void {
  if (!Array.isArray(parent)) return setOwn(parent, keyOf(segment), value);
  const index = Number(segment);
  while (parent.length < index) parent.push(null);
  parent[index] = value;
}

export function valueAt(root: Json, path: string): Json | undefined {
  return path.split('.').reduce<Json | undefined>(childOf, root);
}

/** Whether two paths are equal, or one lies inside the other. */
export function overlap(a: string, b: string): boolean {
  const [first, second] = [a.split('.'), b.split('.')];
  return first.every((segment, at) => at >= second.length || keyOf(segment) === keyOf(second[at]));
}

/**
 * A message's context, copied on write. It changes in place only the containers that it made and that
 * nothing else holds, so a private copy or a snapshot costs nothing, and a run of appends is linear.
 */
export class Context {
  /** What was done to it, in order. Replayed on what it began as, they give what it is now. */
  readonly edits: Edit[] = [];
  editedBytes = 0;
  private owned = new WeakSet<object>();

  /** `root` is for reading at once. To keep it or a part of it, see `snapshot` and `keep`. */
  constructor(public root: JsonObject) {}

  get(path: string): Json | undefined {
    return valueAt(this.root, path);
  }

  /** The context as it is now. Later writes leave it alone. */
  snapshot(): JsonObject {
    this.owned = new WeakSet();
    return this.root;
  }

  /** Makes later writes leave a value alone, though it may hold parts of the context. Gives its size. */
  keep(value: Json, depth = 0): number {
    const bytes = weigh(value, {
      mostBytes: MOST_VALUE_BYTES,
      mostDepth: LIMITS.valueDepth - depth,
      visit: (container) => this.owned.delete(container),
    });
    if (bytes <= MOST_VALUE_BYTES) return bytes;
    throw new FanfoldError(
      'LIMIT',
      `it is larger than the limit of ${MOST_VALUE_BYTES / 2 ** 20} MiB for one write`,
    );
  }

  /** As in dataflow-rs, a write that the path does not allow does nothing, and is a Change all the same. */
  set(path: string, value: Json): Change {
    const segments = path.split('.');
    if (segments.length > LIMITS.valueDepth)
      throw new FanfoldError('LIMIT', `a path has more than the limit of ${LIMITS.valueDepth} segments`);
    const bytes = this.keep(value, segments.length - 1);
    const change = { path, old_value: this.get(path) ?? null, new_value: value };
    if (path && this.allows(segments)) {
      putChild(this.ownParent(segments), segments.at(-1)!, value);
      this.edits.push([path, value]);
      this.editedBytes += path.length + bytes;
    }
    return change;
  }

  /** Undefined if there was nothing to remove. An array closes the gap. */
  remove(path: string): Change | undefined {
    const old = this.get(path);
    if (old === undefined) return undefined;
    const segments = path.split('.');
    const parent = this.ownParent(segments);
    if (Array.isArray(parent)) parent.splice(Number(segments.at(-1)), 1);
    else delete parent[keyOf(segments.at(-1)!)];
    this.edits.push([path]);
    this.editedBytes += path.length;
    return { path, old_value: old, new_value: null, removed: true };
  }

  replay(edits: Edit[]): void {
    for (const [path, value] of edits) {
      if (value === undefined) this.remove(path);
      else this.set(path, value);
    }
  }

  private allows(segments: string[]): boolean {
    let parent: Json | undefined = this.root;
    for (const segment of segments) {
      if (parent === undefined) parent = isIndex(segment) ? [] : {};
      if (!isContainer(parent)) return false;
      if (!Array.isArray(parent)) {
        parent = childOf(parent, segment);
        continue;
      }
      if (!isIndex(segment)) return false;
      if (Number(segment) - parent.length >= MOST_PADDING) {
        throw new FanfoldError(
          'LIMIT',
          `the index ${segment} would pad an array with more than the limit of ${MOST_PADDING} nulls. For a key, write #${segment}`,
        );
      }
      // A null slot makes way for a container. An object's null member does not.
      parent = childOf(parent, segment) ?? undefined;
    }
    return true;
  }

  /** The container of the last segment, made or copied so that it may be changed, as are those above it. */
  private ownParent(segments: string[]): Container {
    let parent: Container = (this.root = this.own(this.root));
    for (let at = 0; at < segments.length - 1; at++) {
      const found = childOf(parent, segments[at]) as Container | null | undefined;
      const child: Container = this.own(found ?? (isIndex(segments[at + 1]) ? [] : {}));
      if (child !== found) putChild(parent, segments[at], child);
      parent = child;
    }
    return parent;
  }

  private own<T extends Container>(container: T): T {
    if (this.owned.has(container)) return container;
    const copy = (Array.isArray(container) ? container.slice() : { ...container }) as T;
    this.owned.add(copy);
    return copy;
  }
}

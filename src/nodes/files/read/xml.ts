import {
  DocumentSelector,
  XmlError,
  XmlReader,
  localName,
  type Selector,
} from '../../../language/expressions/xml';
import { isHeapNearlyFull } from '../../../platform/system/heap';
import type { Collect } from '../../../platform/values/collection';
import { LIMITS } from '../../../platform/values/limits';
import { didYouMean, nearMiss } from '../../../platform/values/suggest';
import type { Json, Value } from '../../../platform/values/value';
import { fileError, quote, tooLarge, tooLargeForMemory } from '../errors';
import type { Source } from './source';
import { textOf } from './text';

const MOST_NAMES = 20;
/** So little always fits, and is not worth a look at the heap. */
const SMALL_LENGTH = 2 ** 18;

/** The elements at `rows`, page by page, or else the whole document. */
export async function readXml(source: Source, collect: Collect): Promise<Value> {
  if (source.rows !== undefined) return collect(rowsOf(source, new RowSelector(source.rows)));
  const selector = new DocumentSelector();
  for (const pieces = feed(source, selector); !(await pieces.next()).done;);
  return selector.document;
}

async function* rowsOf(source: Source, selector: RowSelector): AsyncGenerator<Json[]> {
  for (const pieces = feed(source, selector); !(await pieces.next()).done;) yield selector.rows.splice(0);
  const doubt = selector.doubt();
  if (doubt) throw fileError(source.path, `it has no element at \`rows: ${source.rows}\`. ${doubt}`);
}

/** Parses the file, and yields after each piece of it. */
async function* feed(source: Source, selector: Selector): AsyncGenerator<void> {
  const reader = new XmlReader(selector, source.arrays);
  const place = (): string => `${source.path}, line ${reader.line}`;
  try {
    for await (const piece of textOf({
      ...source,
      encoding: source.encoding ?? (await encodingOf(source)),
    })) {
      reader.write(piece);
      if (reader.held > LIMITS.valueBytes)
        throw tooLarge(place(), 'the element', 'Set `rows` to the path of smaller ones.');
      if (reader.held > SMALL_LENGTH && isHeapNearlyFull()) throw tooLargeForMemory(place(), 'the element');
      yield;
    }
    reader.end();
  } catch (error) {
    throw error instanceof XmlError
      ? fileError(place(), `this is not valid XML: ${error.message}.`, error)
      : error;
  }
}

/** XML says its own encoding: by a byte-order mark, or in its declaration. */
async function encodingOf({ content }: Source): Promise<string | undefined> {
  for await (const chunk of content.chunks(0, 200)) {
    const start = chunk.toString('latin1');
    if (/^(?:\xff\xfe|<\0)/.test(start)) return 'utf-16le';
    if (/^(?:\xfe\xff|\0<)/.test(start)) return 'utf-16be';
    const declared = /^\s*<\?xml[^>]*\sencoding\s*=\s*["']([\w.-]+)/.exec(start)?.[1];
    // A declaration that can be read byte by byte is not in UTF-16, whatever it says.
    return declared && !/^utf-?16/i.test(declared) ? declared : undefined;
  }
}

class RowSelector implements Selector {
  readonly rows: Json[] = [];
  private hasRows = false;
  /** By depth: what is left of the path below the open element there, or undefined if that is off the path. */
  private readonly left: (string | undefined)[];
  /** Of the deepest element on the path that was met: what was left of the path, and the names of its children. */
  private reached: { left: string; children: Set<string>; repeats?: boolean };
  private elsewhere?: string;
  /** The latest element at each depth, within the one above it. */
  private readonly siblings: { name: string; isRepeat: boolean }[] = [];

  constructor(private readonly path: string) {
    this.left = [path];
    this.reached = { left: path, children: new Set() };
  }

  isWanted(names: readonly string[]): boolean {
    const name = names.at(-1)!;
    const left = this.left[names.length - 1];
    const spellings = [name, localName(name)];
    if (left !== undefined && spellings.includes(left)) return (this.hasRows = true);
    const step = spellings.find((spelling) => left?.startsWith(`${spelling}.`));
    const below = (this.left[names.length] = step && left!.slice(step.length + 1));
    if (this.hasRows) return false;
    const { reached, siblings } = this;
    // What has children, and comes twice in a row below the parent, looks like the rows.
    const depth = names.length;
    reached.repeats ||= siblings[depth - 1]?.isRepeat && this.left.slice(0, depth - 1).includes(reached.left);
    siblings[depth] = { name, isRepeat: siblings[depth]?.name === name };
    siblings.length = depth + 1;
    if (below !== undefined && below.length < reached.left.length)
      this.reached = { left: below, children: new Set() };
    else if (left === reached.left && reached.children.size < MOST_NAMES) {
      reached.repeats ||= reached.children.has(name) || names.at(-2) === `${name}s`;
      reached.children.add(name);
    }
    if (below === undefined && `.${this.path}`.endsWith(`.${localName(name)}`))
      this.elsewhere ??= names.join('.');
    return false;
  }

  take(_: string, value: Json): void {
    this.rows.push(value);
  }

  /** Why the path looks mistaken, if it found nothing. A list that is just empty is no mistake. */
  doubt(): string | undefined {
    if (this.hasRows) return undefined;
    if (this.elsewhere) return `Did you mean ${quote(this.elsewhere)}?`;
    const { left, children, repeats } = this.reached;
    const isInParent = left !== this.path && !left.includes('.');
    const saysError = [...children].some((name) => /^(error|fault)$/i.test(localName(name)));
    if (!children.size || (isInParent && !repeats && !saysError && !nearMiss(left, children)))
      return undefined;
    const [wanted] = left.split('.');
    return `In the place of ${quote(wanted)} it has ${[...children].map(quote).join(', ')}.${didYouMean(wanted, [...children])}`;
  }
}

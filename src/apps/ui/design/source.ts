import { isDeepStrictEqual } from 'node:util';
import {
  Scalar,
  YAMLMap,
  YAMLSeq,
  isAlias,
  isCollection,
  isMap,
  isNode,
  isScalar,
  isSeq,
  parseDocument,
  visit,
} from 'yaml';
import type { Document, Node } from 'yaml';
import { parseText } from '../../../language/pipeline';
import { isObject } from '../../../platform/values/collection';
import { FanfoldError } from '../../../platform/values/errors';
import type { Json, JsonObject } from '../../../platform/values/value';
import type { Path } from '../api';
import { CommentKeeper, annotate, returnStrayComments, type Shelf } from './comments';
import { mergeLines } from './merge';
import { printerFor } from './print';

/** Where a node's new key goes among those that it has. A `body` reads best at the end. */
const KEY_ORDER = [
  'name',
  'type',
  'description',
  'after',
  'when',
  'vars',
  'config',
  'settings',
  'undo',
  'position',
  'body',
  'nodes',
];

export function refusal(message: string): FanfoldError {
  return new FanfoldError('INVALID', message);
}

function memberOf(value: Json | undefined, key: string | number): Json | undefined {
  return value && Object.hasOwn(value as object, key) ? (value as JsonObject)[key] : undefined;
}

export function valueAt(document: Json, path: Path): Json | undefined {
  return path.reduce(memberOf, document);
}

/** A pipeline's text as a syntax tree, which can be changed and printed with the rest of the text left alone. */
export class Source {
  /** The document before any change. */
  readonly value: JsonObject;
  private readonly tree: Document;
  private readonly print: (tree: Document) => string;
  private readonly reprinted: string;
  private readonly comments: CommentKeeper;

  constructor(
    private readonly text: string,
    shelf: Shelf,
  ) {
    const { value = null } = parseText(text);
    if (!isObject(value)) throw refusal('The text cannot be read as a pipeline. Mend it under Source first.');
    this.value = value as JsonObject;
    this.tree = parseDocument(text, {
      schema: 'core',
      intAsBigInt: true,
      stringKeys: true,
      uniqueKeys: false,
    });
    returnStrayComments(this.tree, text);
    this.print = printerFor(text);
    this.reprinted = this.print(this.tree);
    this.comments = new CommentKeeper(this.tree, shelf);
  }

  /** The text after all changes. `renamed` has the names of nodes or branches that they changed. */
  finish(renamed = new Map<string, string>()): { text: string; shelf: Shelf } {
    const shelf = this.comments.settle(renamed);
    return { text: this.toString(), shelf };
  }

  /**
   * A printer has its own ideas of spacing and folding. Merging the old text with the new print, over
   * the old print as their base, confines those to the lines that the change touched.
   */
  toString(): string {
    const printed = this.print(this.tree);
    const merged = mergeLines(this.text, this.reprinted, printed);
    // Lines from two texts may differ in their indentation, and so mean something else together.
    return isDeepStrictEqual(parseText(merged).value, parseText(printed).value) ? merged : printed;
  }

  /** The map at a path, made ready to be changed. */
  mapAt(path: Path): YAMLMap {
    return this.open(path, YAMLMap) as YAMLMap;
  }

  listAt(path: Path): YAMLSeq {
    const list = this.open(path, YAMLSeq) as YAMLSeq;
    const [first] = list.items;
    if (!first) list.flow = false;
    // The parser gives the comment above the first node to the list, where it would stay if that node moved.
    if (isMap(first) && list.commentBefore && !first.commentBefore) {
      [first.commentBefore, list.commentBefore] = [list.commentBefore, undefined];
    }
    return list;
  }

  /** Undefined removes the value. */
  set(path: Path, value: Json | undefined): void {
    const key = path.at(-1)!;
    const holder = this.open(path.slice(0, -1), typeof key === 'number' ? YAMLSeq : YAMLMap);
    if (this.revise(holder.get(key, true), valueAt(this.value, path), value)) return;
    if (!holder.items.length) holder.flow = false;
    // Several lines, such as a script, are unreadable between braces.
    if (typeof value === 'string' && value.includes('\n')) holder.flow = false;
    if (isMap(holder))
      this.put(holder, String(key), value, path.length === 1 || typeof path.at(-2) === 'number');
    else if (value === undefined) holder.delete(key);
    else holder.set(key, this.create(value, holder.get(key, true)));
  }

  /** Sets a key of a node, or of the document. */
  put(map: YAMLMap, key: string, value: Json | undefined, isOrdered = true): void {
    if (value === undefined) return void map.delete(key);
    const node = this.create(value, map.get(key, true), key === 'after' || key === 'position');
    this.place(map, key, node, isOrdered);
  }

  /** A tree for a value, with the comments, anchor and style of the one that it replaces. */
  create(value: Json, old?: unknown, isFlow?: boolean): Node {
    const node = this.tree.createNode(value, { aliasDuplicateObjects: false }) as Node;
    // Unquoted, this key would be read as a merge.
    visit(node, {
      Pair(_, { key }) {
        if (isScalar(key) && key.value === '<<') key.type = Scalar.QUOTE_DOUBLE;
      },
    });
    if (isCollection(node)) node.flow = isCollection(old) && old.items.length ? old.flow : isFlow;
    if (isNode(old)) {
      annotate(node, old);
      old.comment = old.commentBefore = undefined;
      if (!isAlias(old)) Object.assign(node, { anchor: old.anchor });
    }
    if (isScalar(node) && isScalar(old) && typeof old.value === 'string' && typeof value === 'string') {
      if (!value.includes('\n') && old.type !== Scalar.PLAIN) node.type = old.type;
    }
    return node;
  }

  /** Changes every string that is a value. */
  replaceText(replace: (text: string) => string): void {
    visit(this.tree, {
      Scalar(key, node) {
        if (key !== 'key' && typeof node.value === 'string') node.value = replace(node.value);
      },
    });
  }

  /** Changes a map or a list member by member, which keeps the comments inside. False if the node must be replaced. */
  revise(node: unknown, old: Json | undefined, value: Json | undefined): boolean {
    if (isDeepStrictEqual(old, value)) return true;
    if (!isCollection(node) || typeof value !== 'object' || !value) return false;
    if (isSeq(node) !== Array.isArray(value) || node.has('<<') || '<<' in value) return false;
    const revised = (own: unknown, was: Json | undefined, member: Json): unknown =>
      own !== undefined && this.revise(own, was, member) ? own : this.create(member, own);

    if (isSeq(node)) {
      const members = value as Json[];
      const origins = originsOf(members, old as Json[]);
      node.items = origins.map((from, at) => revised(node.items[from], memberOf(old, from), members[at]));
      return true;
    }
    node.items = node.items.filter(({ key }) => Object.hasOwn(value, String(key)));
    for (const [key, member] of Object.entries(value)) {
      this.place(node, key, revised(node.get(key, true), memberOf(old, key), member) as Node, false);
    }
    return true;
  }

  private place(map: YAMLMap, key: string, node: Node, isOrdered: boolean): void {
    const later = isOrdered && KEY_ORDER.includes(key) ? KEY_ORDER.slice(KEY_ORDER.indexOf(key) + 1) : [];
    const at = map.has(key) ? -1 : map.items.findIndex((pair) => later.includes(String(pair.key)));
    if (at > 0) map.items.splice(at, 0, this.tree.createPair(key, node));
    else map.set(map.has(key) ? key : new Scalar(key), node);
  }

  /** What is missing on the way is made. What came through an alias or a merge gets a copy of its own. */
  private open(path: Path, Kind: typeof YAMLMap | typeof YAMLSeq): YAMLMap | YAMLSeq {
    let holder = this.tree.contents as YAMLMap | YAMLSeq;
    let value: Json | undefined = this.value;
    for (const [at, step] of path.entries()) {
      const wantsList = at === path.length - 1 ? Kind === YAMLSeq : typeof path[at + 1] === 'number';
      const isWanted: (node: unknown) => boolean = wantsList ? isSeq : isMap;
      value = memberOf(value, step);
      let node: unknown = holder.get(step, true);
      if (!isWanted(node)) {
        const copy = node === undefined || isAlias(node) ? (value ?? null) : null;
        const blank = wantsList ? [] : {};
        node = this.create(isWanted(this.create(copy)) ? copy : blank, node);
        if (isMap(holder))
          this.place(holder, String(step), node as Node, at === 0 || typeof path[at - 1] === 'number');
        else holder.set(step, node);
      }
      holder = node as YAMLMap | YAMLSeq;
    }
    return holder;
  }
}

/** For each member of a list, where it was in the old one, or -1. Equal members are paired first, and the rest in order. */
function originsOf(members: Json[], old: Json[]): number[] {
  const free = new Set(old.keys());
  const take = (isIt: (at: number) => boolean): number => {
    const at = [...free].find(isIt) ?? -1;
    free.delete(at);
    return at;
  };
  return members
    .map((member) => take((at) => isDeepStrictEqual(old[at], member)))
    .map((origin) => (origin < 0 ? take(() => true) : origin));
}

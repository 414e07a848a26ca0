import { LineCounter, isAlias, isMap, isScalar, isSeq, parseDocument } from 'yaml';
import type { ParsedNode, Scalar, YAMLError, YAMLMap, YAMLSeq } from 'yaml';
import { messageOf } from '../../platform/values/errors';
import { inOrder } from '../../platform/values/key-order';
import { DECIMAL, readDecimal, type NumberPolicy } from '../../platform/values/numbers';
import { LIMITS } from '../../platform/values/limits';
import { setOwn, type Json, type JsonObject } from '../../platform/values/value';
import { finding, type Finding, type Locate, type Place, type Position } from './findings';
import { TOO_DEEP, TOO_LARGE, exceededLimit } from './size';

const START: Position = { line: 1, column: 1 };
const OPENS_AS_JSON = /^\s*(\[\s*)?\{\s*("|\/[/*])/;
const QUOTE_TEMPLATES = `YAML reads {{ … }} as its own syntax here. Put the whole value in single quotes: '{{ $node["A"].result }}'.`;
const PLAINER_MESSAGES: Partial<Record<YAMLError['code'], string>> = {
  MULTIPLE_DOCS: 'A second YAML document starts here, and a file may hold only one.',
  TAB_AS_INDENT: 'This line is indented with a tab. YAML allows only spaces.',
  BLOCK_IN_FLOW: 'A comma is missing after this value, or it needs quotes.',
  NON_STRING_KEY: 'A key must be text.',
  RESOURCE_EXHAUSTION: `The document is ${TOO_DEEP}.`,
};

/** What a paste leaves in a line. Where the parser stumbles on such a line, this is the likelier cause. */
const PASTED: [RegExp, string][] = [
  [/^\s*```/, 'This line is a Markdown code fence. Remove it.'],
  [/(^|\s)\/[/*]/, 'JSON has no comments, and those of YAML start with #.'],
  [/\u00A0/, 'This line has a no-break space. Replace it with a plain one.'],
];

function pastedIn(line: string): string | undefined {
  return PASTED.find(([pattern]) => pattern.test(line))?.[1];
}

export interface Parsed {
  /** Absent if the text could not be read. */
  value?: Json;
  findings: Finding[];
}

/** Reads YAML or JSON. It never throws. */
export function parseText(text: string): Parsed {
  const { locate, ...parsed } = parseWithPositions(text);
  return parsed;
}

export function parseWithPositions(
  saved: string,
  numbers: NumberPolicy = 'plain',
): Parsed & { locate?: Locate } {
  const refuse = (message: string): Parsed => ({ findings: [finding('INVALID', message, START)] });
  if (Buffer.byteLength(saved) > LIMITS.pipelineBytes) return refuse(`The file is ${TOO_LARGE}.`);
  if (saved.includes('\0')) return refuse('The file is not UTF-8 text. If it is UTF-16, save it as UTF-8.');

  const text = saved.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');
  const lineCounter = new LineCounter();
  const positionOf = (offset: number): Position => {
    const { line, col } = lineCounter.linePos(offset);
    return { line, column: col };
  };
  try {
    const { contents, errors, warnings } = parseDocument(text, {
      lineCounter,
      schema: 'core',
      intAsBigInt: true,
      stringKeys: true,
      resolveKnownTags: false,
      prettyErrors: false,
      // The parser compares each key with every other. The reader below finds duplicates in linear time.
      uniqueKeys: false,
    });
    const faults = [...errors, ...warnings.filter(({ code }) => code === 'TAG_RESOLVE_FAILED')];
    if (faults.length) return { findings: syntaxFindings(text, faults, positionOf) };

    const reader = new Reader(OPENS_AS_JSON.test(text), numbers);
    const value = reader.read(contents);
    const exceeded = exceededLimit(value);
    if (exceeded === TOO_LARGE) return refuse(`With its aliases expanded, the document is ${TOO_LARGE}.`);
    if (exceeded) return refuse(`The document is ${exceeded}.`);
    return {
      value,
      findings: reader.faults.map(({ offset, message }) => finding('INVALID', message, positionOf(offset))),
      locate: (place) => positionOf(reader.offsetOf(value, place) ?? contents?.range[0] ?? 0),
    };
  } catch (error) {
    return refuse(error instanceof RangeError ? `The document is ${TOO_DEEP}.` : messageOf(error));
  }
}

/** One for each line, since one slip makes the parser stumble over the rest of its line. */
function syntaxFindings(text: string, faults: YAMLError[], positionOf: (at: number) => Position): Finding[] {
  const lines = text.split('\n');
  const byLine = new Map<number, Finding>();
  for (const { code, message, pos } of faults.sort((a, b) => a.pos[0] - b.pos[0])) {
    const position = positionOf(pos[0]);
    if (byLine.has(position.line)) continue;
    const line = lines[position.line - 1];
    const opening = line.lastIndexOf('{{', position.column - 1);
    const isInTemplate = opening >= 0 && line.indexOf('}}', opening) + 2 >= position.column;
    const plain =
      code === 'TAG_RESOLVE_FAILED'
        ? `${message}. Quote a value that starts with "!".`
        : (PLAINER_MESSAGES[code] ?? `This is not valid YAML or JSON: ${message}.`);
    const cause = isInTemplate ? QUOTE_TEMPLATES : pastedIn(line);
    byLine.set(position.line, finding('INVALID', cause ?? plain, position));
  }
  return [...byLine.values()];
}

interface Offsets {
  key: number;
  value: number;
}

/** Turns the syntax tree into JSON, and remembers where each member was written. */
class Reader {
  readonly faults: { offset: number; message: string }[] = [];
  private readonly offsets = new Map<Json, Map<string | number, Offsets>>();
  /** An alias shares its anchor's value, so that reading takes no longer than the text is long. */
  private readonly anchors = new Map<string, Json>();
  private mergedKeys = 0;

  constructor(
    private readonly isJson: boolean,
    private readonly numbers: NumberPolicy,
  ) {}

  read(node: ParsedNode | null): Json {
    if (!node) return null;
    if (isAlias(node)) {
      if (!this.anchors.has(node.source)) {
        this.fault(
          node,
          `No anchor &${node.source} ends before this alias. Quote a value that starts with "*".`,
        );
      }
      return this.anchors.get(node.source) ?? null;
    }
    let value: Json;
    if (isMap(node)) value = this.object(node);
    else if (isSeq(node)) value = this.array(node);
    else value = this.scalar(node);
    if (node.anchor) this.anchors.set(node.anchor, value);
    return value;
  }

  /** Of the place, or else of the nearest thing around it that was written. */
  offsetOf(root: Json, { path, atKey }: Place): number | undefined {
    let offset: number | undefined;
    let value = root;
    for (const [at, step] of path.entries()) {
      const offsets = this.offsets.get(value)?.get(step);
      if (!offsets) break;
      value = (value as JsonObject)[step];
      const isValue = at === path.length - 1 && !atKey && typeof value !== 'object';
      offset = isValue ? offsets.value : offsets.key;
    }
    return offset;
  }

  private scalar(node: Scalar.Parsed): Json {
    const { value } = node;
    // YAML would take `[1 2]` or `None` for text, where the writer of JSON has made a slip.
    if (this.isJson && node.type === 'PLAIN' && typeof value === 'string') {
      const slip = `${value.slice(0, 60)} is not JSON: quotes or a comma may be missing.`;
      this.fault(node, pastedIn(value) ?? slip);
    }
    if (typeof value === 'bigint') return readDecimal(value.toString(), this.numbers);
    if (Number.isFinite(value) && DECIMAL.test(node.source)) return readDecimal(node.source, this.numbers);
    if (typeof value !== 'number' || Number.isFinite(value)) return value as Json;
    this.fault(node, `${node.source} is not a finite number. Quote it if it is text.`);
    return node.source;
  }

  private array(node: YAMLSeq.Parsed): Json[] {
    const items = node.items as ParsedNode[];
    const array = items.map((item) => this.read(item));
    // The one-pair map in `[a: 1]` has no range of its own.
    const starts = items.map((item) => (item.range ?? node.range)[0]);
    this.offsets.set(array, new Map(starts.map((start, at) => [at, { key: start, value: start }])));
    return array;
  }

  private object(node: YAMLMap.Parsed): JsonObject {
    const object: JsonObject = {};
    const offsets = new Map<string | number, Offsets>();
    const written = new Set<string>();
    for (const pair of node.items) {
      const key = String(this.read(pair.key));
      const value = this.read(pair.value);
      if (key === '<<' && isScalar(pair.key) && pair.key.type === 'PLAIN') {
        for (const source of [value].flat()) this.merge(source, pair.key, object, offsets);
        continue;
      }
      if (written.has(key)) this.fault(pair.key, `Duplicate key "${key}": one of its values would be lost.`);
      written.add(key);
      setOwn(object, key, value);
      offsets.set(key, { key: pair.key.range[0], value: (pair.value?.range ?? pair.key.range)[0] });
    }
    this.offsets.set(object, offsets);
    return inOrder(object, [...offsets.keys()] as string[]);
  }

  private merge(
    source: Json,
    at: ParsedNode,
    into: JsonObject,
    offsets: Map<string | number, Offsets>,
  ): void {
    const members = Array.isArray(source) ? undefined : this.offsets.get(source);
    if (!members) return this.fault(at, 'Only a map can be merged with "<<".');
    this.mergedKeys += members.size;
    if (this.mergedKeys > LIMITS.pipelineBytes) {
      throw new Error(`With its aliases expanded, the document is ${TOO_LARGE}.`);
    }
    for (const [key, place] of members) {
      if (offsets.has(key)) continue;
      setOwn(into, key as string, (source as JsonObject)[key]);
      offsets.set(key, place);
    }
  }

  private fault(node: ParsedNode, message: string): void {
    this.faults.push({ offset: node.range[0], message });
  }
}

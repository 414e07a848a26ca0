import { unescape } from 'node:querystring';
import { Readable } from 'node:stream';
import JSZip from 'jszip';
import { SaxesParser } from 'saxes';
import { fitsHeap } from '../../../platform/system/heap';
import { FanfoldError, messageOf } from '../../../platform/values/errors';
import { LIMITS } from '../../../platform/values/limits';
import { inChunks, readRange } from '../content';
import { fileError, tooLarge, tooLargeForMemory } from '../errors';
import type { Source } from './source';

/** The zip is held whole, though not on the heap. */
const LARGEST_ZIP_BYTES = 2 ** 30;
const DEEPEST = 100;
/** The parser keeps an unfinished token in parts, and begins one at each of these characters. */
const PART_START = /[&=\r\n\t\]?-]/g;
const PART_BYTES = 64;

export type Attributes = Record<string, string | undefined>;

/** Element names come without their namespace prefix. */
export interface Visitor {
  open?(name: string, attributes: Attributes): void;
  text?(text: string): void;
  close?(name: string): void;
}

/** Part names match in any case, and writers differ on slashes and percent signs. */
function normalized(part: string): string {
  return unescape(part).replaceAll('\\', '/').replace(/^\//, '').toLowerCase();
}

/** A zip of XML parts. It is held compressed, and each part is inflated as it is parsed. */
export class XmlParts {
  private constructor(
    private readonly source: Source,
    private readonly entries: Map<string, JSZip.JSZipObject>,
  ) {}

  static async open(source: Source): Promise<XmlParts> {
    const { path, content } = source;
    if (!content.size) throw fileError(path, 'the file is empty, so it is not an xlsx workbook.');
    if (content.size > LARGEST_ZIP_BYTES)
      throw new FanfoldError('LIMIT', `${path}: a workbook may be up to 1 GiB.`);
    const zip = await JSZip.loadAsync(await readRange(content)).catch((error: unknown) => {
      const causes =
        'It may be cut short, protected by a password, or an .xls or CSV file under another name.';
      throw fileError(path, `it is not an xlsx workbook. ${causes} Save it again as .xlsx.`, error);
    });
    return new XmlParts(
      source,
      new Map(Object.values(zip.files).map((entry) => [normalized(entry.name), entry])),
    );
  }

  has(part: string | undefined): boolean {
    return part !== undefined && this.entries.has(normalized(part));
  }

  /** The text of a part, a piece at a time. */
  async *textOf(part: string | undefined): AsyncGenerator<string> {
    try {
      const entry = part && this.entries.get(normalized(part));
      if (!entry) throw new Error(`${part ?? 'its list of sheets'} is missing`);
      const decoder = new TextDecoder('utf-8', { fatal: true });
      for await (const inflated of new Readable().wrap(entry.nodeStream())) {
        for (const chunk of inChunks(inflated as Buffer)) {
          this.source.signal.throwIfAborted();
          yield decoder.decode(chunk, { stream: true });
        }
      }
    } catch (error) {
      throw this.asDamage(error);
    }
  }

  /** Parses a part, and after each piece of it yields that piece's length. What the visitor throws is damage. */
  async *walk(part: string | undefined, visitor: Visitor): AsyncGenerator<number> {
    const parser = new Parser(this.source.path, visitor);
    try {
      for await (const text of this.textOf(part)) {
        parser.write(text);
        yield text.length;
      }
      parser.close();
      yield 0;
    } catch (error) {
      throw this.asDamage(error);
    }
  }

  private asDamage(error: unknown): unknown {
    const { path, signal } = this.source;
    if (error instanceof FanfoldError || signal.aborted) return error;
    const problem = `it is damaged, or not an xlsx workbook (${messageOf(error).slice(0, 200)}). Save it again as .xlsx.`;
    return fileError(path, problem, error);
  }

  /** Parses a part whose visitor keeps what it finds. */
  async load(part: string | undefined, visitor: Visitor): Promise<void> {
    let length = 0;
    for await (const piece of this.walk(part, visitor)) {
      if (!fitsHeap(2 * (length += piece))) throw tooLargeForMemory(this.source.path, `its part ${part}`);
    }
  }
}

/** A streaming parser that refuses what it could not hold. */
class Parser {
  private readonly saxes = new SaxesParser();
  private depth = 0;
  /** Of the pieces in which no tag has ended. */
  private held = { length: 0, bytes: 0 };

  constructor(
    private readonly path: string,
    visitor: Visitor,
  ) {
    const local = (name: string): string => name.slice(name.indexOf(':') + 1);
    this.saxes.on('opentag', (tag) => {
      if (++this.depth > DEEPEST) throw new Error('its XML is nested too deeply');
      this.held.length = this.held.bytes = 0;
      visitor.open?.(local(tag.name), tag.attributes as Attributes);
    });
    this.saxes.on('text', (text) => visitor.text?.(text));
    this.saxes.on('cdata', (text) => visitor.text?.(text));
    this.saxes.on('closetag', (tag) => {
      this.depth--;
      this.held.length = this.held.bytes = 0;
      visitor.close?.(local(tag.name));
    });
  }

  write(text: string): void {
    const { held } = this;
    held.length += text.length;
    this.saxes.write(text);
    if (!held.length) return;
    held.bytes += text.length + PART_BYTES * (text.match(PART_START)?.length ?? 0);
    if (held.length > LIMITS.valueBytes)
      throw tooLarge(this.path, 'a text in it', 'A spreadsheet could not open it.');
    if (!fitsHeap(held.bytes)) throw tooLargeForMemory(this.path, 'a text in it');
  }

  close(): void {
    this.saxes.close();
  }
}

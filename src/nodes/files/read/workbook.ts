import { readFile } from 'node:fs/promises';
import { posix } from 'node:path';
import { Readable } from 'node:stream';
import JSZip from 'jszip';
import { SaxesParser } from 'saxes';
import { FanfoldError, messageOf } from '../../../values/errors';
import { fileError } from '../errors';
import type { Source } from './source';

export type Attributes = Record<string, string | undefined>;

/** Element names come without their namespace prefix. */
export interface Visitor {
  open?(name: string, attributes: Attributes): void;
  text?(text: string): void;
  close?(name: string): void;
}

export interface Sheet {
  name: string;
  isHidden: boolean;
  part: string;
}

/** Gathers a string's runs of rich text, without the phonetic guides. */
export class StringVisitor implements Visitor {
  private gathered = '';
  private isText = false;
  private isGuide = false;

  open(name: string): void {
    if (name === 'rPh') this.isGuide = true;
    this.isText = (name === 't' || name === 'v') && !this.isGuide;
  }

  text(text: string): void {
    if (this.isText) this.gathered += text;
  }

  close(name: string): void {
    if (name === 'rPh') this.isGuide = false;
    this.isText = false;
  }

  /** What was gathered since the last call. Characters that XML cannot hold are stored as `_x000D_`. */
  take(): string {
    const text = this.gathered;
    this.gathered = '';
    return text.replace(/_x([\da-fA-F]{4})_/g, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));
  }
}

/** An xlsx file: a zip of XML parts. It is held compressed, and each part is inflated as it is parsed. */
export class Workbook {
  readonly sheets: Sheet[] = [];
  readonly strings: string[] = [];
  /** For each cell style: the code of its number format, or the id of a built-in one. */
  readonly formats: (string | number)[] = [];
  countsFrom1904 = false;

  private constructor(
    private readonly source: Source,
    private readonly zip: JSZip,
  ) {}

  static async open(source: Source): Promise<Workbook> {
    const bytes = await readFile(source.file, { signal: source.signal });
    if (!bytes.length) throw fileError(source.path, 'the file is empty, so it is not an xlsx workbook.');
    const zip = await JSZip.loadAsync(bytes).catch((error: unknown) => {
      const causes =
        'It may be cut short, protected by a password, or an .xls or CSV file under another name.';
      throw fileError(source.path, `it is not an xlsx workbook. ${causes} Save it again as .xlsx.`, error);
    });
    const workbook = new Workbook(source, zip);
    await workbook.load();
    return workbook;
  }

  /** Parses a part, and yields after each piece of it. */
  async *walk(part: string | undefined, visitor: Visitor): AsyncGenerator<void> {
    const local = (name: string): string => name.slice(name.indexOf(':') + 1);
    const parser = new SaxesParser();
    parser.on('opentag', (tag) => visitor.open?.(local(tag.name), tag.attributes as Attributes));
    parser.on('text', (text) => visitor.text?.(text));
    parser.on('cdata', (text) => visitor.text?.(text));
    parser.on('closetag', (tag) => visitor.close?.(local(tag.name)));
    try {
      const entry = part && this.zip.file(part);
      if (!entry) throw new Error(`${part ?? 'its list of sheets'} is missing`);
      for await (const text of new Readable().wrap(entry.nodeStream()).setEncoding('utf8')) {
        this.source.signal.throwIfAborted();
        parser.write(text as string);
        yield;
      }
      parser.close();
      yield;
    } catch (error) {
      if (error instanceof FanfoldError || this.source.signal.aborted) throw error;
      const problem = `it is damaged, or not an xlsx workbook (${messageOf(error)}). Save it again as .xlsx.`;
      throw fileError(this.source.path, problem, error);
    }
  }

  private async visit(part: string | undefined, visitor: Visitor): Promise<void> {
    const pieces = this.walk(part, visitor);
    while (!(await pieces.next()).done);
  }

  /** The parts that one part refers to, each under its id and under its kind. */
  private async relationsOf(part: string): Promise<Map<string, string>> {
    const { dir, base } = posix.parse(part);
    const parts = new Map<string, string>();
    await this.visit(posix.join(dir, '_rels', `${base}.rels`), {
      open(_, { Id, Type, Target }) {
        if (!Id || !Type || !Target) return;
        const target = posix.resolve('/', dir, Target).slice(1);
        parts.set(Id, target).set(posix.basename(Type), target);
      },
    });
    return parts;
  }

  private async load(): Promise<void> {
    const main = (await this.relationsOf('')).get('officeDocument');
    const parts = await this.relationsOf(main ?? '');
    await this.visit(main, {
      open: (name, attributes) => {
        if (name === 'workbookPr') this.countsFrom1904 ||= ['1', 'true'].includes(attributes.date1904 ?? '');
        if (name !== 'sheet') return;
        const id = Object.entries(attributes).find(([key]) => key.endsWith(':id'))?.[1];
        const part = parts.get(id ?? '');
        if (!part || part.includes('chartsheets/')) return;
        const isHidden = (attributes.state ?? 'visible') !== 'visible';
        this.sheets.push({ name: attributes.name ?? '', isHidden, part });
      },
    });
    if (parts.has('styles')) await this.loadFormats(parts.get('styles')!);
    if (parts.has('sharedStrings')) await this.loadStrings(parts.get('sharedStrings')!);
  }

  private loadFormats(part: string): Promise<void> {
    const codes = new Map<string | undefined, string | undefined>();
    let inCellStyles = false;
    return this.visit(part, {
      open: (name, { numFmtId, formatCode }) => {
        if (name === 'numFmt') codes.set(numFmtId, formatCode);
        if (name === 'cellXfs') inCellStyles = true;
        if (name === 'xf' && inCellStyles) this.formats.push(codes.get(numFmtId) ?? Number(numFmtId ?? 0));
      },
      close: (name) => (inCellStyles &&= name !== 'cellXfs'),
    });
  }

  private loadStrings(part: string): Promise<void> {
    const string = new StringVisitor();
    return this.visit(part, {
      open: (name) => string.open(name),
      text: (text) => string.text(text),
      close: (name) => (name === 'si' ? this.strings.push(string.take()) : string.close(name)),
    });
  }
}

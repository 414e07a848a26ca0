import { posix } from 'node:path';
import type { Source } from './source';
import { XmlParts, type Visitor } from './xml-parts';

export interface Sheet {
  name: string;
  isHidden: boolean;
  part: string;
}

/** Gathers the text of the elements of one name: a string's runs of rich text, without the phonetic guides. */
export class TextVisitor implements Visitor {
  private gathered = '';
  private isText = false;
  private isGuide = false;

  constructor(private readonly element: 't' | 'v') {}

  open(name: string): void {
    if (name === 'rPh') this.isGuide = true;
    this.isText = name === this.element && !this.isGuide;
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
    return (
      text && text.replace(/_x([\da-fA-F]{4})_/g, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)))
    );
  }
}

/** XML Schema's two spellings. */
export function isTrue(text: string | undefined): boolean {
  return text === '1' || text === 'true';
}

/** What the sheets of an xlsx file share. */
export class Workbook {
  readonly sheets: Sheet[] = [];
  readonly strings: string[] = [];
  /** For each cell style: the code of its number format, or the id of a built-in one. */
  readonly formats: (string | number)[] = [];
  countsFrom1904 = false;
  /** The program that wrote it left the formulas for a spreadsheet to calculate. */
  awaitsCalculation = false;

  private constructor(readonly parts: XmlParts) {}

  static async open(source: Source): Promise<Workbook> {
    const workbook = new Workbook(await XmlParts.open(source));
    await workbook.load();
    return workbook;
  }

  /** The parts that one part refers to. */
  private async relationsOf(part: string): Promise<{ id: string; kind: string; part: string }[]> {
    const { dir, base } = posix.parse(part);
    const relations: Awaited<ReturnType<Workbook['relationsOf']>> = [];
    await this.parts.load(posix.join(dir, '_rels', `${base}.rels`), {
      open(_, { Id, Type, Target }) {
        if (!Id || !Type || !Target) return;
        const target = posix.resolve('/', dir, Target.replaceAll('\\', '/')).slice(1);
        relations.push({ id: Id, kind: posix.basename(Type), part: target });
      },
    });
    return relations;
  }

  private async load(): Promise<void> {
    const main = (await this.relationsOf('')).find(({ kind }) => kind === 'officeDocument')?.part;
    const relations = await this.relationsOf(main ?? '');
    const worksheets = new Map(
      relations.filter(({ kind }) => kind === 'worksheet').map(({ id, part }) => [id, part]),
    );
    await this.parts.load(main, {
      open: (name, attributes) => {
        if (name === 'workbookPr') this.countsFrom1904 ||= isTrue(attributes.date1904);
        if (name === 'calcPr') this.awaitsCalculation ||= isTrue(attributes.fullCalcOnLoad);
        if (name !== 'sheet') return;
        const id = Object.entries(attributes).find(([key]) => key.endsWith(':id'))?.[1];
        const part = worksheets.get(id ?? '');
        const isHidden = (attributes.state ?? 'visible') !== 'visible';
        if (part) this.sheets.push({ name: attributes.name ?? '', isHidden, part });
      },
    });
    // Some writers name these parts, and leave them out when there is nothing to put in them.
    const [styles, strings] = ['styles', 'sharedStrings'].map(
      (wanted) => relations.find(({ kind, part }) => kind === wanted && this.parts.has(part))?.part,
    );
    if (styles) await this.loadFormats(styles);
    if (strings) await this.loadStrings(strings);
  }

  private loadFormats(part: string): Promise<void> {
    const codes = new Map<string | undefined, string | undefined>();
    let inCellStyles = false;
    return this.parts.load(part, {
      open: (name, { numFmtId, formatCode }) => {
        if (name === 'numFmt') codes.set(numFmtId, formatCode);
        if (name === 'cellXfs') inCellStyles = true;
        if (name === 'xf' && inCellStyles) this.formats.push(codes.get(numFmtId) ?? Number(numFmtId ?? 0));
      },
      close: (name) => (inCellStyles &&= name !== 'cellXfs'),
    });
  }

  private loadStrings(part: string): Promise<void> {
    const string = new TextVisitor('t');
    return this.parts.load(part, {
      open: (name) => string.open(name),
      text: (text) => string.text(text),
      close: (name) => (name === 'si' ? this.strings.push(string.take()) : string.close(name)),
    });
  }
}

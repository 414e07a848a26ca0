import { SaxesParser } from 'saxes';
import { LIMITS } from '../../platform/values/limits';
import { setOwn, type Json, type JsonObject } from '../../platform/values/value';

/** Each level may become an object in an array. */
const DEEPEST = LIMITS.valueDepth / 2 - 2;
const TEXT = '#text';

export class XmlError extends Error {
  constructor(
    readonly line: number,
    problem: string,
  ) {
    super(problem);
  }
}

/** Decides which elements become values. `names` are those of an element and its ancestors, from the root on. */
export interface Selector {
  isWanted(names: readonly string[]): boolean;
  take(name: string, value: Json): void;
}

interface Element {
  members?: JsonObject;
  text: string;
  /** Where in the text its CDATA begins and ends. That is meant as it stands. */
  verbatim?: [start: number, end: number];
}

export const localName = (name: string): string => name.slice(name.indexOf(':') + 1);

/** Turns XML that comes in pieces into values. It knows only XML's own five entities, so none is fetched or grows. */
export class XmlReader {
  /** How much has been written since the last tag outside a wanted element, or the last wanted element. */
  held = 0;
  private readonly parser = new SaxesParser();
  private readonly names: string[] = [];
  /** The wanted element that is open, and those open inside it. */
  private readonly elements: Element[] = [];
  private readonly arrays: Set<string>;
  private hasBegun = false;

  constructor(
    private readonly selector: Selector,
    arrays: readonly string[] = [],
  ) {
    this.arrays = new Set(arrays);
    const { parser, elements } = this;
    parser.on('opentag', ({ name, attributes }) => this.open(name, attributes as Record<string, string>));
    parser.on('closetag', () => this.close());
    parser.on('text', (text) => elements.length && (elements.at(-1)!.text += text));
    parser.on('cdata', (text) => {
      const element = elements.at(-1);
      if (!element) return;
      element.verbatim = [element.verbatim?.[0] ?? element.text.length, element.text.length + text.length];
      element.text += text;
    });
    // The parser's message may quote a name, but never a value.
    parser.on('error', ({ message }) => this.fail(message.replace(/^\d+:\d+: |\.$/g, '')));
  }

  get line(): number {
    return this.parser.line;
  }

  write(text: string): void {
    this.held += text.length;
    this.parser.write(this.hasBegun ? text : text.trimStart());
    this.hasBegun ||= text.trim() !== '';
  }

  end(): void {
    if (!this.hasBegun) this.fail('it is empty');
    if (this.names.length) this.fail(`it is cut off inside <${this.names.at(-1)}>`);
    this.parser.close();
  }

  private fail(problem: string): never {
    throw new XmlError(this.line, problem);
  }

  private open(name: string, attributes: Record<string, string>): void {
    if (this.names.push(name) > DEEPEST) this.fail(`it is nested deeper than the limit of ${DEEPEST} levels`);
    if (!this.elements.length && !this.selector.isWanted(this.names)) return void (this.held = 0);
    let members: JsonObject | undefined;
    for (const key in attributes)
      if (key !== 'xmlns' && !key.startsWith('xmlns:')) (members ??= {})[`@${key}`] = attributes[key];
    this.elements.push({ members, text: '' });
  }

  private close(): void {
    const name = this.names.pop()!;
    const element = this.elements.pop();
    const parent = this.elements.at(-1);
    if (!parent) this.held = 0;
    if (!element) return;
    const value = valueOf(element);
    if (!parent) return this.selector.take(name, value);
    const members = (parent.members ??= {});
    const earlier = Object.hasOwn(members, name) ? members[name] : undefined;
    if (Array.isArray(earlier)) earlier.push(value);
    else if (earlier !== undefined) setOwn(members, name, [earlier, value]);
    else setOwn(members, name, this.isArray(name) ? [value] : value);
  }

  private isArray(name: string): boolean {
    return this.arrays.size > 0 && (this.arrays.has(name) || this.arrays.has(localName(name)));
  }
}

/** White space at an end of the text is there for the layout, if it has a line break. */
function withoutLayout({ text, verbatim = [Infinity, 0] }: Element): string {
  if (!text.includes('\n')) return text;
  const start = Math.min(verbatim[0], text.length - text.trimStart().length);
  const end = Math.max(verbatim[1], text.trimEnd().length);
  return text.slice(
    text.slice(0, start).includes('\n') ? start : 0,
    text.includes('\n', end) ? end : undefined,
  );
}

function valueOf(element: Element): Json {
  const { members } = element;
  const content = withoutLayout(element);
  if (!members) return content;
  if (content.trim()) members[TEXT] = content;
  return members;
}

/** Reads a whole document, as an object whose one key is the name of its root. */
export class DocumentSelector implements Selector {
  readonly document: JsonObject = {};

  isWanted(): boolean {
    return true;
  }

  take(name: string, value: Json): void {
    setOwn(this.document, name, value);
  }
}

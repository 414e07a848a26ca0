import { isObject } from './collection';
import { FanfoldError, HELD_BACK } from './errors';
import type { Value } from './value';

/** As a URL and as XML spell the brackets. */
const ENCODED = /%3C(?:(?!%3C).)*?%3E|&lt;[^<>&]*&gt;/g;

function decode(text: string): string {
  if (text.startsWith('&')) return `<${text.slice(4, -4)}>`;
  try {
    return decodeURIComponent(text.replaceAll('+', ' '));
  } catch {
    return text;
  }
}

/**
 * What stands for the results of the calls that a dry run holds back: `<Create>`, and `<Create.id>` for a field. They
 * are plain text, so that they pass through templates, nodes and the store as any value does.
 */
export class Placeholders {
  private readonly within: RegExp;
  private readonly whole: RegExp;

  /** Takes the names of the nodes that may be held back. */
  constructor(nodes: string[]) {
    const names = nodes.map((name) => name.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
    const longestFirst = names.sort((a, b) => b.length - a.length).join('|') || '(?!)';
    const pattern = `<(${longestFirst})([.[][^<>]*)?>`;
    this.within = new RegExp(pattern, 'g');
    this.whole = new RegExp(`^${pattern}$`);
  }

  static of(node: string, field?: string): string {
    return `<${node}${field ? `.${field}` : ''}>`;
  }

  is(value: Value): value is string {
    return typeof value === 'string' && this.whole.test(value);
  }

  member(placeholder: string, key: string | number): string {
    const step = typeof key === 'number' ? `[${key}]` : `.${key.replace(/[<>]/g, '')}`;
    return `${placeholder.slice(0, -1)}${step}>`;
  }

  /** The same text, with the placeholders in it spelt plainly. */
  readable(text: string): string {
    return text.replace(ENCODED, (encoded) => (this.whole.test(decode(encoded)) ? decode(encoded) : encoded));
  }

  /** The node of the first placeholder in a value, at any depth. The pages of a large list are not read. */
  nodeIn(value: Value | undefined): string | undefined {
    if (typeof value === 'string')
      return /<|%3C|&lt;/.test(value) ? this.nodeInText(this.readable(value)) : undefined;
    for (const member of Array.isArray(value) ? value : isObject(value) ? Object.values(value) : []) {
      const node = this.nodeIn(member);
      if (node !== undefined) return node;
    }
  }

  /** Throws `HELD_BACK` if there is a placeholder in the value. */
  refuse(value: Value | undefined): void {
    const node = this.nodeIn(value);
    if (node !== undefined) throw needsResultOf(node);
  }

  /** The same, without looking into arrays and objects. */
  refuseText(value: Value | undefined): void {
    if (typeof value === 'string') this.refuse(value);
  }

  private nodeInText(text: string): string | undefined {
    // An element of XML may have the name of a node.
    for (const [, node, path] of text.matchAll(this.within))
      if (path || !text.includes(`</${node}>`)) return node;
  }
}

export function needsResultOf(node: string): FanfoldError {
  return new FanfoldError(HELD_BACK, `it needs the result of "${node}", which the dry run held back`, {
    noEffect: true,
  });
}

export function wouldWait(): FanfoldError {
  return new FanfoldError(HELD_BACK, 'it would have to wait and ask again, which a dry run does not', {
    noEffect: true,
  });
}

import { readDecimal } from '../../platform/values/numbers';
import { LIMITS } from '../../platform/values/limits';
import type { Json } from '../../platform/values/value';
import { Fault } from './fault';

export interface Token {
  kind: 'literal' | 'name' | 'symbol' | 'end';
  /** As written. */
  text: string;
  value?: Json;
  at: number;
}

const SPACE = /\s*/y;
const NUMBER = /0x[\da-f]+|(?:\d+(?:_\d+)*(?:\.\d+)?|\.\d+)(?:e[+-]?\d+)?/iy;
const NAME = /[\p{ID_Start}_$#][\p{ID_Continue}$]*/uy;
const STRING = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`/sy;
const SYMBOL = /\*\*|[=!]==?|[<>]=|&&|\|\||\?\?|\?\.(?!\d)|\.\.|[-+*/%^<>!?:.,|()[\]{}=]/y;
const ESCAPE = /\\(?:u\{([\da-fA-F]{1,5}|10[\da-fA-F]{4})\}|u([\da-fA-F]{4})|x([\da-fA-F]{2})|(.))/gs;
const ESCAPED: Record<string, string> = { n: '\n', r: '\r', t: '\t', '\\': '\\', '"': '"', "'": "'" };

function match(pattern: RegExp, text: string, at: number): string | undefined {
  pattern.lastIndex = at;
  return pattern.exec(text)?.[0];
}

/** The tokens of the expression that `text` starts with. The last is the `}}` that closes it. */
export function tokenize(text: string): Token[] {
  const tokens: Token[] = [];
  let braces = 0;
  for (let at = 0; ;) {
    at += match(SPACE, text, at)!.length;
    if (!braces && text.startsWith('}}', at)) return [...tokens, { kind: 'end', text: '}}', at }];
    if (at === text.length) throw new Fault('"{{" has no closing "}}"', { hint: UNCLOSED_HINT });
    const token = tokenAt(text, at);
    if (token.text === '{') braces++;
    if (token.text === '}' && braces) braces--;
    tokens.push(token);
    at += token.text.length;
    if (at > LIMITS.expressionLength) throw tooLong();
  }
}

const UNCLOSED_HINT = ' To put the two braces into text, write {{ "{{" }}.';

function tooLong(): Fault {
  const limit = LIMITS.expressionLength.toLocaleString('en-US');
  return new Fault(`the expression is longer than the limit of ${limit} characters`);
}

function tokenAt(source: string, at: number): Token {
  if ('"\'`'.includes(source[at])) {
    const text = match(STRING, source.slice(0, LIMITS.expressionLength), at);
    if (text) return { kind: 'literal', text, value: stringOf(text), at };
    throw source.includes(source[at], Math.max(at + 1, LIMITS.expressionLength))
      ? tooLong()
      : new Fault('a string has no closing quote', { at });
  }
  let text = match(NUMBER, source, at);
  if (text) return { kind: 'literal', text, value: numberOf(text, at), at };
  if ((text = match(NAME, source, at))) return { kind: 'name', text, at };
  if ((text = match(SYMBOL, source, at))) return { kind: 'symbol', text, at };
  throw new Fault(`unexpected "${String.fromCodePoint(source.codePointAt(at)!)}"`, { at });
}

/** An unknown escape keeps its backslash, so that `"\d+"` is the pattern that it looks like. */
function stringOf(quoted: string): string {
  const body = quoted.slice(1, -1);
  if (quoted[0] === '`') return body;
  return body.replace(ESCAPE, (escape, point?: string, unit?: string, byte?: string, letter?: string) =>
    letter ? (ESCAPED[letter] ?? escape) : String.fromCodePoint(parseInt((point ?? unit ?? byte)!, 16)),
  );
}

function numberOf(text: string, at: number): Json {
  const digits = text.replaceAll('_', '');
  if (/\D/.test(digits) && !Number.isFinite(Number(digits)))
    throw new Fault('the number is too large', { at });
  return readDecimal(/^0x/i.test(digits) ? String(BigInt(digits)) : digits);
}

import { FanfoldError } from '../../platform/values/errors';
import type { Json } from '../../platform/values/value';
import { placeholder, type Dialect } from './database';

export interface Token {
  kind: 'word' | 'quoted' | 'parameter' | 'other';
  text: string;
  /** The white space and comments before it. */
  before: string;
  /** A word in lower case; otherwise the same as `text`. */
  key: string;
}

const WORD = /[A-Za-z_\u0080-\uffff][\w$\u0080-\uffff]*/;
const STRING = /'[^']*(?:''[^']*)*'/;
const NAME = /"[^"]*(?:""[^"]*)*"/;

function lexer(kinds: Record<string, RegExp[]>): RegExp {
  const groups = Object.entries(kinds).map(
    ([kind, patterns]) => `(?<${kind}>${patterns.map(({ source }) => source).join('|')})`,
  );
  return new RegExp(`${groups.join('|')}|[^]`, 'y');
}

const LEXERS: Record<Dialect, RegExp> = {
  sqlite: lexer({
    blank: [/[ \t\r\n\f\ufeff]+/, /--[^\n]*/, /\/\*[^]*?(?:\*\/|$)/],
    quoted: [STRING, NAME, /`[^`]*(?:``[^`]*)*`/, /\[[^\]]*\]/],
    parameter: [/\?\d*/, /[$:@#][\w$\u0080-\uffff]+/],
    word: [WORD],
  }),
  postgres: lexer({
    blank: [/[ \t\r\n\f]+/, /--[^\r\n]*/, /\/\*/],
    quoted: [/[eE]'(?:[^'\\]|\\[^]|'')*'/, STRING, NAME, /(?<tag>\$(?!\d)[\w\u0080-\uffff]*\$)[^]*?\k<tag>/],
    parameter: [/\$\d+/],
    word: [WORD],
  }),
};

/** PostgreSQL's block comments nest. `from` is just past the opening one. */
function endOfComment(text: string, from: number): number {
  const marks = /\/\*|\*\//g;
  marks.lastIndex = from;
  for (let depth = 1; depth > 0;) {
    const mark = marks.exec(text);
    if (!mark) throw new FanfoldError('SQL', 'the query has a /* comment that is not closed');
    depth += mark[0] === '/*' ? 1 : -1;
  }
  return marks.lastIndex;
}

export function* tokenize(dialect: Dialect, query: string): Iterable<Token> {
  const pattern = new RegExp(LEXERS[dialect]);
  let blankFrom = 0;
  for (let match; (match = pattern.exec(query));) {
    const { 0: text, index, groups = {} } = match;
    if (dialect === 'postgres' && text === '/*') pattern.lastIndex = endOfComment(query, pattern.lastIndex);
    if (groups.blank) continue;
    const kind = (['word', 'quoted', 'parameter'] as const).find((name) => groups[name]) ?? 'other';
    yield { kind, text, before: query.slice(blankFrom, index), key: groups.word?.toLowerCase() ?? text };
    blankFrom = pattern.lastIndex;
  }
}

export function opening(tokens: Token[], count: number): string {
  return tokens
    .slice(0, count)
    .map(({ key }) => key)
    .join(' ');
}

/** Whether a semicolon after these tokens is inside the body of a trigger or a function. */
function isInsideBody(dialect: Dialect, tokens: Token[]): boolean {
  const hasBody =
    dialect === 'sqlite'
      ? /^create (temp |temporary )?trigger\b/.test(opening(tokens, 3))
      : tokens.some(({ key }, i) => key === 'begin' && tokens[i + 1]?.key === 'atomic');
  return hasBody && !/^(;|atomic) end$/.test(opening(tokens.slice(-2), 2));
}

/** The statements of a query, without the empty ones. */
export function splitStatements(dialect: Dialect, query: string): Token[][] {
  if (query.includes('\0')) throw new FanfoldError('SQL', 'the query has a NUL character');
  const statements: Token[][] = [[]];
  let depth = 0;
  for (const token of tokenize(dialect, query)) {
    const current = statements.at(-1)!;
    if (token.key === '(') depth++;
    if (token.key === ')') depth--;
    if (token.key === ';' && depth <= 0 && !isInsideBody(dialect, current)) statements.push([]);
    else current.push(token);
  }
  return statements.filter((tokens) => tokens.length > 0);
}

/** Whether it begins or ends a transaction. Savepoints do neither. */
export function controlsTransaction(tokens: Token[]): boolean {
  const words = opening(tokens, 3);
  if (/^rollback (\w+ )?to\b/.test(words)) return false;
  return /^(begin|start|commit|end|rollback|abort|prepare transaction)\b/.test(words);
}

/** Whether a database would refuse it, or ignore it, inside a transaction. */
export function needsAutocommit(tokens: Token[]): boolean {
  return /^(pragma|vacuum|detach|(create|drop) database)\b|\bconcurrently\b/.test(opening(tokens, 4));
}

/** The value that a `$1` stands for. */
export function valueOf({ text }: Token, params: Json[]): Json {
  if (!/^\$[1-9]\d*$/.test(text)) {
    throw new FanfoldError('SQL', `the query has the placeholder ${text}: write $1, $2… for the params`);
  }
  const position = Number(text.slice(1));
  if (position > params.length) {
    throw new FanfoldError('SQL', `the query uses ${text}, but params has ${params.length} value(s)`);
  }
  return params[position - 1];
}

/** `in ($1)` compares with one value, so with an array it would find nothing. */
function checkLists(dialect: Dialect, tokens: Token[], params: Json[]): void {
  tokens.forEach((token, at) => {
    if (token.kind !== 'parameter' || !Array.isArray(valueOf(token, params))) return;
    const inList = (each: Token): boolean =>
      /^[(,\d]$/.test(each.key) || each.kind === 'parameter' || each.kind === 'quoted';
    const opener = tokens.slice(0, at).findLast((each) => !inList(each));
    if (opener?.key !== 'in') return;
    const { text } = token;
    const instead =
      dialect === 'sqlite'
        ? `in (select value from json_each(${text}))`
        : `= any(${text}), or <> all(${text}) for "not in"`;
    throw new FanfoldError(
      'SQL',
      `${text} is an array, which "in (${text})" takes as one value. Write ${instead}`,
      { noEffect: true },
    );
  });
}

/** Numbers a statement's placeholders afresh, so that it is sent only the params that it has `used`. */
export function bind(dialect: Dialect, tokens: Token[], params: Json[]): { text: string; used: number[] } {
  checkLists(dialect, tokens, params);
  const bound = { text: '', used: [] as number[] };
  const positions = new Map<string, number>();
  for (const token of tokens) {
    if (token.kind === 'parameter' && !positions.has(token.text))
      positions.set(token.text, bound.used.push(Number(token.text.slice(1)) - 1));
    const position = positions.get(token.text);
    bound.text += token.before + (position ? placeholder(dialect, position) : token.text);
  }
  return bound;
}

import { Fault } from '../../../language/expressions/fault';
import { tokenize, type Token } from '../../../language/expressions/lexer';

/** Nodes that get new names. */
export interface Renaming {
  names: Map<string, string>;
  /** The Ends, by their old names, whose results have an entry for one of these nodes. */
  ends: string[];
}

const NODE_REFERENCE = /\$node(?:\[\s*(["'])((?:\\.|[^\\])*?)\1\s*\]|\.(\w+))/g;
const LISTS_OF_ENTRIES = ['results', 'result'];

/** Follows new names in a string of the document: a template, a script, or a path in a `$logic` rule. */
export function withNewNames(text: string, { names, ends }: Renaming): string {
  const renamed = (name: string): string => names.get(name) ?? name;
  const loop = ends.find((end) => text.startsWith(`node.${end}.`));
  if (loop) {
    const rest = text.slice(`node.${loop}.`.length);
    const inEntry = rest.replace(/(?<=^results?\.\d+\.)[^.]+/, renamed);
    return `node.${renamed(loop)}.${inEntry}`;
  }
  for (const [old, name] of names) {
    if (text.startsWith(`node.${old}.`)) return `node.${name}.${text.slice(`node.${old}.`.length)}`;
  }
  return inExpressions(text, (expression, tokens) =>
    nodesIn(expression).some((name) => ends.includes(name))
      ? inEntries(expression, tokens, names)
      : expression,
  ).replace(NODE_REFERENCE, (reference) => {
    const name = names.get(nodesIn(reference)[0]);
    return name === undefined ? reference : `$node[${JSON.stringify(name)}]`;
  });
}

function nodesIn(text: string): string[] {
  return [...text.matchAll(NODE_REFERENCE)].map(
    ([, , quoted, bare]) => bare ?? quoted.replace(/\\(.)/g, '$1'),
  );
}

function inExpressions(text: string, change: (expression: string, tokens: Token[]) => string): string {
  const start = text.indexOf('{{') + 2;
  if (start < 2) return text;
  let tokens: Token[];
  try {
    tokens = tokenize(text.slice(start));
  } catch (error) {
    if (error instanceof Fault) return text;
    throw error;
  }
  const end = start + tokens.at(-1)!.at;
  return (
    text.slice(0, start) + change(text.slice(start, end), tokens) + inExpressions(text.slice(end), change)
  );
}

/** An entry of a loop's results has a key for each body node: `pluck(…, "A")`, `results[0].A`, `map(…, .A)`. */
function inEntries(expression: string, tokens: Token[], names: Map<string, string>): string {
  let changed = expression;
  for (let at = tokens.length - 1; at > 0; at--) {
    const { kind, text, value, at: start } = tokens[at];
    const name = names.get(kind === 'name' ? text : (value as string));
    if (name === undefined) continue;
    const before = tokens[at - 1];
    const replace = (from: number, spelling: string): void =>
      void (changed = changed.slice(0, from) + spelling + changed.slice(start + text.length));

    if (kind === 'literal') {
      const isPlucked = tokens[at + 1].text === ')' && tokens[openerOf(tokens, at + 1) - 1]?.text === 'pluck';
      const isKey = before.text === '[' && endsInEntry(tokens, at - 2);
      if (isKey || (isPlucked && !isPluckedFromPlucked(tokens, at))) replace(start, JSON.stringify(name));
    } else if ((before.text === '.' || before.text === '?.') && endsInEntry(tokens, at - 2)) {
      if (/^[A-Za-z_]\w*$/.test(name)) replace(start, name);
      else {
        const lead = before.text === '?.' ? '?.' : isOperand(tokens[at - 2]) ? '' : '#';
        replace(before.at, `${lead}[${JSON.stringify(name)}]`);
      }
    }
  }
  return changed;
}

/** In `pluck(pluck(results, "A"), "id")`, the second key is a field of A's result. */
function isPluckedFromPlucked(tokens: Token[], key: number): boolean {
  const call = openerOf(tokens, key + 1) - 1;
  const list = tokens[call - 1]?.text === '|' ? call - 2 : key - 2;
  return tokens[list].text === ')' && tokens[openerOf(tokens, list) - 1]?.text === 'pluck';
}

function isOperand(token: Token | undefined): boolean {
  if (token?.kind === 'name') return !['and', 'or', 'not', 'in'].includes(token.text);
  return token?.text === ')' || token?.text === ']';
}

/** Whether the tokens up to this one stand for an element of the results, and not for something inside one. */
function endsInEntry(tokens: Token[], at: number): boolean {
  const token = tokens[at] as Token | undefined;
  if (token?.text === '?.') return endsInEntry(tokens, at - 1);
  if (token?.text === ']') return LISTS_OF_ENTRIES.includes(tokens[openerOf(tokens, at) - 1]?.text);
  if (token?.text === ')') return ['first', 'last', 'find'].includes(tokens[openerOf(tokens, at) - 1]?.text);
  return token?.text === '#' || !isOperand(token);
}

function openerOf(tokens: Token[], closer: number): number {
  let depth = 0;
  return tokens.findLastIndex(({ text }, at) => {
    if (at > closer) return false;
    if (text === ')' || text === ']') depth++;
    return (text === '(' || text === '[') && --depth === 0;
  });
}

/** Whether a name stands in a text as a word of its own. */
export function mentions(text: string, name: string): boolean {
  return text
    .split(name)
    .some((part, at, parts) => at > 0 && !/^[\w$]/.test(part) && !/[\w$]$/.test(parts[at - 1]));
}

import { FanfoldError } from '../../platform/values/errors';
import type { Json } from '../../platform/values/value';
import { resolveInRoot } from '../files/paths';
import { valueOf, type Token } from './script';
import { IN_MEMORY } from './sqlite';

/** What libSQL offers that reads or writes any path. A function's name is harmless unless it is called. */
const FILE_FUNCTIONS = new Set(['readfile', 'writefile', 'load_extension']);
const FILE_NAMES = new Set(['fsdir', 'temp_store_directory', 'data_store_directory']);

function unquote({ kind, text }: Token): string {
  return kind === 'quoted' ? text.slice(1, -1).replaceAll(text[0] + text[0], text[0]) : text;
}

/** Where the expression that names a file starts, and the word that must come right after its one token. */
function fileOperand(tokens: Token[]): { at: number; next?: string } | undefined {
  if (tokens[0].key === 'attach') return { at: tokens[1]?.key === 'database' ? 2 : 1, next: 'as' };
  const into = tokens[0].key === 'vacuum' ? tokens.findIndex(({ key }) => key === 'into') : -1;
  return into < 0 ? undefined : { at: into + 1 };
}

/** Keeps a SQLite statement inside the root: ATTACH and VACUUM INTO get their paths resolved there. */
export async function confineToRoot(root: string, tokens: Token[], params: Json[]): Promise<Token[]> {
  tokens.forEach((token, i) => {
    const name = unquote(token).toLowerCase();
    if (FILE_NAMES.has(name) || (FILE_FUNCTIONS.has(name) && tokens[i + 1]?.key === '(')) {
      throw new FanfoldError('SQL', `${name} is not available, since it could reach outside the root`);
    }
  });
  const operand = fileOperand(tokens);
  if (!operand) return tokens;

  const token = tokens.at(operand.at);
  const path =
    token?.kind === 'parameter' ? valueOf(token, params) : token?.kind === 'quoted' && unquote(token);
  if (!token || typeof path !== 'string' || tokens[operand.at + 1]?.key !== operand.next) {
    throw new FanfoldError(
      'SQL',
      `${tokens[0].key.toUpperCase()} needs its file as one string or one param, so that it cannot be outside the root`,
    );
  }
  const file = path === IN_MEMORY || path === '' ? path : await resolveInRoot(root, path);
  const text = `'${file.replaceAll("'", "''")}'`;
  return tokens.with(operand.at, { kind: 'quoted', text, key: text, before: ' ' });
}

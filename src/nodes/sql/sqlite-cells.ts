import { opening, tokenize } from './script';

/** The table that an insert or an update of SQLite writes to, and the column of each placeholder that is a whole cell. */
export function cellsOf(
  statement: string,
): { table: string; columns: Map<string, string | number> } | undefined {
  const tokens = [...tokenize('sqlite', statement)];
  const nameAt = (at: number): string =>
    tokens[at]?.kind === 'quoted' ? tokens[at].text.slice(1, -1) : tokens[at]?.text;
  const [head] =
    /^(?:(?:insert (?:or \w+ )?|replace )into|update(?: or \w+)?) /.exec(opening(tokens, 5)) ?? [];
  if (!head) return undefined;
  let at = head.split(' ').length - 1;
  let table = nameAt(at++);
  if (tokens[at]?.key === '.') table += `.${nameAt((at += 2) - 1)}`;

  const listed: string[] = [];
  if (tokens[at]?.key === '(') for (; /^[(,]$/.test(tokens[at]?.key); at += 2) listed.push(nameAt(at + 1));
  const columns = new Map<string, string | number>();
  let [clause, depth, position] = ['', 0, 0];
  for (const [here, { kind, key }] of tokens.entries()) {
    if (key === '(' && !depth++) position = 0;
    else if (key === ')') depth--;
    else if (key === ',' && depth === 1) position++;
    else if (!depth && /^(values|set|on|where|from|returning)$/.test(key)) clause = key;
    if (kind !== 'parameter' || !/^([,)]|where|from|returning|)$/.test(tokens[here + 1]?.key ?? '')) continue;
    const before = tokens[here - 1].key;
    if (clause === 'values' && depth === 1 && /^[(,]$/.test(before))
      columns.set(key, listed[position] ?? position);
    if (clause === 'set' && !depth && before === '=') columns.set(key, nameAt(here - 2));
  }
  return { table, columns };
}

import { diff3Merge, diffComm } from 'node-diff3';
import type { Conflict } from '../api';

/** By line, its number if it occurs just once. */
function uniqueLines(lines: string[]): Map<string, number | undefined> {
  const numbers = new Map<string, number | undefined>();
  lines.forEach((line, at) => numbers.set(line, numbers.has(line) ? undefined : at));
  return numbers;
}

/** A conflict takes in the lines next to a change. Those that differ only in their spacing can still be kept. */
function resolve({ a: ours, o: base, b: theirs }: Record<'a' | 'o' | 'b', string[]>): string[] {
  const squeeze = (line: string): string => line.replace(/(?<=\S)\s+/g, '');
  const spellings = new Map(ours.map((line) => [squeeze(line), line]));
  const unchanged = new Set(base);
  return theirs.map((line) => (unchanged.has(line) && spellings.get(squeeze(line))) || line);
}

/**
 * The diff takes cubic time on lines that repeat, as a pipeline's do. So texts are first cut at each line
 * that all of them have once, such as a node's name, and compared piece by piece.
 */
function piecesOf(...whole: string[]): string[][][] {
  const texts = whole.map((text) => text.split('\n'));
  const numbers = texts.map(uniqueLines);
  const cuts = [texts.map(() => 0)];
  for (const line of texts[1]) {
    const cut = numbers.map((each) => each.get(line) ?? -1);
    if (cut.every((at, text) => at > cuts.at(-1)![text])) cuts.push(cut);
  }
  return cuts.map((cut, at) => texts.map((lines, text) => lines.slice(cut[text], cuts[at + 1]?.[text])));
}

function merge(ours: string, base: string, theirs: string): { text: string; isClean: boolean } {
  const regions = piecesOf(ours, base, theirs).flatMap(([a, o, b]) =>
    o.join('\n') === b.join('\n') ? [{ ok: a }] : diff3Merge(a, o, b),
  ) as ReturnType<typeof diff3Merge<string>>;
  const text = regions.flatMap(({ ok, conflict }) => ok ?? resolve(conflict!)).join('\n');
  return { text, isClean: regions.every(({ ok }) => ok) };
}

/** Merges two changed copies of a text, line by line. Where both changed the same lines, `theirs` wins. */
export function mergeLines(ours: string, base: string, theirs: string): string {
  return merge(ours, base, theirs).text;
}

/** How the designer's text differs from the file, when both have changed since `base`. */
export function compareTexts(mine: string, base: string, disk: string): Omit<Conflict, 'disk'> {
  const parts = piecesOf(mine, disk).flatMap(([a, b]) =>
    a.join('\n') === b.join('\n') ? [{ common: a }] : diffComm(a, b),
  ) as Partial<Record<'common' | 'buffer1' | 'buffer2', string[]>>[];
  const lines = parts.flatMap(({ common = [], buffer1 = [], buffer2 = [] }): Conflict['lines'] => [
    ...common.map((text) => ({ text })),
    ...buffer2.map((text) => ({ text, only: 'disk' as const })),
    ...buffer1.map((text) => ({ text, only: 'mine' as const })),
  ]);
  const { text, isClean } = merge(mine, base, disk);
  return { lines, merged: isClean ? text : undefined };
}

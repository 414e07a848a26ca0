import { diff3Merge } from 'node-diff3';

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
 * Merges two changed copies of a text, line by line. Where both changed the same lines, `theirs` wins.
 * The diff takes cubic time on lines that repeat, as a pipeline's do. So the texts are first cut at each line
 * that all three have once, such as a node's name, and merged piece by piece.
 */
export function mergeLines(ours: string, base: string, theirs: string): string {
  const texts = [ours, base, theirs].map((text) => text.split('\n'));
  const numbers = texts.map(uniqueLines);
  const cuts = [[0, 0, 0]];
  for (const line of texts[1]) {
    const cut = numbers.map((each) => each.get(line) ?? -1);
    if (cut.every((at, text) => at > cuts.at(-1)![text])) cuts.push(cut);
  }
  return cuts
    .flatMap((cut, at) => {
      const [a, o, b] = texts.map((lines, text) => lines.slice(cut[text], cuts[at + 1]?.[text]));
      if (o.join('\n') === b.join('\n')) return a;
      return diff3Merge(a, o, b).flatMap(({ ok, conflict }) => ok ?? resolve(conflict!));
    })
    .join('\n');
}

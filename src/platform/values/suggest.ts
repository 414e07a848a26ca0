import { closest, distance } from 'fastest-levenshtein';

/** ` Did you mean "x"?` for the candidate nearest to a mistyped name, or nothing if none is near. */
export function didYouMean(name: string, candidates: readonly string[]): string {
  if (!candidates.length) return '';
  const lowered = candidates.map((candidate) => candidate.toLowerCase());
  const typed = name.toLowerCase();
  const nearest = closest(typed, lowered);
  const isNear = distance(typed, nearest) <= Math.max(2, Math.max(typed.length, nearest.length) / 2);
  return isNear ? ` Did you mean "${candidates[lowered.indexOf(nearest)]}"?` : '';
}

/** The names are not the same, but differ only in letter case, in `_` or `-`, or by one letter or swap. Never by a digit. */
export function isNearMiss(name: string, other: string): boolean {
  if (name === other) return false;
  const [a, b] = [name, other].map((each) => each.toLowerCase().replace(/[_-]/g, ''));
  let start = 0;
  while (start < a.length && a[start] === b[start]) start++;
  let [endOfA, endOfB] = [a.length, b.length];
  while (endOfA > start && endOfB > start && a[endOfA - 1] === b[endOfB - 1])
    [endOfA, endOfB] = [endOfA - 1, endOfB - 1];
  const [inA, inB] = [a.slice(start, endOfA), b.slice(start, endOfB)];
  if (!/^\p{L}*$/u.test(inA + inB)) return false;
  return (inA.length <= 1 && inB.length <= 1) || (inA.length === 2 && inB === inA[1] + inA[0]);
}

/** The first of the names that is a near miss of this one. */
export function nearMiss(name: string, names: Iterable<string>): string | undefined {
  for (const other of names) if (isNearMiss(name, other)) return other;
}

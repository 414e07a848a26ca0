import { closest, distance } from 'fastest-levenshtein';

/** The candidate that is nearest to a name. There must be one. */
export function nearest(name: string, candidates: readonly string[]): string {
  const lowered = candidates.map((candidate) => candidate.toLowerCase());
  return candidates[lowered.indexOf(closest(name.toLowerCase(), lowered))];
}

/** ` Did you mean "x"?` for the candidate nearest to a mistyped name, or nothing if none is near. */
export function didYouMean(name: string, candidates: readonly string[]): string {
  if (!candidates.length) return '';
  const meant = nearest(name, candidates);
  const [a, b] = [name.toLowerCase(), meant.toLowerCase()];
  // A name that is only cut short, or has more to it, may be further off than a slip of the finger.
  const most = Math.max(a.length, b.length) / (a.includes(b) || b.includes(a) ? 2 : 3);
  return isNearMiss(name, meant) || distance(a, b) <= most ? ` Did you mean "${meant}"?` : '';
}

/** The names are not the same, but differ only in letter case, in `_`, `-` or an attribute's `@`, or by one letter or swap. Never by a digit. */
export function isNearMiss(name: string, other: string): boolean {
  if (name === other) return false;
  const [a, b] = [name, other].map((each) => each.toLowerCase().replace(/^@|[_-]/g, ''));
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

/** Those of the names that are this one, if letter case does not count. */
export function inAnyCase(name: string, names: readonly string[]): string[] {
  const wanted = name.toLowerCase();
  return names.filter((other) => other.length === name.length && other.toLowerCase() === wanted);
}

/** The key that a name stands for: itself, or else the only one that differs from it in letter case alone. */
export function keyMeant(object: object, name: string): string | undefined {
  if (Object.hasOwn(object, name)) return name;
  const alike = inAnyCase(name, Object.keys(object));
  return alike.length === 1 ? alike[0] : undefined;
}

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

export function formatCount(count: number): string {
  return count.toLocaleString('en');
}

export function plural(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${ms < 10 ? +ms.toFixed(2) : Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  return minutes < 60
    ? `${minutes} min ${seconds % 60} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** Of a run that is still open, the time until it was last heard of. */
export function durationOf(
  { startedAt, durationMs }: { startedAt: string; durationMs?: number },
  heardAt: number,
): string {
  return formatDuration(durationMs ?? Math.max(0, heardAt - Date.parse(startedAt)));
}

export function formatTime(iso: string): string {
  return new Date(iso).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium' });
}

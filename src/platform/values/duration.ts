const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const PART = /(\d+(?:\.\d+)?)(ms|s|m|h|d)/g;

/** Milliseconds, from a number of seconds or text such as `1h30m`. Undefined if it is neither. */
export function parseDuration(duration: unknown): number | undefined {
  if (typeof duration === 'number') {
    return Number.isFinite(duration) && duration >= 0 ? Math.round(duration * 1000) : undefined;
  }
  if (typeof duration !== 'string' || !duration) return undefined;
  if (/^\d+(\.\d+)?$/.test(duration)) return parseDuration(Number(duration));
  if (duration.replace(PART, '')) return undefined;
  let total = 0;
  for (const [, amount, unit] of duration.matchAll(PART)) total += Number(amount) * UNIT_MS[unit];
  return Math.round(total);
}

/** `500ms`, `4s`, `5m0s`, `1h30m0s`. */
export function formatDuration(ms: number): string {
  if (ms > 0 && ms < 1000) return `${ms}ms`;
  const hours = Math.floor(ms / UNIT_MS.h);
  const minutes = Math.floor((ms % UNIT_MS.h) / UNIT_MS.m);
  const seconds = `${(ms % UNIT_MS.m) / 1000}s`;
  if (hours) return `${hours}h${minutes}m${seconds}`;
  return minutes ? `${minutes}m${seconds}` : seconds;
}

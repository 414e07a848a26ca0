// What a run knows of the servers that it calls. Each worker keeps its own, and they pass theirs on through the loop.
// Merging takes them in any order and any number of times, so nobody has to decide for the others.

/** So many different items in a row make an outage. */
const ITEMS_IN_AN_OUTAGE = 5;
/** It all travels in a memo. */
const MOST_MISSES = 32;
const MOST_SERVERS = 8;
const MOST_WORKERS = 64;

const FIRST_PROBE_MS = 1000;
export const LONGEST_PROBE_GAP_MS = 15_000;
/** A worker that waits says so again within this time. */
export const WAITER_KNOWN_MS = 45_000;

export interface Exchange {
  sentAt: number;
  endedAt: number;
}

/** The first request with which an item found the server down. */
export interface Miss extends Exchange {
  item: string;
  node: string;
  /** The `outage` of its retry policy. */
  outageMs: number;
}

export interface Health {
  /** By node: the latest request that was answered well. */
  answered: Record<string, Exchange>;
  /** Those that no success has followed, earliest first. */
  misses: Miss[];
  /** By worker: when it first called the server, or last said that it waits for it. */
  workers: Record<string, number>;
  /** When it last refused a worker that had nothing else in flight. The next worker that it serves then says so. */
  refusedAt?: number;
}

/** By server. */
export type Healths = Record<string, Health>;

export interface Outage {
  node: string;
  since: number;
  until: number;
}

export const UNKNOWN_HEALTH: Health = { answered: {}, misses: [], workers: {} };

function unite<T>(a: Record<string, T>, b: Record<string, T>, both: (a: T, b: T) => T): [string, T][] {
  const united = new Map(Object.entries(a));
  for (const [key, value] of Object.entries(b))
    united.set(key, united.has(key) ? both(united.get(key)!, value) : value);
  return [...united];
}

export function laterExchange(a: Exchange, b: Exchange): Exchange {
  return { sentAt: Math.max(a.sentAt, b.sentAt), endedAt: Math.max(a.endedAt, b.endedAt) };
}

/** The successes that speak for a node: its own, since one route may be down alone, or else those of any node. */
export function successesFor({ answered }: Pick<Health, 'answered'>, node: string): Exchange[] {
  return Object.hasOwn(answered, node) ? [answered[node]] : Object.values(answered);
}

export function hasAnsweredSince({ answered }: Health, time = 0): boolean {
  return Object.values(answered).some(({ endedAt }) => endedAt > time);
}

export function mergeHealth(a: Health, b: Health): Health {
  const answered = Object.fromEntries(unite(a.answered, b.answered, laterExchange));
  // A reply that was on its way when the server went down says nothing of how it is now.
  const stands = ({ node, sentAt, endedAt }: Miss): boolean =>
    !successesFor({ answered }, node).some((good) => good.sentAt >= sentAt && good.endedAt >= endedAt);
  const misses = [...a.misses, ...b.misses]
    .filter(stands)
    .sort((x, y) => x.endedAt - y.endedAt || (x.item < y.item ? -1 : 1))
    .filter(({ item }, at, all) => all.findIndex((other) => other.item === item) === at);
  const workers = unite(a.workers, b.workers, Math.max).sort((x, y) => y[1] - x[1] || (x[0] < y[0] ? -1 : 1));
  return {
    answered,
    misses: misses.slice(0, MOST_MISSES),
    workers: Object.fromEntries(workers.slice(0, MOST_WORKERS)),
    refusedAt: Math.max(a.refusedAt ?? 0, b.refusedAt ?? 0) || undefined,
  };
}

/** Of too many servers it keeps those in trouble, and then those that `a` has. */
export function mergeHealths(a: Healths = {}, b: Healths = {}): Healths {
  const all = unite(a, b, mergeHealth).sort(
    (x, y) => Math.sign(y[1].misses.length) - Math.sign(x[1].misses.length),
  );
  return Object.fromEntries(all.slice(0, MOST_SERVERS));
}

/** Whether `mine` adds anything that others act on. One more success does not. */
export function hasNews(known: Healths = {}, mine: Healths): boolean {
  const gist = (health?: Health): string =>
    JSON.stringify(
      health && [
        Object.keys(health.answered).length,
        health.misses,
        health.workers,
        hasAnsweredSince(health, health.refusedAt),
      ],
    );
  return Object.entries(mergeHealths(known, mine)).some(([key, health]) => gist(health) !== gist(known[key]));
}

/** One that has lasted too long is over, and its misses keep another from beginning until a request succeeds. */
export function outageIn({ answered, misses }: Health, now: number): Outage | undefined {
  if (misses.length < ITEMS_IN_AN_OUTAGE || !Object.keys(answered).length) return undefined;
  const { node, endedAt: since, outageMs } = misses[ITEMS_IN_AN_OUTAGE - 1];
  return now < since + outageMs ? { node, since, until: since + outageMs } : undefined;
}

/** The turn to try the server that has begun last, and when the next does. The workers that wait take them in rotation. */
export function turnIn(
  { workers }: Health,
  { since }: Outage,
  now: number,
): { worker?: string; from: number; to: number } {
  let [number, from, gap] = [0, since, FIRST_PROBE_MS];
  for (; from + gap <= now; number++) [from, gap] = [from + gap, Math.min(2 * gap, LONGEST_PROBE_GAP_MS)];
  const waiting = Object.keys(workers).filter((id) => workers[id] >= Math.max(since, from - WAITER_KNOWN_MS));
  return { worker: number ? waiting.sort()[number % waiting.length] : undefined, from, to: from + gap };
}

// `concurrency: auto`. The limit climbs for as long as that brings more items a second, turns back where it does not,
// and gives up one slot for each request that is refused. It needs no idea of what the latency should be, so it
// follows a server that changes.

const FIRST_LIMIT = 4;
/** It doubles at first, but not from here on, since each slot too many costs a refusal. */
const DOUBLES_BELOW = 32;
const LEAST_SAMPLES = 16;
/** A round whose result may be chance goes on, for up to so many times its length. */
const LONGEST_ROUND = 6;
/** Latency is compared only between limits that differ by this share. Less would be lost in the noise. */
const LEAST_CHANGE = 0.1;
/** At 0 more slots cost no latency, and at 1 they bring nothing but latency. */
const WORTHWHILE_BELOW = 0.85;
/** How many items pass after a refusal before it climbs again. Each climb that fails at once doubles that. */
const REST = { least: 12, most: 192 };

/** Plain JSON, so that the next lane goes on from it. */
export interface Search {
  limit: number;
  /** When it last changed. */
  at: number;
  /** The latest move, and how many have gone that way in a row. Absent until the first turn or refusal. */
  move?: { step: number; count: number };
  /** The mean latency at an earlier limit. */
  before?: Sample;
  rest: number;
  /** The items that have ended since the last move, after `skip` that began under an earlier limit. */
  round: { skip: number; count: number; sum: number; squares: number; wasFull: boolean };
}

interface Sample {
  limit: number;
  ms: number;
  /** The variance of the logarithm of `ms`. */
  noise: number;
}

export interface Bounds {
  most: number;
  /** The items in one slot. */
  unit: number;
  /** Its part of the whole loop, and so of any change in the latency. */
  share: number;
}

const roundAfter = (skip: number): Search['round'] => ({
  skip,
  count: 0,
  sum: 0,
  squares: 0,
  wasFull: false,
});

export const FIRST_SEARCH: Search = { limit: FIRST_LIMIT, at: 0, rest: REST.least, round: roundAfter(0) };

export function afterRefusal(search: Search, { most, unit }: Bounds, now: number): Search {
  const { move, round } = search;
  const limit = Math.max(1, Math.min(search.limit, most) - 1);
  const wasProbe = move?.step === 1 && move.count > 0;
  // A second refusal before any item has ended says that the server takes less than it did.
  const isFall = move?.count === 0 && round.skip === search.rest * unit;
  const rest = wasProbe ? Math.min(REST.most, 2 * search.rest) : isFall ? REST.least : search.rest;
  return { limit, at: now, move: { step: 1, count: 0 }, rest, round: roundAfter(rest * unit) };
}

/** Takes in an item's attempt. `isFull` says that all slots were taken as it ended. */
export function afterAttempt(
  search: Search,
  bounds: Bounds,
  ms: number,
  isFull: boolean,
  now: number,
): Search {
  const { skip, count, sum, squares, wasFull } = search.round;
  const limit = Math.max(1, Math.min(search.limit, bounds.most));
  const round = skip
    ? roundAfter(skip - 1)
    : { skip, count: count + 1, sum: sum + ms, squares: squares + ms ** 2, wasFull: wasFull || isFull };
  const length = Math.max(limit, search.move ? LEAST_SAMPLES : LEAST_SAMPLES / 2) * bounds.unit;
  if (!round.count || round.count % length) return { ...search, round };
  // Something else holds the loop back, so more slots would be tried on nothing.
  if (!round.wasFull) return { ...search, before: undefined, round: roundAfter(0) };

  const here = sampleOf(limit, round, bounds.unit);
  const { before = here } = search;
  const growth = Math.log(limit / before.limit);
  const isComparable = Math.abs(growth) >= Math.log(1 + LEAST_CHANGE);
  const gain = WORTHWHILE_BELOW * bounds.share * growth - Math.log(here.ms / before.ms);
  const mayBeChance = isComparable && gain ** 2 < 4 * (here.noise + before.noise);
  if (mayBeChance && round.count < LONGEST_ROUND * length) return { ...search, round };

  const keepsClimbing = limit < bounds.most && (search.move?.step ?? 1) > 0;
  const goesUp = limit === 1 || (isComparable ? gain * growth > 0 : keepsClimbing);
  const move = nextMove(search.move, limit, goesUp);
  const step = move?.step ?? (limit < DOUBLES_BELOW ? limit : Math.ceil(limit / 2));
  return {
    limit: Math.max(1, Math.min(bounds.most, limit + step)),
    at: now,
    move,
    before: isComparable ? here : before,
    rest: move && move.count > 2 ? REST.least : search.rest,
    round: roundAfter(limit * bounds.unit),
  };
}

function sampleOf(limit: number, { count, sum, squares }: Search['round'], unit: number): Sample {
  const ms = Math.max(1, sum / count);
  return { limit, ms, noise: (Math.max(0, squares / count - ms ** 2) * unit) / count / ms ** 2 };
}

/** The steps grow once four have gone the same way. */
function nextMove(last: Search['move'], limit: number, goesUp: boolean): Search['move'] {
  if (!last && goesUp) return undefined;
  const sign = goesUp ? 1 : -1;
  if (!last || Math.sign(last.step) !== sign)
    return { step: sign * Math.ceil(limit * LEAST_CHANGE), count: 1 };
  const size = Math.min(Math.abs(last.step) * (last.count < 3 ? 1 : 2), Math.ceil(limit / 3));
  return { step: sign * size, count: last.count + 1 };
}

import { time } from '../../platform/system/time';
import { formatDuration, parseDuration } from '../../platform/values/duration';
import { header, type ResponseHeaders } from './incoming';

/** Nobody is kept waiting for longer than this. */
export const LONGEST_HOLD_MS = 3_600_000;
/** For a 429 whose quota is not used up. Some other limit was met, after which GitHub, for one, asks for a minute. */
const OTHER_LIMIT_MS = 60_000;
/** `Date` has whole seconds, and is some time on its way. */
const CLOCK_TOLERANCE_MS = 3000;

const NUMBER = /^\d+(\.\d+)?$/;
/**
 * `x-ratelimit-reset` with its other spellings, OpenAI's `x-ratelimit-reset-tokens`, and Anthropic's
 * `anthropic-ratelimit-input-tokens-reset`. Each has a twin with `remaining` in the place of `reset`.
 */
const RESET = /^(?:(?:x-)?rate-?limit-reset(?:-(?!after$).+)?|anthropic-ratelimit-.+-reset)$/;

/** What a reply says of a limit that holds for all requests to its server. */
export interface AnnouncedLimit {
  /** The request was turned away because of the limit, as by a 429. Otherwise it is a success or a 503. */
  isRefusal: boolean;
  /** How long no request should be sent. Undefined if the reply does not say, or if that is too long. */
  holdMs?: number;
  /** It asks for more than `LONGEST_HOLD_MS`. */
  isTooLong: boolean;
  /** For people: the header that says so, and what it asks. */
  reason: string;
}

interface Reply {
  status: number;
  headers: ResponseHeaders;
}

interface Wait {
  /** The header's name. */
  source: string;
  ms: number | undefined;
}

interface Quota extends Wait {
  remaining: number | undefined;
}

/** A date with no zone, as HTTP's asctime form has none, is in UTC. */
function instantOf(text: string): number | undefined {
  if (!/\d:\d\d/.test(text)) return undefined;
  const hasZone = /(z|gmt|utc?|[+-]\d\d:?\d\d)$/i.test(text);
  const instant = Date.parse(hasZone ? text : text + (/\dT\d/.test(text) ? 'Z' : ' GMT'));
  return Number.isNaN(instant) ? undefined : instant;
}

/** The time by the server's clock, in which its instants are given. */
function serverTime(headers: ResponseHeaders, now: number): number {
  const said = instantOf(header(headers, 'date') ?? '') ?? now;
  return Math.abs(said - now) > CLOCK_TOLERANCE_MS ? said : now;
}

/** Reads seconds from now, seconds or milliseconds from 1970, a duration such as `6m0s`, or a date. */
function msUntil(written: string | undefined, headers: ResponseHeaders, now: number): number | undefined {
  const text = written?.trim() ?? '';
  const number = NUMBER.test(text) ? Number(text) : 0;
  const instant = number >= 1e12 ? number : number >= 1e9 ? number * 1000 : instantOf(text);
  return instant === undefined
    ? parseDuration(text)
    : Math.max(0, Math.ceil(instant - serverTime(headers, now)));
}

function countOf(text: string | undefined): number | undefined {
  return text !== undefined && NUMBER.test(text.trim()) ? Number(text) : undefined;
}

/** The wait that `Retry-After` asks for. OpenAI and Azure give it more exactly as `retry-after-ms`. */
export function retryAfterMs({ headers }: Pick<Reply, 'headers'>, now = time.now()): number | undefined {
  return countOf(header(headers, 'retry-after-ms')) ?? msUntil(header(headers, 'retry-after'), headers, now);
}

/** The IETF's field: `"name";r=0;t=30` for each quota, or in its earlier drafts `limit=10, remaining=0, reset=30`. */
function ietfQuotas(headers: ResponseHeaders, now: number): Quota[] {
  const field = [headers.ratelimit ?? []]
    .flat()
    .join()
    .replace(/"(?:[^"\\]|\\.)*"/g, '');
  return (/\b(remaining|reset)=/.test(field) ? [field] : field.split(',').filter(Boolean)).map((item) => ({
    source: 'ratelimit',
    remaining: countOf(/(?:^|[;,])\s*(?:r|remaining)=([^;,]*)/.exec(item)?.[1]),
    ms: msUntil(/(?:^|[;,])\s*(?:t|reset)=([^;,]*)/.exec(item)?.[1], headers, now),
  }));
}

function quotasIn(headers: ResponseHeaders, now: number): Quota[] {
  const named = Object.keys(headers).filter((name) => name.includes('limit'));
  const sources = new Set(
    named.map((name) => name.replace('remaining', 'reset')).filter((name) => RESET.test(name)),
  );
  const quotas = [...sources].map((source) => ({
    source,
    remaining: countOf(header(headers, source.replace('reset', 'remaining'))),
    ms: msUntil(header(headers, source), headers, now),
  }));
  return headers.ratelimit === undefined ? quotas : [...quotas, ...ietfQuotas(headers, now)];
}

function longest(waits: Wait[]): Wait | undefined {
  return waits.filter(({ ms }) => ms !== undefined).sort((a, b) => b.ms! - a.ms!)[0];
}

/** For a refusal that shows no quota as used up. Tokens may be too few for a request without being none. */
function likeliest(quotas: Quota[]): Wait | undefined {
  const suspect = longest(
    quotas.filter(({ source, remaining }) => remaining === undefined || source.includes('tokens')),
  );
  const other = longest(quotas);
  return suspect ?? (other && { ...other, ms: Math.min(other.ms!, OTHER_LIMIT_MS) });
}

/** Undefined if the reply tells of no limit that has been reached. */
export function announcedLimit(reply: Reply, now = time.now()): AnnouncedLimit | undefined {
  const { status, headers } = reply;
  if (status >= 400 && status !== 403 && status !== 429 && status !== 503) return undefined;
  // On a success, `Retry-After` says when to ask after that one job.
  const askedMs = status < 400 ? undefined : retryAfterMs(reply, now);
  const quotas = status === 503 ? [] : quotasIn(headers, now);
  const usedUp = quotas.filter(({ remaining }) => remaining !== undefined && remaining < 1);
  if (status !== 429 && askedMs === undefined && !usedUp.length) return undefined;

  const isRefusal = status === 403 || status === 429;
  const wait =
    askedMs === undefined
      ? (longest(usedUp) ?? (isRefusal ? likeliest(quotas) : undefined))
      : { source: 'retry-after', ms: askedMs };
  if (!wait) return { isRefusal, isTooLong: false, reason: "the server's limit is reached" };
  const isTooLong = wait.ms! > LONGEST_HOLD_MS;
  const reason = `${wait.source} asks for a wait of ${formatDuration(Math.ceil(wait.ms! / 1000) * 1000)}`;
  return { isRefusal, isTooLong, holdMs: isTooLong ? undefined : wait.ms, reason };
}

import { didYouMean } from '../../../../platform/values/suggest';
import type { Json } from '../../../../platform/values/value';
import { expectString } from '../coerce';
import { invalidArguments } from '../fault';
import type { Operators } from '../operator';
import { durationIn, formatDuration, formatInstant, instantIn, UNIT_MS } from '../time';

/** Each token of a format, and where its digits stand in an ISO 8601 text. */
const TOKENS: Record<string, number> = { yyyy: 0, MM: 5, dd: 8, HH: 11, mm: 14, ss: 17 };
const TOKEN = new RegExp(`(${Object.keys(TOKENS).join('|')})`, 'g');

/** A date alone stands for its midnight in UTC. */
function toInstant(value: Json | undefined): number {
  const text = expectString(value);
  const instant = instantIn(text) ?? instantIn(`${text}T00:00:00`);
  if (instant === undefined) throw invalidArguments('expected a datetime such as 2025-01-31T09:30:00Z');
  return instant;
}

function parseDate(text: string, format: string): string {
  let iso = '1970-01-01T00:00:00Z';
  let read = 0;
  // Splitting on a capturing group puts the tokens at the odd positions.
  const fits = format.split(TOKEN).every((part, at) => {
    const found = text.slice(read, (read += part.length));
    if (at % 2 === 0) return found === part;
    iso = iso.slice(0, TOKENS[part]) + found + iso.slice(TOKENS[part] + part.length);
    return true;
  });
  if (fits && read === text.length && instantIn(iso) !== undefined) return iso;
  throw invalidArguments('the text is not a date in the given format');
}

export const DATETIME: Operators = {
  now: { run: (_, { options }) => formatInstant(options.now?.() ?? Date.now()) },
  datetime: {
    run: ([text]) => (instantIn(text) === undefined ? formatInstant(toInstant(text)) : text),
  },
  timestamp: {
    run([text]) {
      const duration = durationIn(text);
      if (duration === undefined) throw invalidArguments('expected a duration such as 1d:2h:3m:4s');
      return formatDuration(duration);
    },
  },
  parse_date: {
    run([text, format], { budget }) {
      budget.spend(expectString(format).length);
      return parseDate(expectString(text), expectString(format));
    },
  },
  format_date: {
    run([datetime, format], { budget }) {
      budget.spend(expectString(format).length);
      const iso = formatInstant(Math.floor(toInstant(datetime)));
      return expectString(format).replace(TOKEN, (token) =>
        iso.slice(TOKENS[token], TOKENS[token] + token.length),
      );
    },
  },
  date_diff: {
    run([end, start, unit]) {
      const name = expectString(unit);
      if (!Object.hasOwn(UNIT_MS, name)) {
        const units = Object.keys(UNIT_MS);
        throw invalidArguments(`the unit must be one of ${units.join(', ')}.${didYouMean(name, units)}`);
      }
      return Math.trunc((toInstant(end) - toInstant(start)) / UNIT_MS[name as keyof typeof UNIT_MS]) + 0;
    },
  },
};

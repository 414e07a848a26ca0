import type { Json } from './value';

const LONG_DIGITS = /\d{16}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?/g;

/** The number that these digits spell, or the digits themselves if a double would round them. */
export function exactInteger(digits: string): number | string {
  const number = Number(digits);
  return Number.isSafeInteger(number) || BigInt(digits) ** 2n === 2n ** 106n ? number : digits;
}

/** `JSON.parse`, except that an integer beyond 2^53 becomes a string of the same digits. */
export function parseJson(text: string): Json {
  const parsed = JSON.parse(text) as Json;
  if (!LONG_DIGITS.test(text)) return parsed;
  const quoted = text.replace(STRING_OR_NUMBER, (token) =>
    /^-?\d{16,}$/.test(token) && typeof exactInteger(token) === 'string' ? `"${token}"` : token,
  );
  return quoted.length === text.length ? parsed : (JSON.parse(quoted) as Json);
}

import { exactInteger } from '../../../values/numbers';
import type { Cell } from './source';

const DAY_MS = 86_400_000;
/** The serial number of 1 January 1970, in each of the two date systems. */
const UNIX_EPOCH = { from1900: 25_569, from1904: 24_107 };

/** Stand-ins for the built-in formats of ECMA-376 18.8.30 that show a date or a time. */
function builtIn(id: number): string {
  const within = (first: number, last: number): boolean => id >= first && id <= last;
  if (id === 22) return 'y h';
  if (id === 46) return '[h]';
  if (within(18, 21) || within(32, 33) || within(45, 47)) return 'h';
  return within(14, 17) || within(27, 36) || within(50, 58) ? 'y' : '';
}

/** A workbook stores dates and codes such as 00501 as plain numbers. Only the cell's format tells them apart. */
export function numberReader(format: string | number, countsFrom1904: boolean): (stored: string) => Cell {
  const code = (typeof format === 'number' ? builtIn(format) : format).split(';')[0];
  const symbols = code.replace(/"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]|general/gi, '').toLowerCase();
  const hasTime = /[hs]/.test(symbols);

  if (/[yd]/.test(symbols) || (symbols.includes('m') && !hasTime && !symbols.includes('['))) {
    return (stored) => dateOf(Number(stored), countsFrom1904, hasTime) ?? plain(stored);
  }
  if (hasTime || symbols.includes('[m')) return (stored) => timeOf(Number(stored));

  const mask = code.replace(/\[[^\]]*\]|["\\]/g, '');
  if (/^0[0 -]*0$/.test(mask)) return (stored) => padded(stored, mask);
  return plain;
}

function plain(stored: string): Cell {
  if (/^-?\d{16,}$/.test(stored)) return exactInteger(stored);
  const number = Number(stored);
  return Number.isFinite(number) ? number : stored;
}

/** The digits, laid out as in a mask such as `00000` or `000-00-0000`. */
function padded(stored: string, mask: string): Cell {
  if (!/^\d+$/.test(stored)) return plain(stored);
  const digits = [...stored.padStart(mask.replace(/[^0]/g, '').length, '0')];
  const filled = [...mask].reverse().map((char) => (char === '0' ? digits.pop() : char));
  return digits.join('') + filled.reverse().join('');
}

/** Without a zone, since a workbook has none. */
function dateOf(serial: number, countsFrom1904: boolean, showsTime: boolean): string | undefined {
  // The 1900 system counts a 29 February 1900, which there never was.
  const days = countsFrom1904
    ? serial - UNIX_EPOCH.from1904
    : serial - UNIX_EPOCH.from1900 + (serial >= 1 && serial < 60 ? 1 : 0);
  const date = new Date(Math.round(days * DAY_MS));
  if (!(date.getUTCFullYear() <= 9999)) return undefined;
  const text = date.toISOString().replace(/(\.000)?Z$/, '');
  return showsTime ? text : text.replace('T00:00:00', '');
}

/** The hours go past 24 for a duration. */
function timeOf(days: number): Cell {
  if (!Number.isFinite(days)) return null;
  const ms = Math.round(Math.abs(days) * DAY_MS);
  const hours = String(Math.floor(ms / 3_600_000)).padStart(2, '0');
  const rest = new Date(ms % 3_600_000).toISOString().slice(13, -1).replace('.000', '');
  return `${days < 0 ? '-' : ''}${hours}${rest}`;
}

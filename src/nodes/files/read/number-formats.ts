import { TOKEN_DURATION, getFormatDateInfo, tokenize } from 'numfmt';
import { DECIMAL, readDecimal, type NumberPolicy } from '../../../platform/values/numbers';
import { dateOf, timeOf } from './serial-numbers';
import type { Cell } from './source';

/** Under a format such as `h:mm`, a smaller value is a sum of hours: nobody means a day in the calendar's first year. */
const LEAST_DATE = 367;
/** As long as a spreadsheet allows. */
const LONGEST_CODE = 255;
/** A spreadsheet spells a double with up to this many digits, so that 0.1 may be saved as 0.10000000000000001. */
const DOUBLE_DIGITS = 17;

/** Stand-ins for the built-in formats of ECMA-376 18.8.30 that show a date or a time. */
function builtIn(id: number): string {
  const within = (first: number, last: number): boolean => id >= first && id <= last;
  if (id === 22 || id === 77) return 'y h';
  if (id === 46 || id === 79) return '[h]';
  if (within(18, 21) || within(32, 33) || within(45, 47) || within(75, 80)) return 'h';
  return within(14, 17) || within(27, 36) || within(50, 58) || within(71, 74) || id === 81 ? 'y' : 'General';
}

/** A workbook stores dates and codes such as 00501 as plain numbers. Only the cell's format tells them apart. */
export function numberReader(
  format: string | number,
  countsFrom1904: boolean,
  numbers?: NumberPolicy,
): (stored: string) => Cell {
  const read = formatReader(
    typeof format === 'number' ? builtIn(format) : format.slice(0, LONGEST_CODE),
    countsFrom1904,
  );
  return (stored) =>
    DECIMAL.test(stored) && Number.isFinite(Number(stored))
      ? (read(stored) ?? plain(stored, numbers))
      : stored;
}

/** Its reader gives undefined for a number that is just that. */
function formatReader(code: string, countsFrom1904: boolean): (stored: string) => Cell | undefined {
  const { year, month, day, hours, minutes, seconds } = getFormatDateInfo(code);
  const hasTime = hours || minutes || seconds;
  const date = (stored: string): Cell | undefined => dateOf(Number(stored), countsFrom1904, hasTime);
  if (year || day || (month && !hasTime)) return date;
  if (hasTime) {
    const isElapsed = tokenize(code).some(({ type }) => type === TOKEN_DURATION);
    return (stored) => (isElapsed || Number(stored) < LEAST_DATE ? timeOf(Number(stored)) : date(stored));
  }
  const mask = code.split(';')[0].replace(/\[[^\]]*\]|["\\]/g, '');
  return /^0[0 -]*0$/.test(mask) ? (stored) => padded(stored, mask) : () => undefined;
}

function plain(stored: string, numbers?: NumberPolicy): Cell {
  if (/^-?\d{16,}$/.test(stored)) return readDecimal(stored, numbers);
  const isDouble =
    stored.length <= DOUBLE_DIGITS || stored.replace(/^[-+0.]*|\.|e.*/gi, '').length <= DOUBLE_DIGITS;
  return isDouble ? Number(stored) : readDecimal(stored, numbers);
}

/** The digits, laid out as in a mask such as `00000` or `000-00-0000`. */
function padded(stored: string, mask: string): string | undefined {
  if (!/^\d{1,100}$/.test(stored)) return undefined;
  const digits = [...stored.padStart(mask.replace(/[^0]/g, '').length, '0')];
  const filled = [...mask].reverse().map((char) => (char === '0' ? digits.pop() : char));
  return digits.join('') + filled.reverse().join('');
}

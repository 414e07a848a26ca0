import { csvText, withoutMark } from '../../../nodes/files/csv-writer';
import { parseJson, plainText } from '../../../platform/values/json';
import { fitsDouble } from '../../../platform/values/numbers';
import type { Json } from '../../../platform/values/value';

// What a cell of an exported CSV file means, once a person and a spreadsheet have had it.

/** The value that the cell stands for, or why that cannot be known. */
export type Reading = { value: Json | undefined } | { doubt: string };

const DECIMAL = /^[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?$/i;
const SCIENTIFIC = /^-?\d(?:[.,]\d+)?E[-+]\d\d+$/i;
const GROUPED = /^[-+]?[1-9]\d{0,2}(?:(?:,\d{3})+(?:\.\d+)?|(?:[. '\u00a0\u202f]\d{3})+(?:,\d+)?)$/;
const DATE_OR_TIME = /^(?:\d{1,4}([-/.])\d{1,2}\1\d{1,4})?[ T]?(?:\d{1,2}(?::\d\d){1,2}(?: [AP]M)?)?$/;
const DAY_AND_MONTH = /^(?:\d{1,2}[-.] ?\p{L}{3}|\p{L}{3}[- ]\d\d)$/u;
const FORMULA_ERROR = /^(?:#[A-Z/\d]+[?!]|#N\/A|Err:\d{3})$/;
const TRANSLATED_BOOLEAN = /^(?:WAHR|FALSCH|VRAI|FAUX|VERDADERO|VERDADEIRO|VERO|FALSO|WAAR|ONWAAR)$/;
/** Spreadsheets show at least this many digits of a number, so a shorter one was rounded by a person. */
const SHOWN_DIGITS = 9;
const SERIAL_EPOCH = Date.UTC(1899, 11, 30);
const DAY_MS = 86_400_000;

/** `like` is a value of the same column, whose type stands in where the original is null or absent. */
export function readCell(cell: string, original: Json | undefined, like: Json | undefined): Reading {
  if (isUnedited(cell, original)) return { value: original };
  const text = withoutMark(cell);
  if (FORMULA_ERROR.test(text) || (original != null && isDamage(text, original))) {
    const change = `${plainText(original ?? '')} has become ${text}`;
    return { doubt: `${change}, which looks like the work of a spreadsheet. Open the column as text` };
  }
  return asTypeOf(original ?? like, text);
}

export function isUnedited(cell: string, original: Json | undefined): boolean {
  const lines = (text: string): string => text.replace(/\r\n?/g, '\n');
  return [true, false].some((escapes) => lines(csvText(original, escapes)) === lines(cell));
}

function asTypeOf(model: Json | undefined, text: string): Reading {
  if (typeof model === 'string' || model == null) return { value: text };
  const trimmed = text.trim();
  if (!trimmed) return { value: null };
  if (typeof model === 'number') return asNumber(model, trimmed);
  if (typeof model === 'boolean')
    return { value: /^(?:true|false)$/i.test(trimmed) ? /^t/i.test(trimmed) : text };
  if (!/^[[{]/.test(trimmed)) return { value: text };
  try {
    return { value: parseJson(trimmed) };
  } catch {
    return { doubt: `${text} is not valid JSON. Mend it` };
  }
}

function asNumber(model: number, text: string): Reading {
  const decimal = text.replace(',', '.');
  const isPlain = /^-?\d+\.\d+$/.test(text) && Number(text.replace('.', '')) !== model;
  if (GROUPED.test(text) && !isPlain && Number(decimal) !== model)
    return { doubt: `${text} may have a thousands separator. Write it with none, and with a decimal point` };
  return { value: DECIMAL.test(text) && fitsDouble(decimal) ? Number(decimal) : text };
}

function isDamage(cell: string, original: Json): boolean {
  const text = plainText(original);
  if (typeof original === 'boolean') return TRANSLATED_BOOLEAN.test(cell);
  if (DECIMAL.test(text.trim()) && DECIMAL.test(cell)) return isDamagedNumber(cell, original, text);
  // The same number in a currency's format, or the like.
  if (typeof original === 'number')
    return Number(/-?\d+(?:\.\d+)?/.exec(cell.normalize('NFKC'))?.[0]) === original;
  if (isRestyledDate(cell, text)) return true;
  if (/^(?:true|false)$/i.test(text)) return cell === text.toUpperCase() || TRANSLATED_BOOLEAN.test(cell);
  if (DAY_AND_MONTH.test(cell)) return !DAY_AND_MONTH.test(text) && /\d/.test(text) && text.length <= 10;
  return isReformattedTime(cell, text) || cell === asMisreadByExcel(text);
}

function isDamagedNumber(cell: string, original: Json, text: string): boolean {
  const [was, is] = [text, cell].map((each) => Number(each.replace(',', '.')));
  if (typeof original === 'number' && was === is) return false;
  if (SCIENTIFIC.test(cell)) return true;
  // A spreadsheet drops zeros and signs, and only a person adds them.
  if (was === is) return cell.length <= text.length;
  const digits = cell.replace(/\D/g, '').replace(/^0+|0+$/g, '').length;
  const isShorter = digits < text.replace(/\D/g, '').replace(/^0+|0+$/g, '').length;
  return isShorter && digits >= SHOWN_DIGITS && Math.abs(was - is) <= Math.abs(was) * 10 ** (1 - digits);
}

/** The same numbers in another layout. A person who changes the layout on purpose writes ISO 8601. */
function isReformattedTime(cell: string, text: string): boolean {
  if (!cell || ![cell, text].every((each) => DATE_OR_TIME.test(each)) || /^\d{4}-/.test(cell)) return false;
  const layout = (time: string): string => time.replace(/\d/g, '0');
  // Years may lose their century, hours their afternoon, and times their seconds.
  const parts = (time: string): number[] =>
    time.match(/\d+/g)?.map((part) => (Number(part) % 100) % 12) ?? [];
  return layout(cell) !== layout(text) && parts(cell).every((part) => !part || parts(text).includes(part));
}

/** An ISO date as its serial number, or with its month by name. */
function isRestyledDate(cell: string, text: string): boolean {
  const [, year, day] = /^\d\d(\d\d)-\d\d-(\d\d)(?:[ T][\d:]+)?$/.exec(text) ?? [];
  if (!year) return false;
  const serial = (Date.parse(text.slice(0, 10)) - SERIAL_EPOCH) / DAY_MS;
  const parts: number[] = cell.match(/\d+/g)?.map(Number) ?? [];
  const hasSameDay = [year, day].every((part) => parts.some((each) => each % 100 === Number(part)));
  return DECIMAL.test(cell) ? parts[0] === serial : /\p{L}{3}/u.test(cell) && hasSameDay;
}

/** Excel opens UTF-8 that has no byte-order mark as windows-1252. */
function asMisreadByExcel(text: string): string {
  return new TextDecoder('windows-1252').decode(Buffer.from(text), { stream: true });
}

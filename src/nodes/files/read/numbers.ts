import type { DecimalMark } from './source';

const LONGEST = 2000;

/** Digits in groups of three, or in the Indian twos and a three, with one separator throughout. */
const notation = (mark: DecimalMark, separator: DecimalMark): RegExp =>
  new RegExp(
    `^(?<sign>[-+\u2212]?)(?=[${mark}]?\\d)` +
      `(?<whole>\\d*|[1-9]\\d{0,2}(?<by>[${separator}'\u2019 \u00a0\u202f\u2009])(?:\\d{2,3}\\k<by>)*\\d{3})` +
      `(?:[${mark}](?<fraction>\\d*))?(?<exponent>[eE][-+]?\\d+)?$`,
  );

const NOTATIONS = { '.': notation('.', ','), ',': notation(',', '.') };

/** `(12.50)` and `12.50-`, as accounts have them. */
const LEDGER_NEGATIVE = /^\((.+)\)$|^(.+)-$/;

/** The number that the text spells if this is the decimal mark, in JavaScript's notation and with all its digits. */
export function plainNotation(text: string, mark: DecimalMark): string | undefined {
  const parts =
    text.length <= LONGEST && NOTATIONS[mark].exec(text.replace(LEDGER_NEGATIVE, '-$1$2'))?.groups;
  if (!parts || (parts.by && parts.exponent)) return undefined;
  const { sign, whole, by, fraction = '', exponent = '' } = parts;
  const digits = (sign && sign !== '+' ? '-' : '') + (by ? whole.replaceAll(by, '') : whole || '0');
  if (!exponent && !/[1-9]/.test(fraction)) return digits;
  const decimal = digits + (fraction && `.${fraction}`) + exponent;
  return Number.isFinite(Number(decimal)) ? decimal : undefined;
}

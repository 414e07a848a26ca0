import { Opaque } from './opaque';

const NOTATION = /^([-+]?)(\d*)\.?(\d*)(?:e([-+]?\d+))?$/i;

/** A decimal as 0.`digits` times ten to the `point`, where the digits have no zero at either end. */
function decompose(text: string): { sign: string; digits: string; point: number } {
  const [, sign, whole, fraction, exponent = 0] = NOTATION.exec(text)!;
  const all = whole + fraction;
  const start = all.search(/[1-9]/);
  if (start < 0) return { sign: '', digits: '', point: 0 };
  let end = all.length;
  while (all[end - 1] === '0') end--;
  const point = whole.length - start + Number(exponent);
  return { sign: sign === '-' ? sign : '', digits: all.slice(start, end), point };
}

/** A number's shortest spelling that has no exponent: 0.00000012, where `String` gives 1.2e-7. */
export function numberText(number: number): string {
  const text = String(number);
  if (!text.includes('e')) return text;
  const { sign, digits, point } = decompose(text);
  return sign + (point > 0 ? digits.padEnd(point, '0') : `0.${'0'.repeat(-point)}${digits}`);
}

/** Whether the double nearest to this decimal, in its shortest spelling, has the same value. */
export function fitsDouble(text: string): boolean {
  const number = Number(text);
  if (!Number.isFinite(number)) return false;
  const shortest = String(number);
  if (shortest === text) return true;
  const [written, read] = [decompose(text), decompose(shortest)];
  return written.digits === read.digits && written.point === read.point;
}

/** The number that these digits spell, or the digits themselves if they are beyond 2^53. */
export function exactInteger(digits: string): number | string {
  const number = Number(digits);
  return Number.isSafeInteger(number) || /^[-+]?0*9007199254740992$/.test(digits) ? number : digits;
}

/** What a reader does with a number that a double would change. An integer beyond 2^53 is always kept as text. */
export interface NumberPolicy {
  /** Keeps it as text. */
  exact?: boolean;
  /** Otherwise this is told of it, as it was written. */
  onRounded?(text: string): void;
}

/** The policy for a node's `numbers` field. It warns of the first number that loses digits. */
export function numberPolicy(numbers: string | undefined, warn: (message: string) => void): NumberPolicy {
  let hasWarned = false;
  return {
    exact: numbers === 'exact',
    onRounded(text) {
      if (hasWarned) return;
      hasWarned = true;
      // It is quoted whole or not at all: a part of a secret would not be recognised and hidden.
      const which = text.length > 60 ? 'A number' : `The number ${text}`;
      warn(`${which} lost digits, as others may have. Set \`numbers: exact\` to keep such numbers as text.`);
    },
  };
}

/** The value of a decimal in JavaScript's notation: a number, or under the policy the text itself. */
export function readDecimal(text: string, { exact, onRounded }: NumberPolicy): number | string {
  if (/^-?\d+$/.test(text)) return exactInteger(text);
  if ((exact || onRounded) && !fitsDouble(text)) {
    if (exact) return text;
    onRounded!(text);
  }
  return Number(text);
}

/** Digits that are written into JSON as a bare number, however many they are. Anywhere else they are text. */
export class JsonNumber extends Opaque {
  /** `digits` must be a number in JSON's notation. */
  constructor(readonly digits: string) {
    super();
  }

  get type(): 'jsonNumber' {
    return 'jsonNumber';
  }

  protected shown(): string {
    return this.digits;
  }

  mapText(convert: (text: string) => string): JsonNumber | string {
    const converted = convert(this.digits);
    return converted === this.digits ? this : converted;
  }
}

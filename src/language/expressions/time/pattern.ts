import { LRUCache } from 'lru-cache';
import type { DateTime } from 'luxon';
import { Fault } from '../fault';
import { FIELDS, type Field, type Part } from './fields';
import { refuseSlips } from './slips';

const LONGEST = 200;
/** A run of one letter, text in quotes, an unpaired quote, or any other character. */
const TOKEN = /([a-zA-Z])\1*|''|'(?:[^']|'')+'|[^]/g;

export type Parts = Partial<Record<Part, number>>;

const patterns = new LRUCache<string, Pattern>({ max: 100 });

/** A Unicode date pattern. */
export class Pattern {
  private readonly tokens: (string | (Field & { letters: string }))[];
  private reader?: { expression: RegExp; reads: NonNullable<Field['read']>[] };

  private isFitToWrite = false;

  private constructor(private readonly format: string) {
    if (format.length > LONGEST) throw new Fault(`a format may have up to ${LONGEST} characters`);
    this.tokens = Array.from(format.matchAll(TOKEN), ([token, letter]) => {
      if (token === "'") throw new Fault('a quote in the format is not closed');
      if (token === "''") return "'";
      if (!letter) return token.startsWith("'") ? token.slice(1, -1).replaceAll("''", "'") : token;
      const field = FIELDS[letter]?.(token.length);
      if (field) return { ...field, letters: token };
      throw new Fault(`the format has "${token}", which is no field`, {
        hint: " Put plain text in single quotes: 'T'.",
      });
    });
  }

  static of(format: string): Pattern {
    if (!patterns.has(format)) patterns.set(format, new Pattern(format));
    return patterns.get(format)!;
  }

  write(time: DateTime): string {
    if (!this.isFitToWrite) refuseSlips(this.format);
    this.isFitToWrite = true;
    return this.tokens.map((token) => (typeof token === 'string' ? token : token.write(time))).join('');
  }

  /** Undefined if the text does not have this form. */
  read(text: string): Parts | undefined {
    const { expression, reads } = (this.reader ??= this.makeReader());
    const match = expression.exec(text);
    return match
      ? Object.fromEntries(reads.map(({ part, value }, at) => [part, value(match[at + 1])]))
      : undefined;
  }

  private makeReader(): NonNullable<Pattern['reader']> {
    const reads: NonNullable<Field['read']>[] = [];
    const has = (wanted: Part): boolean => reads.some(({ part }) => part === wanted);
    const sources = this.tokens.map((token) => {
      if (typeof token === 'string') return token.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
      const { read, letters } = token;
      const hint = letters.startsWith('Y') ? ' The year is yyyy.' : '';
      if (!read) throw new Fault(`the format's "${letters}" can be written, but not read`, { hint });
      if (has(read.part))
        throw new Fault(`the format's "${letters}" repeats an earlier field`, {
          hint: ' The month is MM, and the minute mm.',
        });
      reads.push(read);
      return `(${read.pattern})`;
    });
    // Each of these would have to be guessed.
    if (!has('year')) throw new Fault('the format has no year');
    if (has('ordinal') && (has('month') || has('day')))
      throw new Fault('the format has both a date and D, the day of the year', {
        hint: ' The day of the month is dd.',
      });
    if (has('day') && !has('month'))
      throw new Fault('the format has a day but no month', { hint: ' The month is MM, and the minute mm.' });
    if (has('hourOfHalf') !== has('half') || (has('half') && has('hour')))
      throw new Fault('the format needs either HH, or hh with a for AM and PM');
    return { expression: new RegExp(`^${sources.join('')}$`, 'i'), reads };
  }
}

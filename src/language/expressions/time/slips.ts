import { Fault } from '../fault';

const SLIPS: { letters: string; unless?: string; beside?: string; anyway?: RegExp; says: string }[] = [
  { letters: 'Y', unless: 'w', says: 'YYYY is the year of the ISO week, and the calendar year is yyyy' },
  { letters: 'D', beside: 'ML', says: 'DD is the day of the year, and the day of the month is dd' },
  {
    letters: 'm',
    unless: 'HhKk',
    anyway: /[yYdD][-/.]?m+[-/.]?[yYdD]|(?<![Hhm:.])m+[-/.][dD]|[dD][-/.]m/,
    says: 'mm is the minute, and the month is MM',
  },
  { letters: 'hK', unless: 'a', says: 'hh runs to 12 and needs a for AM and PM, and the hour to 23 is HH' },
];

/** Refuses a format for writing that nearly always means something else than it says. */
export function refuseSlips(format: string): void {
  const fields = format.replace(/'[^']*'/g, '');
  const has = (letters: string): boolean => [...letters].some((letter) => fields.includes(letter));
  const slips = SLIPS.filter(
    ({ letters, unless = '', beside, anyway }) =>
      anyway?.test(fields) || (has(letters) && !has(unless) && (!beside || has(beside))),
  );
  if (slips.length) throw new Fault(`the format has a slip: ${slips.map(({ says }) => says).join('; ')}`);
}

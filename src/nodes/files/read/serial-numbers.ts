// A spreadsheet keeps a date or a time as a number of days.

const DAY_MS = 86_400_000;
/** The serial number of 1 January 1970, in each of the two date systems. */
const UNIX_EPOCH = { from1900: 25_569, from1904: 24_107 };

/** Without a zone, since a workbook has none. */
export function dateOf(serial: number, countsFrom1904: boolean, showsTime: boolean): string | undefined {
  // The 1900 system counts a 29 February 1900, which there never was.
  const days = countsFrom1904
    ? serial - UNIX_EPOCH.from1904
    : serial - UNIX_EPOCH.from1900 + (serial >= 1 && serial < 60 ? 1 : 0);
  const date = new Date(Math.round(days * DAY_MS));
  if (!(date.getUTCFullYear() >= 0 && date.getUTCFullYear() <= 9999)) return undefined;
  const text = date.toISOString().replace(/(\.000)?Z$/, '');
  return showsTime ? text : text.replace('T00:00:00', '');
}

/** The hours go past 24 for a duration. */
export function timeOf(days: number): string | undefined {
  const ms = Math.round(Math.abs(days) * DAY_MS);
  if (!Number.isSafeInteger(ms)) return undefined;
  const hours = String(Math.floor(ms / 3_600_000)).padStart(2, '0');
  const rest = new Date(ms % 3_600_000).toISOString().slice(13, -1).replace('.000', '');
  return `${days < 0 ? '-' : ''}${hours}${rest}`;
}

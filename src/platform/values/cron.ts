/** A cron expression's fields, between the zone that may lead them and the comment that may follow. */
function partsOf(cron: string): { zone: string; fields: string[] } {
  const [, zone = '', text] = /^((?:CRON_)?TZ=\S+\s+)?([^#]*)/.exec(cron.trim())!;
  return { zone, fields: text.trim().split(/\s+/) };
}

/** What is wrong with an expression's shape. Its fields' values are for Temporal to judge. */
export function cronMistake(cron: string): string | undefined {
  const { fields } = partsOf(cron);
  if (fields[0].startsWith('@') || fields.length === 5 || fields.length === 7) return undefined;
  // Temporal would take a sixth field for the year, where other schedulers take the first for the seconds.
  const has = fields.length === 6 ? 'six fields' : `${fields.length} field${fields.length === 1 ? '' : 's'}`;
  return `"${cron}" has ${has}. Give five, from the minute on, or seven, with seconds first and the year last`;
}

/**
 * The expressions that together mean to Temporal what this one means to cron. Temporal wants the day of the
 * month and the weekday both to match. To cron either will do, unless one of them starts with `*`.
 */
export function temporalCrons(cron: string): string[] {
  const { zone, fields } = partsOf(cron);
  const days = { 5: [2, 4], 7: [3, 5] }[fields.length];
  if (!days || days.some((at) => /^[*?]/.test(fields[at]))) return [cron];
  return days.map((free) => zone + fields.map((field, at) => (at === free ? '*' : field)).join(' '));
}

import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';

const CLEAR_LINE = '\r\x1b[K';

// A reader that has had enough, such as `head`, is no error.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

/** Users' text must not steer the terminal. */
export function printable(text: string): string {
  return text.replace(
    /[^\P{Cc}\n\t]/gu,
    (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, '0')}`,
  );
}

/** Progress, hints and errors: standard error, clear of any progress bar. */
export function say(line: string): void {
  process.stderr.write(`${process.stderr.isTTY ? CLEAR_LINE : ''}${printable(line)}\n`);
}

export function print(text: string): void {
  process.stdout.write(`${printable(text)}\n`);
}

export function printJson(value: unknown): void {
  process.stdout.write(`${JSON.stringify(value, null, process.stdout.isTTY ? 2 : 0)}\n`);
}

/** Writes no faster than the reader reads. */
export async function printStream(texts: AsyncIterable<string>): Promise<void> {
  await pipeline(Readable.from(texts), process.stdout, { end: false }).catch(
    (error: NodeJS.ErrnoException) => {
      if (error.code !== 'EPIPE') throw error;
    },
  );
}

export async function* jsonLines(values: AsyncIterable<unknown>): AsyncIterable<string> {
  for await (const value of values) yield `${JSON.stringify(value)}\n`;
}

/** Rows with their columns aligned. */
export function table(rows: string[][], indent = ''): string {
  const width = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  const widths = rows[0]?.map((_, column) => width(column)) ?? [];
  const lines = rows.map((row) => row.map((cell, column) => cell.replace(/\s/g, ' ').padEnd(widths[column])));
  return lines.map((cells) => `${indent}${cells.join('  ')}`.trimEnd()).join('\n');
}

export function count(number: number, noun?: string): string {
  // Loading a locale takes longer than some whole commands.
  const digits = Number.isInteger(number) && number < 1000 ? `${number}` : number.toLocaleString('en');
  return noun ? `${digits} ${noun}${number === 1 ? '' : 's'}` : digits;
}

/** As one word in a shell. */
export function quoted(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

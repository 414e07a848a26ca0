import { mkdtemp, open, rm, type FileHandle } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import type { Awaitable } from '../values/value';
import type { PageCodec } from './objects';

/** So many characters are sorted at a time, and so many of each such run are in memory while the runs are merged. */
const RUN_CHARACTERS = 12 * 1024 * 1024;
const PIECE_CHARACTERS = 128 * 1024;

type Piece = [position: number, bytes: number];

/** Sorts any number of lines in flat memory. What it puts on the disk meanwhile goes through the store's codec. */
export class Sorter {
  private held: string[] = [];
  private characters = 0;
  private readonly runs: Piece[][] = [];
  private file?: FileHandle;
  private fileBytes = 0;

  constructor(
    private readonly codec: PageCodec | undefined,
    private readonly runCharacters = RUN_CHARACTERS,
  ) {}

  /** A line has no line feed. */
  add(line: string): Awaitable<void> {
    this.held.push(line);
    if ((this.characters += line.length) > this.runCharacters) return this.spill();
  }

  /** All lines in order, a page at a time. */
  async *sorted(): AsyncIterable<string[]> {
    if (this.runs.length) await this.spill();
    else for (const piece of inPieces(this.held.sort())) yield piece;

    let runs = this.runs.map((pieces) => ({ pieces: [...pieces], lines: [] as string[] }));
    while ((runs = runs.filter(({ pieces, lines }) => pieces.length || lines.length)).length) {
      for (const run of runs) if (!run.lines.length) run.lines = await this.read(run.pieces.shift()!);
      // No line that is still on the disk comes before this one.
      const limit = runs.map(({ lines }) => lines.at(-1)!).reduce((a, b) => (a < b ? a : b));
      yield runs
        .flatMap(({ lines }) => lines.splice(0, lines.findLastIndex((line) => line <= limit) + 1))
        .sort();
    }
  }

  async discard(): Promise<void> {
    await this.file?.close();
  }

  private async spill(): Promise<void> {
    const lines = this.held.sort();
    [this.held, this.characters] = [[], 0];
    const file = (this.file ??= await namelessFile());
    const run: Piece[] = [];
    for (const piece of inPieces(lines)) {
      const plain = Buffer.from(piece.join('\n'));
      const bytes = (await this.codec?.encode(plain)) ?? plain;
      await file.appendFile(bytes);
      run.push([this.fileBytes, bytes.length]);
      this.fileBytes += bytes.length;
    }
    this.runs.push(run);
  }

  private async read([position, length]: Piece): Promise<string[]> {
    const { buffer } = await this.file!.read(Buffer.allocUnsafe(length), 0, length, position);
    return ((await this.codec?.decode(buffer, 'A temporary file')) ?? buffer).toString().split('\n');
  }
}

/** Runs `work` with some sorters, and then frees what they hold. */
export async function withSorters<T>(
  codec: PageCodec | undefined,
  work: (make: () => Sorter) => Promise<T>,
): Promise<T> {
  const made: Sorter[] = [];
  try {
    return await work(() => made[made.push(new Sorter(codec)) - 1]);
  } finally {
    await Promise.all(made.map((sorter) => sorter.discard()));
  }
}

/** A number as text that sorts as it does. */
export function sortable(index: number): string {
  return `${index}`.padStart(SORTABLE_LENGTH, '0');
}

export const SORTABLE_LENGTH = 10;

function* inPieces(lines: string[]): Generator<string[]> {
  for (let [from, to, characters] = [0, 0, 0]; to < lines.length;) {
    characters += lines[to++].length;
    if (characters < PIECE_CHARACTERS && to < lines.length) continue;
    yield lines.slice(from, to);
    [from, characters] = [to, 0];
  }
}

/** It is deleted at once, so that a crash leaves nothing behind. */
async function namelessFile(): Promise<FileHandle> {
  const folder = await mkdtemp(path.join(tmpdir(), 'fanfold-sort-'));
  return open(path.join(folder, 'lines'), 'a+').finally(() => rm(folder, { recursive: true }));
}

import { createReadStream } from 'node:fs';
import { appendFile, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';

/** Sorts lines of ASCII text into numbered buckets, and moves them to temporary files when they are many. */
export class Buckets {
  private readonly held = new Map<number, string[]>();
  private readonly written = new Set<number>();
  private heldCount = 0;
  private directory?: string;

  constructor(private readonly mostHeld: number) {}

  async add(bucket: number, line: string): Promise<void> {
    (this.held.get(bucket) ?? this.held.set(bucket, []).get(bucket)!).push(line);
    if (++this.heldCount <= this.mostHeld) return;
    this.directory ??= await mkdtemp(path.join(tmpdir(), 'fanfold-buckets-'));
    for (const [each, lines] of this.held) {
      await appendFile(this.fileOf(each), `${lines.join('\n')}\n`);
      this.written.add(each);
    }
    this.held.clear();
    this.heldCount = 0;
  }

  /** A bucket's lines in the order that they were added, a page at a time. */
  async *read(bucket: number): AsyncIterable<string[]> {
    let rest = '';
    for await (const text of this.written.has(bucket)
      ? createReadStream(this.fileOf(bucket), 'latin1')
      : []) {
      const lines = `${rest}${text as string}`.split('\n');
      rest = lines.pop()!;
      yield lines;
    }
    yield this.held.get(bucket) ?? [];
  }

  async discard(): Promise<void> {
    if (this.directory) await rm(this.directory, { recursive: true, force: true });
  }

  private fileOf(bucket: number): string {
    return path.join(this.directory!, `${bucket}`);
  }
}

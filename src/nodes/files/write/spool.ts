import type { FileHandle } from 'node:fs/promises';
import { openScratch } from '../content';

const HELD_LENGTH = 1024 * 1024;

/** The lines for one file, in the order in which they were added. */
export class Lane {
  /** Of all its lines together. */
  length = 0;
  held: string[] = [];
  readonly spilled: { start: number; bytes: number }[] = [];

  constructor(private readonly read: (start: number, bytes: number) => Promise<string>) {}

  async *pages(): AsyncGenerator<string[]> {
    for (const { start, bytes } of this.spilled) yield (await this.read(start, bytes)).split('\n');
    if (this.held.length) yield this.held;
  }
}

/** Sorts lines into any number of lanes, in bounded memory and with at most one open file. */
export class Spool {
  private readonly holding = new Set<Lane>();
  private heldLength = 0;
  private file?: FileHandle;
  private size = 0;

  constructor(private readonly folder: () => string) {}

  lane(): Lane {
    return new Lane(async (start, bytes) => {
      const { buffer } = await this.file!.read(Buffer.alloc(bytes), 0, bytes, start);
      return buffer.toString();
    });
  }

  add(lane: Lane, line: string): void {
    lane.held.push(line);
    lane.length += line.length + 1;
    this.holding.add(lane);
    this.heldLength += line.length + 1;
  }

  get isFull(): boolean {
    return this.heldLength > HELD_LENGTH;
  }

  async spill(): Promise<void> {
    this.file ??= await openScratch(this.folder());
    const parts: Buffer[] = [];
    for (const lane of this.holding) {
      const part = Buffer.from(lane.held.join('\n'));
      parts.push(part);
      lane.spilled.push({ start: this.size, bytes: part.length });
      lane.held = [];
      this.size += part.length;
    }
    this.holding.clear();
    this.heldLength = 0;
    await this.file.appendFile(Buffer.concat(parts));
  }

  async close(): Promise<void> {
    await this.file?.close();
  }
}

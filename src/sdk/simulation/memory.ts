import { KINDS, type Keeper, type Keepers, type Kind } from '../../keepers/kinds';
import type { Kept } from '../../keepers/kept';
import type { Driver, StoredObject } from '../../platform/store/driver';
import { time } from '../../platform/system/time';

// What a worker keeps in files and in Temporal, kept for as long as one simulation.

export class MemoryDriver implements Driver {
  readonly location = 'memory';
  private readonly objects = new Map<string, Buffer>();

  async put(key: string, content: Buffer): Promise<void> {
    this.objects.set(key, content);
  }

  async get(key: string): Promise<Buffer | undefined> {
    return this.objects.get(key);
  }

  async *list(): AsyncIterable<StoredObject> {
    for (const key of this.objects.keys()) yield (await this.stat(key))!;
  }

  async stat(key: string): Promise<StoredObject | undefined> {
    const content = this.objects.get(key);
    return content && { key, bytes: content.length, modifiedAt: new Date() };
  }

  async delete(key: string): Promise<void> {
    this.objects.delete(key);
  }

  close(): void {
    this.objects.clear();
  }
}

export class MemoryKeepers implements Keepers {
  private readonly kept = new Map<string, Kept>();

  get<K extends Kind>(kind: K, ...name: string[]): Keeper<K> {
    const id = JSON.stringify([kind, ...name]);
    return {
      send: async (request) => {
        if (!this.kept.has(id)) this.kept.set(id, new KINDS[kind]());
        return this.kept.get(id)!.apply(request as never, time.now()) as never;
      },
      ask: async (question) => this.kept.get(id)?.answer?.(question as never) as never,
    };
  }
}

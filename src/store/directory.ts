import { randomUUID } from 'node:crypto';
import fs from 'node:fs/promises';
import path from 'node:path';
import { orMissing, syncFolder } from '../system/files';
import { isKey, type Driver, type StoredObject } from './driver';

export class DirectoryDriver implements Driver {
  constructor(readonly location: string) {}

  private pathOf(key: string): string {
    return path.join(this.location, key.slice(0, 2), key);
  }

  async put(key: string, content: Buffer): Promise<void> {
    const target = this.pathOf(key);
    const folder = path.dirname(target);
    const draft = `${target}.${randomUUID()}.tmp`;
    // Temporal is told of the key next, so the content must be on the disk first.
    const write = (): Promise<void> => fs.writeFile(draft, content, { flush: true });
    try {
      await write().catch(() => fs.mkdir(folder, { recursive: true }).then(write));
      await fs.rename(draft, target);
    } catch (error) {
      await fs.rm(draft, { force: true });
      throw error;
    }
    await syncFolder(folder);
  }

  get(key: string): Promise<Buffer | undefined> {
    return fs.readFile(this.pathOf(key)).catch(orMissing);
  }

  async stat(key: string): Promise<StoredObject | undefined> {
    const stats = await fs.stat(this.pathOf(key)).catch(orMissing);
    return stats && { key, bytes: stats.size, modifiedAt: stats.mtime };
  }

  async *list(): AsyncIterable<StoredObject> {
    for (const folder of (await fs.readdir(this.location).catch(orMissing)) ?? []) {
      if (!/^[0-9a-f]{2}$/.test(folder)) continue;
      for (const name of await fs.readdir(path.join(this.location, folder))) {
        const object = isKey(name) && (await this.stat(name));
        if (object) yield object;
      }
    }
  }

  delete(key: string): Promise<void> {
    return fs.rm(this.pathOf(key), { force: true });
  }

  close(): void {}
}

import { randomUUID } from 'node:crypto';
import fs from 'node:fs/promises';
import path from 'node:path';
import { orMissing, syncFolder } from '../system/files';
import { isKey, type Driver, type StoredObject } from './driver';
import type { Shelf } from './shelf';

export class DirectoryDriver implements Driver {
  /**
   * A store that has been used and then disappears was moved or unmounted. That is an outage: pages
   * written to a new folder in its place would be lost when it came back.
   */
  private hasExisted = false;
  private closedToOthers?: Promise<void>;

  constructor(readonly location: string) {}

  private pathOf(key: string): string {
    return path.join(this.location, key.slice(0, 2), key);
  }

  readonly shelf: Shelf = {
    get: (name) => this.read(path.join(this.location, name)),
    put: (name, content, options) => this.write(path.join(this.location, name), content, options?.ifAbsent),
    delete: (name) => fs.rm(path.join(this.location, name), { force: true }),
    list: (folder) => this.filesIn(folder),
  };

  async put(key: string, content: Buffer): Promise<void> {
    await this.write(this.pathOf(key), content);
  }

  get(key: string): Promise<Buffer | undefined> {
    return this.read(this.pathOf(key));
  }

  private async *filesIn(folder: string): AsyncIterable<string> {
    for await (const entry of (await fs.opendir(path.join(this.location, folder)).catch(orMissing)) ?? []) {
      if (entry.isDirectory()) yield* this.filesIn(`${folder}/${entry.name}`);
      else if (!entry.name.endsWith('.tmp')) yield `${folder}/${entry.name}`;
    }
  }

  private async write(target: string, content: Buffer, ifAbsent = false): Promise<boolean> {
    const folder = path.dirname(target);
    const draft = `${target}.${randomUUID()}.tmp`;
    // Temporal is told of the key next, so the content must be on the disk first.
    const write = (): Promise<void> => fs.writeFile(draft, content, { flush: true });
    try {
      await write().catch(() => this.makeFolder(folder).then(write));
      await (ifAbsent ? fs.link(draft, target).then(() => fs.rm(draft)) : fs.rename(draft, target));
    } catch (error) {
      await fs.rm(draft, { force: true });
      if (ifAbsent && (error as NodeJS.ErrnoException).code === 'EEXIST') return false;
      throw error;
    }
    this.hasExisted = true;
    await (this.closedToOthers ??= closeToOthers(this.location));
    await syncFolder(folder);
    return true;
  }

  private async read(file: string): Promise<Buffer | undefined> {
    const read = (): Promise<Buffer | undefined> => fs.readFile(file).catch(orMissing);
    let content = await read();
    if (!content && this.hasExisted) {
      await fs.access(this.location).catch(asGone);
      // The store may have come back since the first reading.
      content = await read();
    }
    if (content) this.hasExisted = true;
    return content;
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

  private async makeFolder(folder: string): Promise<void> {
    if (this.hasExisted) await fs.access(this.location).catch(asGone);
    await fs.mkdir(folder, { recursive: true });
  }
}

/** A store that is open to all becomes its owner's alone. One that is shared with a group, or is another's, stays so. */
async function closeToOthers(folder: string): Promise<void> {
  await fs
    .stat(folder)
    .then(({ mode }) => (mode & 0o007 ? fs.chmod(folder, 0o700) : undefined))
    .catch(() => {});
}

function asGone(error: NodeJS.ErrnoException): never {
  throw error.code === 'ENOENT' ? new Error('its folder is gone', { cause: error }) : error;
}

import type { BigIntStats } from 'node:fs';
import { mkdir, readdir, readFile, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { orMissing } from '../../../platform/system/files';
import { explain } from '../errors';
import { RECORDS, isInside } from '../paths';
import { digest, type Notes } from './destination';
import type { Contents } from './layouts';
import { withLock } from './lock';

const COMMITS = join(RECORDS, 'commits');
const LOCKS = 'locks';
const HOUR_MS = 3_600_000;
/** As long as runs are kept, and so as long as one can be resumed or retried. */
const KEEP_MS = 30 * 24 * HOUR_MS;

/** A file as one commit left it. */
export interface Version extends Contents {
  inode: string;
  size: number;
}

/** The latest commit to a file. It is recorded before the file changes, so it may not have happened. */
export interface Intent {
  key: string;
  before?: Version;
  after: Version;
}

const lastSweeps = new Map<string, number>();

/**
 * What one lineage has committed, in a folder of its own: an intent for each file, and an empty receipt for each
 * commit. Neither reading nor writing them takes longer as commits add up.
 */
export class Ledger implements Notes {
  readonly folder: string;

  private constructor(
    private readonly root: string,
    lineage: string,
  ) {
    this.folder = join(root, COMMITS, digest(lineage));
  }

  static async open(root: string, lineage: string): Promise<Ledger> {
    try {
      await mkdir(join(root, COMMITS, LOCKS), { recursive: true });
      const ledger = new Ledger(await realpath(root), lineage);
      const isNew = await mkdir(ledger.folder, { recursive: true });
      if (isNew) await ledger.sweep();
      return ledger;
    } catch (error) {
      throw explain(`${join(root, COMMITS)}, where commits are recorded`, error);
    }
  }

  reserves(file: string): boolean {
    return isInside(join(this.root, RECORDS), file);
  }

  /** Excludes every other commit to the file, of any lineage and in any process. Files share 256 locks. */
  lock<T>(file: string, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    return withLock(join(this.root, COMMITS, LOCKS, this.idOf(file).slice(0, 2)), signal, work);
  }

  /** It does not depend on where the root is mounted. */
  idOf(file: string): string {
    return digest(relative(this.root, file));
  }

  async intent(file: string): Promise<Intent | undefined> {
    const text = await readFile(join(this.folder, this.idOf(file)), 'utf8').catch(orMissing);
    return text === undefined ? undefined : (JSON.parse(text) as Intent);
  }

  intend(file: string, intent: Intent): Promise<void> {
    return this.replace(this.idOf(file), JSON.stringify(intent));
  }

  async isDone(file: string, key: string): Promise<boolean> {
    return (await statIfPresent(this.receipt(file, key))) !== undefined;
  }

  markDone(file: string, key: string): Promise<void> {
    return writeFile(this.receipt(file, key), '');
  }

  note(key: string): Promise<string | undefined> {
    return readFile(join(this.folder, `note.${digest(key)}`), 'utf8').catch(orMissing);
  }

  keepNote(key: string, text: string): Promise<void> {
    return this.replace(`note.${digest(key)}`, text);
  }

  dropNote(key: string): Promise<void> {
    return rm(join(this.folder, `note.${digest(key)}`), { force: true });
  }

  private async replace(name: string, text: string): Promise<void> {
    const path = join(this.folder, name);
    await writeFile(`${path}.new`, text, { flush: true });
    await rename(`${path}.new`, path);
  }

  private receipt(file: string, key: string): string {
    return join(this.folder, `${this.idOf(file)}.${digest(key)}`);
  }

  /** At most once an hour, deletes the lineages that have not committed for long. */
  private async sweep(): Promise<void> {
    const commits = join(this.root, COMMITS);
    if (Date.now() - (lastSweeps.get(commits) ?? 0) < HOUR_MS) return;
    lastSweeps.set(commits, Date.now());
    for (const name of await readdir(commits)) {
      const stats = name === LOCKS ? undefined : await statIfPresent(join(commits, name));
      if (stats && Date.now() - Number(stats.mtimeMs) > KEEP_MS) {
        // What another user's worker left may be out of reach, which is no reason to fail a commit.
        await rm(join(commits, name), { recursive: true, force: true }).catch(() => {});
      }
    }
  }
}

export function statIfPresent(path: string): Promise<BigIntStats | undefined> {
  return stat(path, { bigint: true }).catch(orMissing);
}

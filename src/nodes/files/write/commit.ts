import type { BigIntStats } from 'node:fs';
import { mkdir, open, rename, rm, rmdir, writeFile, type FileHandle } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { syncFolder } from '../../../platform/system/files';
import type { NodeContext } from '../../define';
import { localContent } from '../content';
import { fileError } from '../errors';
import { gzipped, hasGzipName } from '../gzip';
import { isInside } from '../paths';
import { changedByAnother } from './destination';
import { tail } from './layouts';
import { statIfPresent, type Ledger, type Version } from './ledger';
import { addition, render } from './render';
import type { Target } from './target';

/** An addition up to this length is one write at the end of the file. Copying the file each time would be quadratic. */
const LONGEST_IN_PLACE = 1024 * 1024;

/**
 * Replaces the file, or adds to it if this lineage has written it before. The order is: record the intent, change
 * the file, leave a receipt. After a crash in between, the file's inode and size tell whether it changed.
 */
export function commitFile(
  file: string,
  target: Target,
  ledger: Ledger,
  { idempotencyKey: key, signal }: Pick<NodeContext, 'idempotencyKey' | 'signal'>,
): Promise<void> {
  return ledger.lock(file, signal, async () => {
    const recorded = await recover(file, ledger);
    if (await ledger.isDone(file, key)) return;

    const stats = await statIfPresent(file);
    const before = stats && checkExisting(target, stats, recorded);
    const contents = target.after(before);
    const intend = async (inode: string, size: number): Promise<void> => {
      await ledger.intend(file, { key, before, after: { ...contents, inode, size } });
      signal.throwIfAborted();
    };

    const isText = target.format !== 'xlsx' && target.format !== 'binary';
    // A gzip file may be several, end to end, but nothing can be taken off its end.
    const isPacked = hasGzipName(target.path);
    if (
      isText &&
      !(isPacked && tail(contents)) &&
      before?.columns.length === contents.columns.length &&
      target.rows.length <= LONGEST_IN_PLACE
    ) {
      const parts: Buffer[] = [];
      const added = addition(target, contents);
      for await (const text of isPacked ? gzipped(added) : added) parts.push(Buffer.from(text));
      const bytes = Buffer.concat(parts);
      await intend(before.inode, endOfRows(before) + bytes.length);
      await append(file, before, bytes);
    } else {
      const draft = join(dirname(file), `.fanfold-${ledger.idOf(file)}.tmp`);
      await replace(file, draft, async (handle) => {
        if (stats) await handle.chmod(Number(stats.mode) & 0o777);
        const earlier = before && {
          contents: before,
          content: await localContent(target.path, file, signal),
        };
        await writeFile(handle, render(target, contents, earlier), { signal });
        await handle.sync();
        const { ino, size } = await handle.stat({ bigint: true });
        await intend(String(ino), Number(size));
      });
    }
    await ledger.markDone(file, key);
  });
}

/** The file as this lineage last left it. A commit that was cut short is acknowledged or undone first. */
async function recover(file: string, ledger: Ledger): Promise<Version | undefined> {
  const intent = await ledger.intent(file);
  if (!intent) return undefined;
  const { key, before, after } = intent;
  if (await ledger.isDone(file, key)) return after;

  const stats = await statIfPresent(file);
  if (!stats || String(stats.ino) !== after.inode) return before;
  if (Number(stats.size) === after.size) {
    await ledger.markDone(file, key);
    return after;
  }
  if (before?.inode === after.inode && stats.size >= endOfRows(before) && stats.size < after.size) {
    await undoAppend(file, before);
  }
  return before;
}

/** The version to add to, if there is one. */
function checkExisting({ path }: Target, stats: BigIntStats, recorded?: Version): Version | undefined {
  if (!stats.isFile())
    throw fileError(path, `it is ${stats.isDirectory() ? 'a directory, ' : ''}not a file.`);
  if (!recorded) return undefined;
  if (recorded.size !== Number(stats.size)) throw changedByAnother(path);
  return { ...recorded, inode: String(stats.ino) };
}

function endOfRows(version: Version): number {
  return version.size - tail(version).length;
}

async function append(file: string, before: Version, bytes: Buffer): Promise<void> {
  try {
    await writeEnd(file, endOfRows(before), bytes);
  } catch (error) {
    // If this fails too, the next commit finds the intent and tries again.
    await undoAppend(file, before).catch(() => {});
    throw error;
  }
}

function undoAppend(file: string, before: Version): Promise<void> {
  return writeEnd(file, endOfRows(before), Buffer.from(tail(before)));
}

/** Makes these the last bytes of the file, from `position` on. */
function writeEnd(file: string, position: number, bytes: Buffer): Promise<void> {
  return withFile(file, 'r+', async (handle) => {
    for (let done = 0; done < bytes.length;) {
      done += (await handle.write(bytes, done, bytes.length - done, position + done)).bytesWritten;
    }
    await handle.truncate(position + bytes.length);
    await handle.datasync();
  });
}

/** Fills a draft and renames it. On failure, neither the draft nor a folder made for it remains. */
export async function replace(
  file: string,
  draft: string,
  fill: (handle: FileHandle) => Promise<void>,
): Promise<void> {
  const folder = dirname(file);
  const created = await mkdir(folder, { recursive: true });
  try {
    await rm(draft, { force: true });
    await withFile(draft, 'wx', fill);
    await rename(draft, file);
  } catch (error) {
    await rm(draft, { force: true });
    // `rmdir` spares a folder that another file has gone into since.
    for (let made = folder; created && isInside(created, made); made = dirname(made)) {
      await rmdir(made).catch(() => {});
    }
    throw error;
  }
  await syncFolder(folder);
}

async function withFile(
  path: string,
  flags: string,
  use: (handle: FileHandle) => Promise<void>,
): Promise<void> {
  const handle = await open(path, flags);
  try {
    await use(handle);
  } finally {
    await handle.close();
  }
}

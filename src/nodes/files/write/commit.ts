import { createReadStream, type BigIntStats } from 'node:fs';
import { mkdir, open, rename, rm, rmdir, writeFile, type FileHandle } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { syncFolder } from '../../../system/files';
import type { NodeContext } from '../../define';
import { fileError } from '../errors';
import { isInside } from '../paths';
import { body, head, tail, widen, type Contents, type Format } from './layouts';
import { statIfPresent, type Ledger, type Version } from './ledger';
import type { Lane } from './spool';

/** One file, and the rows of a batch that go to it. */
export interface Target {
  /** As the user wrote it. */
  path: string;
  file: string;
  format: Format;
  count: number;
  columns: Set<string>;
  rows: Lane;
}

/** An addition up to this length is one write at the end of the file. Copying the file each time would be quadratic. */
const LONGEST_IN_PLACE = 1024 * 1024;

/**
 * Replaces the file, or adds to it if this lineage has written it before. The order is: record the intent, change
 * the file, leave a receipt. After a crash in between, the file's inode and size tell whether it changed.
 */
export function commitFile(
  target: Target,
  ledger: Ledger,
  { idempotencyKey: key, signal }: Pick<NodeContext, 'idempotencyKey' | 'signal'>,
): Promise<void> {
  const { file } = target;
  return ledger.lock(file, signal, async () => {
    const recorded = await recover(file, ledger);
    if (await ledger.isDone(file, key)) return;

    const stats = await statIfPresent(file);
    const before = stats && checkExisting(target, stats, recorded);
    const contents: Contents = {
      format: target.format,
      count: (before?.count ?? 0) + target.count,
      columns: [...new Set([...(before?.columns ?? []), ...target.columns])],
    };
    const intend = async (inode: string, size: number): Promise<void> => {
      await ledger.intend(file, { key, before, after: { ...contents, inode, size } });
      signal.throwIfAborted();
    };

    const added = additionTo(before, contents, target.rows);
    if (before?.columns.length === contents.columns.length && target.rows.length <= LONGEST_IN_PLACE) {
      const parts: Buffer[] = [];
      for await (const text of added) parts.push(Buffer.from(text));
      const bytes = Buffer.concat(parts);
      await intend(before.inode, endOfRows(before) + bytes.length);
      await append(file, before, bytes);
    } else {
      const draft = join(dirname(file), `.fanfold-${ledger.idOf(file)}.tmp`);
      await replace(file, draft, async (handle) => {
        if (stats) await handle.chmod(Number(stats.mode) & 0o777);
        await writeFile(handle, startOf(file, before, contents), { signal });
        await writeFile(handle, added, { signal });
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
function checkExisting(
  { path, format }: Target,
  stats: BigIntStats,
  recorded?: Version,
): Version | undefined {
  if (!stats.isFile())
    throw fileError(path, `it is ${stats.isDirectory() ? 'a directory, ' : ''}not a file.`);
  if (!recorded) return undefined;
  if (recorded.format !== format) {
    throw fileError(path, `this run wrote it as ${recorded.format}, so it cannot add ${format} to it.`);
  }
  if (recorded.size !== Number(stats.size)) {
    throw fileError(
      path,
      'something else has changed it since this run last wrote to it, so rows cannot be added safely. ' +
        'Give each run a path of its own, or move the file away.',
    );
  }
  return { ...recorded, inode: String(stats.ino) };
}

function endOfRows(version: Version): number {
  return version.size - tail(version).length;
}

/** The new head, and the rows that the file has already. */
async function* startOf(
  file: string,
  before: Version | undefined,
  contents: Contents,
): AsyncGenerator<string> {
  yield head(contents);
  if (!before?.count) return;
  const range = { start: Buffer.byteLength(head(before)), end: endOfRows(before) - 1 };
  const rows: AsyncIterable<string> = createReadStream(file, { ...range, encoding: 'utf8' });
  const newColumns = contents.columns.length - before.columns.length;
  // Rows that were arrays, and so had no header, keep their own widths.
  yield* newColumns && before.columns.length ? widen(rows, newColumns) : rows;
}

async function* additionTo(
  before: Version | undefined,
  contents: Contents,
  rows: Lane,
): AsyncGenerator<string> {
  let isFirst = !before?.count;
  for await (const page of rows.pages()) {
    yield body(contents, page, isFirst);
    isFirst = false;
  }
  yield tail(contents);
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
async function replace(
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

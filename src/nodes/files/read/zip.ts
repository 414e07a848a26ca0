import { posix } from 'node:path';
import { Readable } from 'node:stream';
import { crc32 } from 'node:zlib';
import { RandomAccessReader, fromRandomAccessReaderPromise, type Entry, type ZipFile } from 'yauzl';
import { FanfoldError, messageOf } from '../../../platform/values/errors';
import { didYouMean } from '../../../platform/values/suggest';
import { streamedContent, type Content } from '../content';
import { fileError, quote } from '../errors';
import { checkGrowth } from '../gzip';

const MOST_ENTRIES = 100_000;
const MOST_LISTED = 20;
/** Folders, and what macOS and Windows put beside a user's files. */
const NO_FILE = /\/$|^__MACOSX\/|(?:^|\/)(?:\.DS_Store|\._[^/]*|Thumbs\.db|desktop\.ini)$/;

class ContentReader extends RandomAccessReader {
  constructor(private readonly content: Content) {
    super();
  }

  override _readStreamForRange(start: number, end: number): Readable {
    return Readable.from(this.content.chunks(start, end), { objectMode: false });
  }
}

/** The one file in a zip, or the one that `wanted` names. Nothing is extracted, so a name leads nowhere. */
export async function zipEntry(
  path: string,
  packed: Content,
  wanted?: string,
): Promise<{ name: string; content: Content }> {
  const asDamage = (error: unknown): never => {
    const { syscall, name } = error as NodeJS.ErrnoException;
    if (error instanceof FanfoldError || syscall || name === 'AbortError') throw error;
    throw fileError(
      path,
      `it is cut off or damaged, or is not a zip file (${messageOf(error).slice(0, 200)}).`,
      error,
    );
  };
  if (!packed.size) throw fileError(path, 'the file is empty, so it is not a zip file.');
  const zip = await fromRandomAccessReaderPromise(new ContentReader(packed), packed.size, {
    autoClose: false,
  }).catch(asDamage);
  if (zip.entryCount > MOST_ENTRIES)
    throw new FanfoldError('LIMIT', `${path}: it has more than the limit of ${MOST_ENTRIES} entries.`);
  const entry = choose(path, await filesIn(zip).catch(asDamage), wanted);
  if (entry.isEncrypted()) throw fileError(path, 'it is protected by a password, and cannot be read.');
  checkGrowth(path, packed.size, entry.uncompressedSize);

  async function* inflate(): AsyncGenerator<Buffer> {
    let checksum = 0;
    try {
      for await (const piece of await zip.openReadStreamPromise(entry)) {
        checksum = crc32(piece as Buffer, checksum);
        yield piece;
      }
      if (checksum !== entry.crc32) throw new Error(`the checksum of ${entry.fileName} is wrong`);
    } catch (error) {
      asDamage(error);
    }
  }
  return { name: entry.fileName, content: streamedContent(entry.compressedSize, inflate) };
}

async function filesIn(zip: ZipFile): Promise<Entry[]> {
  const files: Entry[] = [];
  for await (const entry of zip.eachEntry()) if (!NO_FILE.test(entry.fileName)) files.push(entry);
  return files;
}

function choose(path: string, files: Entry[], wanted: string | undefined): Entry {
  if (!files.length) throw fileError(path, 'it holds no file.');
  const exact = files.filter(({ fileName }) => wanted === undefined || fileName === wanted);
  const found = exact.length ? exact : files.filter(({ fileName }) => posix.basename(fileName) === wanted);
  if (found.length === 1) return found[0];
  const names = (found.length ? found : files).map(({ fileName }) => fileName);
  const listed = names.slice(0, MOST_LISTED).map(quote).join(', ');
  if (found.length)
    throw fileError(path, `it holds ${found.length} files. Set \`entry\` to one of ${listed}.`);
  throw fileError(
    path,
    `it has no \`entry\` ${quote(wanted!)}. It holds ${listed}.${didYouMean(wanted!, names)}`,
  );
}

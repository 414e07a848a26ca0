import { existsSync } from 'node:fs';
import type { FileHandle } from 'node:fs/promises';
import { orMissing } from '../../../platform/system/files';
import { FanfoldError } from '../../../platform/values/errors';
import type { NodeContext } from '../../define';
import { copiedTo, drain, localContent, openScratch, type Content } from '../content';
import { LIST_ADVICE, fileError } from '../errors';
import { gzipContent, hasGzipName, withoutGzip } from '../gzip';
import { isPattern, isS3, resolveInRoot } from '../paths';
import { standInFor } from '../trial';

/** A file that is being read, or what is packed in it. */
export class OpenedFile {
  /** Its extension says the format. */
  name: string;
  private scratch?: FileHandle;

  private constructor(
    private readonly path: string,
    public content: Content,
  ) {
    this.name = path;
  }

  static async at(path: string, context: NodeContext): Promise<OpenedFile> {
    if (isS3(path) && path.endsWith('/')) throw fileError(path, `it is a folder, not a file. ${LIST_ADVICE}`);
    const content = await contentAt(path, context);
    if (!content) throw fileError(path, `it is a pattern, and no file has that name. ${LIST_ADVICE}`);
    return new OpenedFile(path, content);
  }

  /** Goes into a `.zip`, and then into a `.gz`, as far as the names say. */
  async unpack(entry: string | undefined, keepsBytes: boolean): Promise<void> {
    const isZip = /\.zip$/i.test(this.name);
    if (entry !== undefined && !isZip) throw fileError(this.path, '`entry` is for a name that ends in .zip.');
    if (isZip && (entry !== undefined || !keepsBytes)) {
      const { zipEntry } = await import('./zip.js');
      Object.assign(this, await zipEntry(this.path, this.content, entry));
    }
    if (keepsBytes || !hasGzipName(this.name)) return;
    this.content = await gzipContent(this.path, this.content);
    this.name = withoutGzip(this.name);
  }

  /** For the formats that are not read from start to end. */
  async allowRanges(): Promise<void> {
    if (!this.content.isStream) return;
    this.scratch = await openScratch();
    this.content = await copiedTo(this.scratch, this.content.chunks());
  }

  /** Damage shows first as nonsense in what is unpacked, and only at the end as what it is. */
  async causeOf(error: unknown): Promise<unknown> {
    if (!this.content.isStream || !(error instanceof FanfoldError) || error.code !== 'FILE') return error;
    return drain(this.content).then(
      () => error,
      (damage: unknown) => damage,
    );
  }

  async close(): Promise<void> {
    await this.scratch?.close();
  }
}

/** Undefined for a pattern. Any other path that leads nowhere is an error. */
async function contentAt(path: string, context: NodeContext): Promise<Content | undefined> {
  // A trial reads back what it has written.
  const standIn = context.trialFolder && (await standInFor(path, context));
  if (standIn && existsSync(standIn)) return localContent(path, standIn, context.signal);
  if (isS3(path)) {
    const object = await (await import('../s3-object.js')).S3Object.at(path, context);
    return isPattern(path) ? object.look() : object.open();
  }
  const opening = localContent(path, await resolveInRoot(context.environment.root, path), context.signal);
  return isPattern(path) ? opening.catch(orMissing) : opening;
}

import { writeFile } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import {
  DeleteObjectCommand,
  GetObjectCommand,
  HeadObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  type PutObjectCommandInput,
  type S3Client,
  type S3ServiceException,
} from '@aws-sdk/client-s3';
import { contentMd5, s3Client } from '../../platform/system/s3';
import { FanfoldError, messageOf } from '../../platform/values/errors';
import type { NodeContext } from '../define';
import { inChunks, openScratch, type Content } from './content';
import { fileError } from './errors';

/** An object is fetched in ranges, so that no connection stands idle while its reader works. */
const RANGE_BYTES = 8 * 2 ** 20;

const CAUSES: Record<number, string> = {
  403: "access is denied. Check the worker's AWS credentials, and the bucket's policy.",
  404: 'no such object, or no such bucket.',
  412: 'it changed while it was being read.',
};

/** An object as it was when it was looked at. Reading it fails if it has changed since. */
export interface ObjectVersion extends Content {
  etag: string;
  metadata: Record<string, string | undefined>;
}

type PutOptions = Pick<
  PutObjectCommandInput,
  'ContentLength' | 'ContentType' | 'Metadata' | 'IfMatch' | 'IfNoneMatch'
>;

function statusOf(error: unknown): number | undefined {
  return (error as Partial<S3ServiceException>).$metadata?.httpStatusCode;
}

/** A place in a bucket that the worker allows. */
export class S3Object {
  private constructor(
    private readonly client: S3Client,
    /** As the user wrote it, for messages. */
    readonly path: string,
    private readonly at: { Bucket: string; Key: string },
    private readonly signal: AbortSignal,
  ) {}

  static async at(path: string, { environment, signal }: NodeContext): Promise<S3Object> {
    const [, Bucket, Key] = /^s3:\/\/([^/]+)\/(.+)$/is.exec(path) ?? [];
    if (!Key) throw fileError(path, 'it names no object. Write s3://bucket/key.');
    if (!environment.allowedBuckets.includes(Bucket)) {
      throw fileError(path, `this worker may not use that bucket. Start it with --allow-bucket ${Bucket}.`);
    }
    // Servers differ on these, and some would follow `..` into another bucket.
    if (Key.split('/').some((part) => /^\.{0,2}$/.test(part))) {
      throw fileError(path, 'a part of its key is empty, "." or "..".');
    }
    const client = await environment.shared(`s3 ${Bucket}`, {
      open: s3Client,
      close: (open) => open.destroy(),
    });
    return new S3Object(client, path, { Bucket, Key }, signal);
  }

  /** Another object in the same folder. Its errors name this one. */
  beside(name: string): S3Object {
    const { Bucket, Key } = this.at;
    const at = { Bucket, Key: Key.slice(0, Key.lastIndexOf('/') + 1) + name };
    return new S3Object(this.client, this.path, at, this.signal);
  }

  /** Undefined if there is no such object. */
  async look(): Promise<ObjectVersion | undefined> {
    const head = await this.client
      .send(new HeadObjectCommand(this.at), { abortSignal: this.signal })
      .catch((error: unknown) => (statusOf(error) === 404 ? undefined : this.fail(error)));
    if (!head) return undefined;
    const [size, etag] = [head.ContentLength!, head.ETag!];
    const chunks = (start = 0, end = size): AsyncIterable<Buffer> =>
      this.chunks(etag, start, Math.min(end, size));
    return { size, etag, contentType: head.ContentType, metadata: head.Metadata ?? {}, chunks };
  }

  async open(): Promise<ObjectVersion> {
    const version = await this.look();
    if (!version) throw fileError(this.path, CAUSES[404]);
    return version;
  }

  /** False if a condition in the options did not hold. A stream is read twice, the first time for its checksum. */
  async put(content: (() => Readable) | string, options: PutOptions = {}): Promise<boolean> {
    const isText = typeof content === 'string';
    const ContentMD5 = await contentMd5(isText ? [Buffer.from(content)] : content());
    const Body = isText ? Buffer.from(content) : content();
    return this.client
      .send(new PutObjectCommand({ ...this.at, ...options, Body, ContentMD5 }), { abortSignal: this.signal })
      .then(
        () => true,
        (error: unknown) => (statusOf(error) === 412 || statusOf(error) === 409 ? false : this.fail(error)),
      );
  }

  /** Like `put`, for content whose length is not known, which S3 must be told first. */
  async upload(content: AsyncIterable<string | Uint8Array>, options: PutOptions): Promise<boolean> {
    const draft = await openScratch();
    try {
      await writeFile(draft, content, { signal: this.signal });
      const ContentLength = (await draft.stat()).size;
      return await this.put(() => draft.createReadStream({ start: 0, autoClose: false }), {
        ...options,
        ContentLength,
      });
    } finally {
      await draft.close();
    }
  }

  /** With `IfMatch`, it fails if the object has changed. */
  async remove(IfMatch?: string): Promise<void> {
    await this.client
      .send(new DeleteObjectCommand({ ...this.at, IfMatch }), { abortSignal: this.signal })
      .catch((error: unknown) => this.fail(error));
  }

  /** The objects in its folder, and if `isDeep` below it, each with its path from there. */
  async *neighbours(isDeep: boolean): AsyncGenerator<{ path: string; bytes: number; modifiedAt: Date }> {
    const { Bucket, Key: Prefix } = this.beside('').at;
    let ContinuationToken: string | undefined;
    do {
      const page = await this.client
        .send(
          new ListObjectsV2Command({
            Bucket,
            Prefix,
            Delimiter: isDeep ? undefined : '/',
            ContinuationToken,
          }),
          { abortSignal: this.signal },
        )
        .catch((error: unknown) => this.fail(error));
      for (const { Key, Size, LastModified } of page.Contents ?? []) {
        // A console makes a folder as an empty object.
        if (!Key!.endsWith('/'))
          yield { path: Key!.slice(Prefix.length), bytes: Size!, modifiedAt: LastModified! };
      }
      ContinuationToken = page.NextContinuationToken;
    } while (ContinuationToken);
  }

  private async *chunks(IfMatch: string, start: number, end: number): AsyncIterable<Buffer> {
    for (let from = start; from < end; from += RANGE_BYTES) {
      const length = Math.min(RANGE_BYTES, end - from);
      const Range = `bytes=${from}-${from + length - 1}`;
      const bytes = await this.client
        .send(new GetObjectCommand({ ...this.at, Range, IfMatch }), { abortSignal: this.signal })
        .then(({ Body }) => Body!.transformToByteArray())
        .catch((error: unknown) => this.fail(error));
      if (bytes.length !== length)
        throw fileError(this.path, 'the server did not send the range that was asked for.');
      for (const chunk of inChunks(Buffer.from(bytes.buffer, bytes.byteOffset, length))) {
        yield chunk;
        await nextTurn(undefined, { signal: this.signal });
      }
    }
  }

  private fail(cause: unknown): never {
    this.signal.throwIfAborted();
    const status = statusOf(cause);
    const { code, name } = cause as NodeJS.ErrnoException;
    const isLost = Boolean(code) || name === 'TimeoutError';
    const transient = status ? status >= 500 || status === 429 || status === 412 : isLost;
    throw new FanfoldError('FILE', `${this.path}: ${CAUSES[status ?? 0] ?? messageOf(cause)}`, {
      transient,
      cause,
    });
  }
}

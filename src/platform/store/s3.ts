import { setTimeout as sleep } from 'node:timers/promises';
import {
  DeleteObjectCommand,
  GetObjectCommand,
  HeadObjectCommand,
  PutObjectCommand,
  paginateListObjectsV2,
  type S3Client,
} from '@aws-sdk/client-s3';
import { LRUCache } from 'lru-cache';
import { contentMd5, s3Client } from '../system/s3';
import { FanfoldError } from '../values/errors';
import { isKey, type Driver, type StoredObject } from './driver';
import type { Shelf } from './shelf';

/** For one operation, with the SDK's retries and the reading of the body. */
const OPERATION_TIMEOUT_MS = 120_000;
/** An object this young needs no renewing: pruning spares all that is up to a minute older than an open run. */
const FRESH_MS = 30_000;
const FIRST_BACKOFF_MS = 250;
const LONGEST_BACKOFF_MS = 5000;
const THROTTLED_FOR_MS = 60_000;

/** A missing bucket is a 404 too, but has its own name. */
function orMissing(error: Error): undefined {
  if (error.name !== 'NoSuchKey' && error.name !== 'NotFound') throw error;
}

function inTime(): { abortSignal: AbortSignal } {
  return { abortSignal: AbortSignal.timeout(OPERATION_TIMEOUT_MS) };
}

function isThrottling(error: unknown): boolean {
  const status = (error as { $metadata?: { httpStatusCode?: number } }).$metadata?.httpStatusCode;
  return status === 429 || status === 503;
}

/** The SDK's own three attempts are over within a second, which is shorter than a server's limits last. */
async function backingOff<T>(operation: (isAgain: boolean) => Promise<T>): Promise<T> {
  const giveUpAt = Date.now() + THROTTLED_FOR_MS;
  for (let attempt = 0; ; attempt++) {
    try {
      return await operation(attempt > 0);
    } catch (error) {
      if (!isThrottling(error) || Date.now() > giveUpAt) throw error;
      await sleep(Math.min(FIRST_BACKOFF_MS * 2 ** attempt, LONGEST_BACKOFF_MS) * (0.5 + Math.random()));
    }
  }
}

/** Keeps objects under `s3://bucket/prefix`. */
export class S3Driver implements Driver {
  private readonly client: S3Client;
  private readonly bucket: string;
  private readonly prefix: string;
  private readonly writing = new Map<string, Promise<void>>();
  private readonly written = new LRUCache<string, true>({ max: 10_000, ttl: FRESH_MS });

  constructor(readonly location: string) {
    const [, bucket, folder] = /^s3:\/\/([^/]+)\/*(.*?)\/*$/.exec(location) ?? [];
    if (!bucket) throw new FanfoldError('STORE', `${location} names no bucket: write s3://bucket/prefix`);
    this.bucket = bucket;
    this.prefix = folder && `${folder}/`;

    this.client = s3Client();
  }

  readonly shelf: Shelf = {
    get: (name) => this.get(name),
    delete: (name) => this.delete(name),
    list: (folder) => this.namesIn(folder),
    put: (name, Body, options) => {
      const put = { ...this.at(name), Body, IfNoneMatch: options?.ifAbsent ? '*' : undefined };
      return backingOff(() => this.client.send(new PutObjectCommand(put), inTime())).then(
        () => true,
        (error: Error) =>
          /^(PreconditionFailed|ConditionalRequestConflict)$/.test(error.name)
            ? false
            : Promise.reject(error),
      );
    },
  };

  private async *namesIn(folder: string): AsyncIterable<string> {
    const listing = { Bucket: this.bucket, Prefix: `${this.prefix}${folder}/` };
    for await (const { Contents = [] } of paginateListObjectsV2({ client: this.client }, listing))
      for (const { Key } of Contents) yield Key!.slice(this.prefix.length);
  }

  private at(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.bucket, Key: this.prefix + key };
  }

  /** Equal values have one key, and some servers allow a key one write a second. */
  put(key: string, content: Buffer): Promise<void> {
    let writing = this.writing.get(key);
    if (!writing) {
      writing = this.write(key, content).finally(() => this.writing.delete(key));
      this.writing.set(key, writing);
    }
    return writing;
  }

  private write(key: string, content: Buffer): Promise<void> {
    return backingOff(async (wasThrottled) => {
      // The server is asked, since another worker may have written it just now, or a prune deleted it.
      const there = wasThrottled || this.written.has(key) ? await this.stat(key) : undefined;
      if (there && Date.now() - there.modifiedAt.getTime() < FRESH_MS) return;
      const upload = { ...this.at(key), Body: content, ContentMD5: await contentMd5([content]) };
      await this.client.send(new PutObjectCommand(upload), inTime());
      this.written.set(key, true);
    });
  }

  async get(key: string): Promise<Buffer | undefined> {
    const object = await backingOff(() =>
      this.client.send(new GetObjectCommand(this.at(key)), inTime()),
    ).catch(orMissing);
    return object && Buffer.from(await object.Body!.transformToByteArray());
  }

  async stat(key: string): Promise<StoredObject | undefined> {
    const head = await backingOff(() =>
      this.client.send(new HeadObjectCommand(this.at(key)), inTime()),
    ).catch(orMissing);
    return head && { key, bytes: head.ContentLength!, modifiedAt: head.LastModified! };
  }

  async *list(): AsyncIterable<StoredObject> {
    const listing = { Bucket: this.bucket, Prefix: this.prefix, Delimiter: '/' };
    for await (const { Contents = [] } of paginateListObjectsV2({ client: this.client }, listing)) {
      for (const { Key, Size, LastModified } of Contents) {
        const key = Key!.slice(this.prefix.length);
        if (isKey(key)) yield { key, bytes: Size!, modifiedAt: LastModified! };
      }
    }
  }

  async delete(key: string): Promise<void> {
    await backingOff(() => this.client.send(new DeleteObjectCommand(this.at(key)), inTime()));
  }

  close(): void {
    this.client.destroy();
  }
}

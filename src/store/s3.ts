import {
  DeleteObjectCommand,
  GetObjectCommand,
  HeadObjectCommand,
  PutObjectCommand,
  paginateListObjectsV2,
  type S3Client,
} from '@aws-sdk/client-s3';
import { s3Client } from '../system/s3';
import { FanfoldError } from '../values/errors';
import { isKey, type Driver, type StoredObject } from './driver';

/** For one operation, with the SDK's retries and the reading of the body. */
const OPERATION_TIMEOUT_MS = 120_000;

/** A missing bucket is a 404 too, but has its own name. */
function orMissing(error: Error): undefined {
  if (error.name !== 'NoSuchKey' && error.name !== 'NotFound') throw error;
}

function inTime(): { abortSignal: AbortSignal } {
  return { abortSignal: AbortSignal.timeout(OPERATION_TIMEOUT_MS) };
}

/** Keeps objects under `s3://bucket/prefix`. */
export class S3Driver implements Driver {
  private readonly client: S3Client;
  private readonly bucket: string;
  private readonly prefix: string;

  constructor(readonly location: string) {
    const [, bucket, folder] = /^s3:\/\/([^/]+)\/*(.*?)\/*$/.exec(location) ?? [];
    if (!bucket) throw new FanfoldError('STORE', `${location} names no bucket: write s3://bucket/prefix`);
    this.bucket = bucket;
    this.prefix = folder && `${folder}/`;

    this.client = s3Client();
  }

  private at(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.bucket, Key: this.prefix + key };
  }

  async put(key: string, content: Buffer): Promise<void> {
    await this.client.send(new PutObjectCommand({ ...this.at(key), Body: content }), inTime());
  }

  async get(key: string): Promise<Buffer | undefined> {
    const object = await this.client.send(new GetObjectCommand(this.at(key)), inTime()).catch(orMissing);
    return object && Buffer.from(await object.Body!.transformToByteArray());
  }

  async stat(key: string): Promise<StoredObject | undefined> {
    const head = await this.client.send(new HeadObjectCommand(this.at(key)), inTime()).catch(orMissing);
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
    await this.client.send(new DeleteObjectCommand(this.at(key)), inTime());
  }

  close(): void {
    this.client.destroy();
  }
}

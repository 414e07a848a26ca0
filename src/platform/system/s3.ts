import { createHash } from 'node:crypto';
import { Readable } from 'node:stream';
import { S3Client, type S3ServiceException } from '@aws-sdk/client-s3';

const CONNECT_TIMEOUT_MS = 5000;
const SILENCE_TIMEOUT_MS = 20_000;

/** A client for one bucket, whose region it learns. Credentials, first region and endpoint are the AWS SDK's usual ones. */
export function s3Client(): S3Client {
  const { env } = process;
  // Otherwise every command prints a notice about the Node that later versions of the SDK will need.
  env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  const isCustom = Boolean(env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL);
  const client = new S3Client({
    // Other servers have no host name for each bucket, and take any region.
    forcePathStyle: isCustom,
    region: env.AWS_REGION || env.AWS_DEFAULT_REGION || (isCustom ? 'us-east-1' : undefined),
    // Not every server knows the SDK's checksums, so each upload has a `contentMd5`.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    requestHandler: { connectionTimeout: CONNECT_TIMEOUT_MS, socketTimeout: SILENCE_TIMEOUT_MS },
  });
  learnRegion(client);
  return client;
}

/** The SDK's `followRegionRedirects` forgets the region after each request, and sends a stream again once it is spent. */
function learnRegion({ config, middlewareStack }: S3Client): void {
  middlewareStack.add(
    (next) => async (args) => {
      const asked = await config.region();
      try {
        return await next(args);
      } catch (error) {
        const region = (error as S3ServiceException).$response?.headers['x-amz-bucket-region'];
        if (!region || region === asked || !/^[a-z\d-]+$/.test(region)) throw error;
        config.region = async () => region;
        if ((args.input as { Body?: unknown }).Body instanceof Readable) throw error;
        return next(args);
      }
    },
    { step: 'initialize', priority: 'high' },
  );
}

/** The checksum that all S3 servers know. A bucket with Object Lock takes no upload without one. */
export async function contentMd5(chunks: AsyncIterable<Uint8Array> | Uint8Array[]): Promise<string> {
  const hash = createHash('md5');
  for await (const chunk of chunks) hash.update(chunk);
  return hash.digest('base64');
}

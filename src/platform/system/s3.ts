import { S3Client } from '@aws-sdk/client-s3';

const CONNECT_TIMEOUT_MS = 5000;
const SILENCE_TIMEOUT_MS = 20_000;

/** Credentials, region and endpoint are the AWS SDK's usual ones. */
export function s3Client(): S3Client {
  const { env } = process;
  // Otherwise every command prints a notice about the Node that later versions of the SDK will need.
  env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  const isCustom = Boolean(env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL);
  return new S3Client({
    // Other servers have no host name for each bucket, and take any region.
    forcePathStyle: isCustom,
    region: env.AWS_REGION || env.AWS_DEFAULT_REGION || (isCustom ? 'us-east-1' : undefined),
    followRegionRedirects: true,
    // Not every server knows the SDK's checksums.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    requestHandler: { connectionTimeout: CONNECT_TIMEOUT_MS, socketTimeout: SILENCE_TIMEOUT_MS },
  });
}

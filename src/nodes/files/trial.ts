import { join, relative } from 'node:path';
import type { NodeContext } from '../define';
import { isS3, resolveInRoot } from './paths';

/** Where a trial keeps what it would write to a path. A path that a real run would refuse is refused here too. */
export async function standInFor(path: string, context: NodeContext): Promise<string> {
  const { root } = context.environment;
  if (isS3(path)) await (await import('./s3-object.js')).S3Object.at(path, context);
  const place = isS3(path)
    ? join('s3', path.slice('s3://'.length))
    : relative(await resolveInRoot(root, '.'), await resolveInRoot(root, path));
  return resolveInRoot(context.trialFolder!, place);
}

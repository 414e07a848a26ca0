// The builds that are measured: this checkout's, and that of the last release.
import { execFileSync } from 'node:child_process';
import { createRequire } from 'node:module';
import path from 'node:path';

export const PROJECT = path.dirname(import.meta.dirname);
export const RELEASE = '7eec68b';

let built;

/** The release's folder. The first call on a machine builds it. */
export function releaseBuild() {
  const script = path.join(PROJECT, 'scripts/build-release.mjs');
  return (built ??= execFileSync(process.execPath, [script, RELEASE], { encoding: 'utf8' }).trim());
}

export function sdkOf(build = PROJECT) {
  return createRequire(import.meta.url)(path.join(build, 'dist/index.js'));
}

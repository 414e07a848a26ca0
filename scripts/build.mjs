// Builds dist/: the compiled source, the workflow bundle and the web app's pages.
// With --if-stale it does nothing unless a source is newer. That is how `prepare` runs it, since `npx fanfold` runs that.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs/promises';
import { createRequire } from 'node:module';
import path from 'node:path';
import { changedAt } from './changed-at.mjs';

const require = createRequire(import.meta.url);
const root = path.dirname(import.meta.dirname);
const dist = path.join(root, 'dist');
/** It is written last, so its time is that of the last build that succeeded. */
const bundle = path.join(dist, 'workflow-bundle.js');

async function isStale() {
  const sources = await fs.readdir(path.join(root, 'src'), { recursive: true });
  const inputs = ['package-lock.json', 'tsconfig.json', ...sources.map((name) => path.join('src', name))];
  const builtAt = changedAt(bundle);
  return !builtAt || inputs.some((file) => changedAt(path.join(root, file)) > builtAt);
}

function compile() {
  execFileSync(process.execPath, [require.resolve('typescript/bin/tsc'), '-p', root], {
    stdio: 'inherit',
  });
}

/** Bundling takes seconds, which every start of a worker would otherwise pay. */
async function bundleWorkflows() {
  const { DefaultLogger, bundleWorkflowCode } = require('@temporalio/worker');
  const { code } = await bundleWorkflowCode({
    workflowsPath: path.join(dist, 'workflows/index.js'),
    failureConverterPath: path.join(dist, 'workflows/failure-converter.js'),
    logger: new DefaultLogger('WARN'),
    // A worker parses the source map twice as it starts, and a stack trace needs only files and lines from it.
    webpackConfigHook: (config) => ({ ...config, devtool: 'inline-nosources-cheap-source-map' }),
  });
  await fs.writeFile(bundle, code);
}

if (!process.argv.includes('--if-stale') || (await isStale())) {
  console.error('Building…');
  compile();
  await fs.chmod(path.join(dist, 'cli/main.js'), 0o755);
  await import('./build-web.mjs');
  await bundleWorkflows();
}

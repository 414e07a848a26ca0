// Builds dist/: the compiled source, the workflow bundle and the web app's pages.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs/promises';
import { createRequire } from 'node:module';
import path from 'node:path';

const require = createRequire(import.meta.url);
const root = path.dirname(import.meta.dirname);
const dist = path.join(root, 'dist');

function compile() {
  const flags = process.argv.slice(2);
  execFileSync(process.execPath, [require.resolve('typescript/bin/tsc'), '-p', root, ...flags], {
    stdio: 'inherit',
  });
}

/** Bundling takes seconds, which every start of a worker would otherwise pay. */
async function bundleWorkflows() {
  const { DefaultLogger, bundleWorkflowCode } = require('@temporalio/worker');
  const { code } = await bundleWorkflowCode({
    workflowsPath: path.join(dist, 'workflows/index.js'),
    logger: new DefaultLogger('WARN'),
  });
  await fs.writeFile(path.join(dist, 'workflow-bundle.js'), code);
}

compile();
await bundleWorkflows();
await import('./build-web.mjs');
await fs.chmod(path.join(dist, 'cli/main.js'), 0o755);

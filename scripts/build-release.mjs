// Builds an earlier commit for the upgrade test, once, and prints its folder. Usage: node scripts/build-release.mjs <commit>
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { createRequire } from 'node:module';
import os from 'node:os';
import path from 'node:path';
import { transformSync } from '@swc/core';

const project = path.dirname(import.meta.dirname);
const modules = fs.realpathSync(path.join(project, 'node_modules'));
const commit = process.argv[2];

const run = (cwd, program, args, input) => execFileSync(program, args, { cwd, input, maxBuffer: Infinity });

function archive() {
  try {
    return run(project, 'git', ['archive', commit, 'src', 'package.json', 'package-lock.json']);
  } catch {
    console.error(
      `This checkout lacks the released commit ${commit}. In a shallow clone, run "git fetch --unshallow".`,
    );
    process.exit(1);
  }
}

function provideDependencies(folder) {
  const { dependencies } = JSON.parse(fs.readFileSync(path.join(folder, 'package.json'), 'utf8'));
  if (Object.keys(dependencies).every((name) => fs.existsSync(path.join(modules, name))))
    fs.symlinkSync(modules, path.join(folder, 'node_modules'));
  else run(folder, 'npm', ['ci', '--omit=dev', '--ignore-scripts', '--no-audit', '--no-fund']);
}

/** Its types were checked when it was released. */
function transpile(folder) {
  for (const name of fs.readdirSync(path.join(folder, 'src'), { recursive: true })) {
    if (!name.endsWith('.ts') || name.endsWith('.d.ts') || name.startsWith('ui/web')) continue;
    const { code } = transformSync(fs.readFileSync(path.join(folder, 'src', name), 'utf8'), {
      swcrc: false,
      jsc: {
        parser: { syntax: 'typescript' },
        target: 'es2022',
        transform: { useDefineForClassFields: true },
      },
      // The annotation lets `import()` find a module's names.
      module: { type: 'commonjs', ignoreDynamic: true, exportInteropAnnotation: true },
    });
    const output = path.join(folder, 'dist', name.replace(/ts$/, 'js'));
    fs.mkdirSync(path.dirname(output), { recursive: true });
    fs.writeFileSync(output, code);
  }
}

async function bundleWorkflows(folder) {
  const require = createRequire(path.join(folder, 'package.json'));
  const { DefaultLogger, bundleWorkflowCode } = require('@temporalio/worker');
  const workflowsPath = path.join(folder, 'dist/workflows/index.js');
  const { code } = await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger('ERROR') });
  fs.writeFileSync(path.join(folder, 'dist/workflow-bundle.js'), code);
}

const sources = archive();
// A build holds only with the dependencies that it was linked to and bundled from.
const key = createHash('sha256')
  .update(modules)
  .update(fs.readFileSync(path.join(project, 'package-lock.json')));
const cache = path.join(process.env.XDG_CACHE_HOME || path.join(os.homedir(), '.cache'), 'fanfold');
const release = path.join(cache, `release-${commit}-${key.digest('hex').slice(0, 12)}`);
if (!fs.existsSync(release)) {
  fs.mkdirSync(cache, { recursive: true });
  const folder = fs.mkdtempSync(`${release}.partial-`);
  run(folder, 'tar', ['-x'], sources);
  provideDependencies(folder);
  transpile(folder);
  await bundleWorkflows(folder);
  if (fs.existsSync(release)) fs.rmSync(folder, { recursive: true });
  else fs.renameSync(folder, release);
}
console.log(release);

// Bundles the web app's pages into dist/apps/ui/web, with all that they need.
import path from 'node:path';
import { build } from 'esbuild';

await build({
  absWorkingDir: path.dirname(import.meta.dirname),
  entryPoints: ['main.tsx', 'index.html', 'icon.svg'].map((file) => `src/apps/ui/web/${file}`),
  outdir: 'dist/apps/ui/web',
  loader: { '.html': 'copy', '.svg': 'copy' },
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2022',
  legalComments: 'eof',
  logLevel: 'warning',
});

// Writes the node reference and the editors' schema from the built node declarations. Build first.
import { writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { format, resolveConfig } from 'prettier';
import { Registry } from '../dist/nodes/registry.js';
import { generatedFiles } from '../dist/language/pipeline/reference.js';

for (const [name, text] of Object.entries(generatedFiles(new Registry()))) {
  const filepath = fileURLToPath(new URL(`../${name}`, import.meta.url));
  await writeFile(filepath, await format(text, { ...(await resolveConfig(filepath)), filepath }));
  console.error(`Wrote ${name}`);
}

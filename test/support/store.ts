import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { entryPages } from '../../src/engine/log/results';
import { DirectoryDriver } from '../../src/platform/store/directory';
import { Store } from '../../src/platform/store/store';

/** A store in a folder that is deleted after the file's tests. */
export function scratchStore() {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'fanfold-store-'));
  afterAll(() => fs.rmSync(folder, { recursive: true }));
  const open = () => new Store(new DirectoryDriver(folder), { derivedPages: entryPages });
  return { folder, open, store: open() };
}

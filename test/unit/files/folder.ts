import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Environment } from '../../../src/nodes/environment';
import { nodeContext } from '../../support/node-context';
import { scratchStore } from '../../support/store';

/** A fresh root for each test, and the two nodes working in it. */
export function useFolder({ readFileNode, writeFileNode }: { readFileNode?: any; writeFileNode?: any }) {
  const { store } = scratchStore();
  const folder = {
    root: '',
    warnings: [] as string[],
    metadata: undefined as any,
    at: (path) => join(folder.root, path),
    text: (path) => readFileSync(folder.at(path), 'utf8'),
    put(path, content) {
      mkdirSync(dirname(folder.at(path)), { recursive: true });
      writeFileSync(folder.at(path), content);
    },
    context: (overrides = {}) =>
      nodeContext(new Environment({ root: folder.root }), {
        storeBytes: store.storeBytes,
        warn: (message) => folder.warnings.push(message),
        setMetadata: (metadata) => (folder.metadata = metadata),
        ...overrides,
      }),
    /** Reads a file, which is made first if its content is given. */
    read(path, content?, config = {}, overrides = {}) {
      if (content !== undefined) folder.put(path, content);
      return readFileNode.run(readFileNode.config.parse({ path, ...config }), folder.context(overrides));
    },
    commit(rows, { key = 'key', lineage = 'run', shared = {}, ...overrides }: any = {}) {
      const pages = typeof rows === 'function' ? rows : () => [rows];
      const context = folder.context({ idempotencyKey: key, ...overrides });
      return writeFileNode.batch.commit({ shared, lineage, pages }, context);
    },
    write: (path, values, { config = {}, ...options }: any = {}) =>
      folder.commit(
        values.map((value) => ({ path, value, ...config })),
        { shared: { path, ...config }, ...options },
      ),
  };
  beforeEach(() => {
    folder.root = realpathSync(mkdtempSync(join(tmpdir(), 'fanfold-files-')));
    folder.warnings = [];
  });
  afterEach(() => rmSync(folder.root, { recursive: true, force: true }));
  return folder;
}

export function refusal(message: RegExp, code = 'FILE') {
  return { code, message: expect.stringMatching(message) };
}

export function times<T>(length: number, make: (index: number) => T): T[] {
  return Array.from({ length }, (_, index) => make(index));
}

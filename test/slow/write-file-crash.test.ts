import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { writeFileNode } from '../../src/nodes/files/write-file';
import { times, useFolder } from '../unit/files/folder';

/** Makes commits, and sends itself SIGKILL at its nth change to the disk. A write at a position is cut in half. */
const CHILD = `
  const fs = require('node:fs/promises');
  const { root, path, lineage, commits, dieAt } = JSON.parse(process.argv[1]);
  let steps = 0;
  const trap = (owner, name, lastAct) => {
    const real = owner[name];
    owner[name] = async function (...args) {
      if (steps++ === dieAt) {
        await lastAct?.(real.bind(this), ...args);
        process.kill(process.pid, 'SIGKILL');
      }
      return real.apply(this, args);
    };
  };
  (async () => {
    const handle = await fs.open(process.execPath);
    const prototype = Object.getPrototypeOf(handle);
    await handle.close();
    for (const name of ['writeFile', 'rename']) trap(fs, name);
    trap(prototype, 'truncate');
    trap(prototype, 'write', (write, bytes, start, length, position) => write(bytes, start, length >> 1, position));

    const { writeFileNode } = require('./dist/nodes/files/write-file');
    for (const [idempotencyKey, value] of commits) {
      const batch = { shared: {}, lineage, pages: () => [[{ path, value }]] };
      const { signal } = new AbortController();
      await writeFileNode.batch.commit(batch, { environment: { root }, idempotencyKey, signal });
    }
  })();`;

const folder = useFolder({ writeFileNode });

async function inChild(job) {
  const args = ['-e', CHILD, JSON.stringify({ root: folder.root, ...job })];
  const child = spawn(process.execPath, args, { cwd: join(__dirname, '../..'), stdio: 'inherit' });
  const [code, signal] = await once(child, 'exit');
  return signal ?? code;
}

test.each([
  { name: 'a first commit', path: 'a.jsonl', earlier: [], after: '{"b":2}\n', isRename: true },
  { name: 'a new column', path: 'a.csv', earlier: [{ a: 1 }], after: 'a,b\n1,\n,2\n', isRename: true },
  { name: 'an addition', path: 'a.json', earlier: [1], after: '[\n1,\n{"b":2}\n]\n', isRename: false },
])('$name that is killed at any step has its effect once', async ({ path, earlier, after, isRename }) => {
  let dieAt = 0;
  for (; ; dieAt++) {
    const lineage = `run ${dieAt}`;
    folder.put(path, 'old');
    if (earlier.length) await folder.write(path, earlier, { lineage, key: 'earlier' });
    const before = folder.text(path);

    const end = await inChild({ path, lineage, dieAt, commits: [['key', { b: 2 }]] });
    if (isRename) expect([before, after]).toContain(folder.text(path));
    await folder.write(path, [{ b: 2 }], { lineage, key: 'key' });
    expect(folder.text(path)).toBe(after);
    expect(readdirSync(folder.root).sort()).toEqual(['.fanfold', path]);
    if (end !== 'SIGKILL') break;
  }
  expect(dieAt).toBeGreaterThan(4);
});

test('another commit may come between a kill and its repeat', async () => {
  let dieAt = 0;
  for (let end = 'SIGKILL'; end === 'SIGKILL'; dieAt++) {
    const lineage = `run ${dieAt}`;
    await folder.write('a.json', ['first'], { lineage, key: 'first' });
    end = await inChild({ path: 'a.json', lineage, dieAt, commits: [['killed', 'killed']] });
    for (const key of ['other', 'killed']) await folder.write('a.json', [key], { lineage, key });
    expect(JSON.parse(folder.text('a.json')).sort()).toEqual(['first', 'killed', 'other']);
  }
  expect(dieAt).toBeGreaterThan(4);
});

test('processes that commit to one file at once each add their rows once', async () => {
  const jobs = times(3, (child) => times(40, (i) => [`${child * 20 + i}`, child * 20 + i]));
  const ends = await Promise.all(jobs.map((commits) => inChild({ path: 'a.json', lineage: 'run', commits })));
  expect(ends).toEqual([0, 0, 0]);
  expect(JSON.parse(folder.text('a.json')).sort((a, b) => a - b)).toEqual(times(80, (i) => i));
});

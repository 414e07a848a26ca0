import { mkdirSync, symlinkSync } from 'node:fs';
import { resolveInRoot } from '../../../src/nodes/files/paths';
import { refusal, useFolder } from './folder';

const folder = useFolder({});
const resolve = (path) => resolveInRoot(folder.at('root'), path);

beforeEach(() => {
  folder.put('root/data/in.csv', '');
  folder.put('root-too/other.csv', '');
  mkdirSync(folder.at('root/..dots'));
  symlinkSync('data', folder.at('root/inner'));
  symlinkSync('../root-too', folder.at('root/outer'));
  symlinkSync('../root-too/not-yet.csv', folder.at('root/dangling'));
  symlinkSync('circle', folder.at('root/circle'));
  symlinkSync('root', folder.at('alias'));
});

test.each([
  ['data/in.csv', 'data/in.csv'],
  ['data/../new/deep/out.csv', 'new/deep/out.csv'],
  ['inner/new.csv', 'data/new.csv'],
  ['..dots/a.csv', '..dots/a.csv'],
])('%s is inside', async (path, real) => {
  expect(await resolve(path)).toBe(folder.at(`root/${real}`));
});

test.each(['..', '../root-too/other.csv', '../new.csv', 'outer/other.csv', 'outer/a/b.csv', 'dangling'])(
  '%s is outside',
  async (path) => {
    await expect(resolve(path)).rejects.toMatchObject(refusal(/outside the root/));
  },
);

test('an absolute path is held to the same rule, also if the root is a link', async () => {
  const inside = folder.at('alias/data/in.csv');
  expect(await resolveInRoot(folder.at('alias'), inside)).toBe(folder.at('root/data/in.csv'));
  await expect(resolve(folder.at('root-too/other.csv'))).rejects.toMatchObject(refusal(/outside the root/));
});

test('a path that leads nowhere is named', async () => {
  await expect(resolve('circle')).rejects.toMatchObject(refusal(/^circle: .*symbolic links/));
  await expect(resolve('a\0b')).rejects.toMatchObject(refusal(/NUL/));
});

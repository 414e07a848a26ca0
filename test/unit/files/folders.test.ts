import fs from 'node:fs';
import fsp from 'node:fs/promises';
import { listFilesNode } from '../../../src/nodes/files/list-files';
import { moveFileNode } from '../../../src/nodes/files/move-file';
import { readFileNode } from '../../../src/nodes/files/read-file';
import { refusal, useFolder } from './folder';

const folder = useFolder({ readFileNode });
const outside = useFolder({});
const list = async (path, config?) =>
  (await (listFilesNode as any).run({ path, ...config }, folder.context())).map((file) => file.path);
const move = (pairs, key = 'key') =>
  (moveFileNode as any).batch.commit(
    { shared: {}, lineage: key, pages: () => [pairs.map(([from, to]) => ({ from, to }))] },
    folder.context({ idempotencyKey: key }),
  );
const put = (...paths) => paths.forEach((path) => folder.put(path, path));
const contents = async () => Object.fromEntries((await list('**')).map((path) => [path, folder.text(path)]));
afterEach(() => jest.restoreAllMocks());

test.each([
  ['in/*.{csv,gz}', ['in/a (1).csv', 'in/b.csv', 'in/c.gz']],
  ['in/*(1).csv', ['in/a (1).csv']],
  ['./in/**/*.csv', ['in/a (1).csv', 'in/b.csv', 'in/sub/d.csv']],
  ['*/sub/?.csv', ['in/sub/d.csv']],
  ['in/sub', ['in/sub/d.csv']],
  ['in/b.csv', ['in/b.csv']],
  ['in/none.csv', []],
  ['in/*/../../../*', []],
])('%s lists %j', async (pattern, paths) => {
  put('in/c.gz', 'in/b.csv', 'in/a (1).csv', 'in/.partial.csv', 'in/sub/d.csv');
  expect(await list(pattern)).toEqual(paths);
});

test('a file that changed lately is left out on request', async () => {
  put('old', 'new');
  fs.utimesSync(folder.at('old'), 0, 0);
  expect(await list('*', { settledFor: '1m' })).toEqual(['old']);
});

test('a missing folder is no empty one, and readFile points to listFiles', async () => {
  put('in/a.csv');
  for (const path of ['inn/*', 'inn'])
    await expect(list(path)).rejects.toMatchObject(refusal(/no folder inn/));
  for (const path of ['in', 'in/*.csv'])
    await expect(folder.read(path)).rejects.toMatchObject(refusal(/listFiles/));
});

test('nothing leaves the root', async () => {
  put('in/a');
  outside.put('secret', '');
  const links = {
    'in/file': outside.at('secret'),
    'in/folder': outside.root,
    'in/b': 'a',
    'in/circle': '.',
    'in/broken': 'none',
  };
  for (const [path, target] of Object.entries(links)) fs.symlinkSync(target, folder.at(path));
  expect([await list('**'), await list('in/f*/*')]).toEqual([['in/a', 'in/b'], []]);
  for (const refused of [
    () => list('../*'),
    () => list('in/folder/*'),
    () => move([['in/file', 'x']]),
    () => move([['in/a', 'in/folder/']]),
  ])
    await expect(refused()).rejects.toMatchObject(refusal(/outside the root/));
  await move([['in/b', 'done/']]);
  expect(await contents()).toEqual({ 'in/a': 'in/a', 'done/b': 'in/a' });
});

test('a move takes effect once for its key', async () => {
  put('a');
  const pairs = [
    ['a', 'done/'],
    ['./a', 'done/a'],
  ];
  expect(await move(pairs)).toEqual({ path: 'done/a', count: 1 });
  await expect(move(pairs, 'next')).rejects.toMatchObject(refusal(/no such file/));
  folder.put('a', 'new');
  await move(pairs);
  expect(await contents()).toEqual({ a: 'new', 'done/a': 'a' });
});

test.each([
  [['b', 'sub/c'], /exists already/],
  [['b', 'done/a'], /both a and b/],
  [['a', 'other/'], /both to/],
  [['b', 'sub'], /ends in "\/"/],
  [['none', 'done/'], /no such file/],
  [['b', '.fanfold/'], /own state/],
])('no file is moved if one is %j', async (pair, message) => {
  put('a', 'b', 'sub/c');
  await expect(move([['a', 'done/'], pair])).rejects.toMatchObject(refusal(message));
  expect(await list('**')).toEqual(['a', 'b', 'sub/c']);
});

describe.each(['key', 'a retry'])('a move that was cut short is finished by %s', (key) => {
  const pairs = [
    ['a', 'done/'],
    ['b', 'done/'],
  ];
  const failing = (name, file, code) => {
    const real = jest.requireActual('node:fs/promises')[name];
    jest
      .spyOn(fsp, name)
      .mockImplementation((path, ...rest) =>
        path === folder.at(file)
          ? Promise.reject(Object.assign(new Error(code), { code }))
          : real(path, ...rest),
      );
  };

  test.each([
    ['between two files', () => failing('rename', 'b', 'EIO')],
    [
      'between a copy and the removal',
      () => [failing('rename', 'b', 'EXDEV'), failing('unlink', 'b', 'EIO')],
    ],
  ])('%s', async (_, cutShort) => {
    put('a', 'b');
    cutShort();
    await expect(move(pairs)).rejects.toThrow('EIO');
    jest.restoreAllMocks();
    await move(pairs, key);
    expect(await contents()).toEqual({ 'done/a': 'a', 'done/b': 'b' });
  });
});

test('a folder whose name looks like a pattern is that folder', async () => {
  fs.mkdirSync(`${folder.root}/in [2027]`);
  folder.put('in [2027]/a.csv', 'a');
  expect(await list('in [2027]')).toEqual(['in [2027]/a.csv']);
});

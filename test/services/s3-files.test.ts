import { randomBytes } from 'node:crypto';
import {
  DeleteObjectCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
} from '@aws-sdk/client-s3';
import { Environment } from '../../src/nodes/environment';
import { listFilesNode } from '../../src/nodes/files/list-files';
import { moveFileNode } from '../../src/nodes/files/move-file';
import { readFileNode } from '../../src/nodes/files/read-file';
import { S3Object } from '../../src/nodes/files/s3-object';
import { writeFileNode } from '../../src/nodes/files/write-file';
import { s3Client } from '../../src/platform/system/s3';
import { startSeaweed } from '../support/services';
import { refusal, times, useFolder } from '../unit/files/folder';
import { zipOf } from '../unit/files/workbooks';

// Commits take turns within one process. Without that, they meet as those of several workers do.
jest.mock('../../src/nodes/files/write/lock', () => ({
  ...jest.requireActual<object>('../../src/nodes/files/write/lock'),
  inTurn: (_, work) => work(),
}));

const folder = useFolder({ readFileNode, writeFileNode });
let server: Awaited<ReturnType<typeof startSeaweed>>;
let environment: Environment;
let client: ReturnType<typeof s3Client>;

beforeAll(async () => {
  server = await startSeaweed();
  Object.assign(process.env, server.env);
  client = s3Client();
  environment = new Environment({ root: '/nowhere', allowedBuckets: [server.bucket] });
});
afterAll(async () => {
  client?.destroy();
  await environment?.close();
  await server?.stop();
});

const url = (key) => `s3://${server.bucket}/${key}`;
const read = (key, config = {}) => folder.read(url(key), undefined, config, { environment });
const write = (key, values, options = {}) => folder.write(url(key), values, { environment, ...options });
const put = (Key, Body) => client.send(new PutObjectCommand({ Bucket: server.bucket, Key, Body }));
const get = async (Key) =>
  Buffer.from(
    await (
      await client.send(new GetObjectCommand({ Bucket: server.bucket, Key }))
    ).Body!.transformToByteArray(),
  );

test.each(['csv', 'json', 'jsonl', 'xlsx'])(
  '%s is replaced by a run, added to once by each commit, and read',
  async (format) => {
    const key = `out/ö +${format}.${format}`;
    await write(key, [{ old: 'x' }], { lineage: 'earlier' });
    for (const n of [1, 2, 1, 2])
      await write(key, [{ a: `${n}`, ...(n === 2 && { b: 'é' }) }], { key: `${n}` });
    expect(await read(key)).toMatchObject([{ a: '1' }, { a: '2', b: 'é' }]);
  },
);

// Few, since SeaweedFS makes the writers of one object wait longer each time that they find it locked.
test('commits at the same time each add once', async () => {
  await Promise.all(times(6, (i) => write('many.jsonl', [i % 3], { key: `${i % 3}` })));
  expect((await read('many.jsonl')).sort()).toEqual([0, 1, 2]);
});

describe.each([[[]], [[0]]])('a commit after %j whose upload gets no answer adds once', (before) => {
  const { upload } = S3Object.prototype;
  const commit = (key, n) => write(key, [n], { key: `${n}` });
  const unanswered = (meanwhile) =>
    jest.spyOn(S3Object.prototype, 'upload').mockImplementationOnce(async function (this: S3Object, ...args) {
      await meanwhile(() => upload.apply(this, args));
      throw new Error('timed out');
    });

  test('if it went in', async () => {
    const key = `went-in-${before.length}.jsonl`;
    for (const n of before) await commit(key, n);
    unanswered((send) => send());
    await commit(key, 1);
    expect(await read(key)).toEqual([...before, 1]);
  });

  test('if another came first', async () => {
    const key = `overtaken-${before.length}.jsonl`;
    for (const n of before) await commit(key, n);
    unanswered(() => commit(key, 1));
    await commit(key, 2);
    expect(await read(key)).toEqual([...before, 1, 2]);
  });
});

test('a commit that lost its receipt is not made twice', async () => {
  await write('crash/a.jsonl', [1]);
  const Bucket = server.bucket;
  const { Contents } = await client.send(new ListObjectsV2Command({ Bucket, Prefix: 'crash/.fanfold/' }));
  const receipts = Contents!.filter(({ Key, Size }) => Size === 0 || Key!.endsWith('first'));
  expect(receipts).toHaveLength(2);
  for (const { Key } of receipts) await client.send(new DeleteObjectCommand({ Bucket, Key }));
  await write('crash/a.jsonl', [2], { key: 'next' });
  await write('crash/a.jsonl', [1]);
  expect(await read('crash/a.jsonl')).toEqual([1, 2]);
});

test('nothing is added to an object that something else changed', async () => {
  await write('changed.jsonl', [1]);
  await put('changed.jsonl', '7\n');
  await expect(write('changed.jsonl', [2], { key: 'b' })).rejects.toMatchObject(refusal(/has changed it/));
});

test('bytes of several ranges are copied', async () => {
  const content = randomBytes(9 * 2 ** 20);
  await put('in/scan.pdf', content);
  const scan = await read('in/scan.pdf', { format: 'binary' });
  await write('out/scan.pdf', [scan]);
  expect([scan.contentType, (await get('out/scan.pdf')).equals(content)]).toEqual(['application/pdf', true]);
});

test('a missing object, a bucket that is not allowed and a key that climbs are refused', async () => {
  await expect(read('missing.csv')).rejects.toMatchObject(refusal(/no such object/));
  await expect(read('../other/a.csv')).rejects.toMatchObject(refusal(/"\.\."/));
  await expect(folder.read(url('a.csv'))).rejects.toMatchObject(refusal(/--allow-bucket/));
  await expect(folder.write(url('a.csv'), [1])).rejects.toMatchObject(refusal(/--allow-bucket/));
});

describe('a drop folder', () => {
  const context = (more?) =>
    folder.context({
      environment: new Environment({ root: folder.root, allowedBuckets: [server.bucket] }),
      ...more,
    });
  const list = async (pattern) =>
    (await (listFilesNode as any).run({ path: url(pattern) }, context())).map(({ path }) =>
      path.slice(url('').length),
    );
  const move = (from, to, key = from) =>
    (moveFileNode as any).batch.commit(
      { shared: {}, lineage: key, pages: () => [[{ from, to }]] },
      context({ idempotencyKey: key }),
    );

  test('is listed, and its packed files are read', async () => {
    for (const key of ['a', 'b']) await write('drop/a.csv.gz', [{ n: key }], { key });
    await put('drop/sub/b.zip', await zipOf({ 'b.xml': '<r><o>1</o></r>' }));
    expect([await list('drop'), await list('drop/**'), await list('d*p/*/*.zip')]).toEqual([
      ['drop/a.csv.gz'],
      ['drop/a.csv.gz', 'drop/sub/b.zip'],
      ['drop/sub/b.zip'],
    ]);
    expect([await read('drop/a.csv.gz'), await read('drop/sub/b.zip', { rows: 'r.o' })]).toEqual([
      [{ n: 'a' }, { n: 'b' }],
      ['1'],
    ]);
    await expect(read('drop/*.gz')).rejects.toMatchObject(refusal(/listFiles/));
  });

  test('of more than a page of objects is listed whole', async () => {
    const keys = times(1100, (n) => `many/${String(n).padStart(4, '0')}`);
    for (let at = 0; at < keys.length; at += 50)
      await Promise.all(keys.slice(at, at + 50).map((key) => put(key, 'x')));
    expect(await list('many/*')).toEqual(keys);
  });

  test('files move into, within and out of a bucket, and replace nothing', async () => {
    folder.put('a.txt', 'one');
    await put('moved/taken.txt', 'other');
    await move('a.txt', url('moved/in/'));
    await expect(move(url('moved/in/a.txt'), url('moved/taken.txt'))).rejects.toMatchObject(
      refusal(/exists already/),
    );
    jest.spyOn(S3Object.prototype, 'remove').mockRejectedValueOnce(new Error('cut short'));
    await expect(move(url('moved/in/a.txt'), url('moved/done/'))).rejects.toThrow('cut short');
    await move(url('moved/in/a.txt'), url('moved/done/'), 'a retry');
    await move(url('moved/done/a.txt'), 'back/');
    expect([await list('moved/**'), folder.text('back/a.txt')]).toEqual([['moved/taken.txt'], 'one']);
  });
});

import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { S3Driver } from '../../../src/platform/store/s3';

/** When each key was written. As on R2, a key takes one write a second. */
const writtenAt = new Map<string, number>();
let puts = 0;
let refusals = 0;
const server = createServer(async (request, response) => {
  await request.toArray();
  const key = request.url!.split('?')[0];
  const at = writtenAt.get(key);
  if (request.method === 'HEAD')
    return response
      .writeHead(at ? 200 : 404, at ? { 'last-modified': new Date(at).toUTCString() } : {})
      .end();
  if (refusals-- > 0 || (at && Date.now() - at < 1000)) return response.writeHead(429).end();
  puts++;
  writtenAt.set(key, Date.now());
  response.end();
});

const env = { ...process.env };
let drivers: S3Driver[];
const content = Buffer.from('page');

beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  Object.assign(process.env, {
    AWS_ENDPOINT_URL_S3: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    AWS_ACCESS_KEY_ID: 'test',
    AWS_SECRET_ACCESS_KEY: 'test',
    AWS_MAX_ATTEMPTS: '1',
  });
  drivers = [new S3Driver('s3://bucket'), new S3Driver('s3://bucket')];
});
beforeEach(() => {
  writtenAt.clear();
  puts = refusals = 0;
});
afterAll(() => {
  for (const driver of drivers) driver.close();
  server.close();
  process.env = env;
});

test('equal values are written once, whether they come together or in turn', async () => {
  await Promise.all(Array.from({ length: 40 }, () => drivers[0].put('equal', content)));
  await drivers[0].put('equal', content);
  expect(puts).toBe(1);
});

test('a write that is throttled is done once the object is there, whoever wrote it', async () => {
  refusals = 1;
  await drivers[0].put('shared', content);
  refusals = 1;
  await drivers[1].put('shared', content);
  expect(puts).toBe(1);
});

test('an object that has been pruned, or is old enough to be, is written again', async () => {
  await drivers[0].put('pruned', content);
  writtenAt.clear();
  await drivers[0].put('pruned', content);
  writtenAt.set('/bucket/pruned', Date.now() - 45_000);
  await drivers[0].put('pruned', content);
  expect(puts).toBe(3);
});

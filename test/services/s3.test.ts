import { createHash, randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { S3Driver } from '../../src/platform/store/s3';
import { freePort, startSeaweed } from '../support/services';

let server: Awaited<ReturnType<typeof startSeaweed>>;
const drivers: S3Driver[] = [];

beforeAll(async () => {
  server = await startSeaweed();
});
afterAll(async () => {
  for (const driver of drivers) driver.close();
  await server?.stop();
});

function open(path: string, env = {}) {
  Object.assign(process.env, server.env, env);
  drivers.push(new S3Driver(`s3://${path}`));
  return drivers.at(-1)!;
}

const keyOf = (content: Buffer | string) => createHash('sha256').update(content).digest('hex');

async function keysIn(driver: S3Driver) {
  const keys: string[] = [];
  for await (const { key } of driver.list()) keys.push(key);
  return keys.sort();
}

test('puts, gets, renews and deletes an object', async () => {
  const driver = open(`${server.bucket}/one`);
  const content = randomBytes(5_000_000);
  const key = keyOf(content);
  expect([await driver.get(key), await driver.stat(key)]).toEqual([undefined, undefined]);

  await driver.put(key, content);
  expect((await driver.get(key))!.equals(content)).toBe(true);
  const first = (await driver.stat(key))!;
  expect(first).toMatchObject({ key, bytes: content.length });

  await sleep(1100);
  await open(`${server.bucket}/one`).put(key, content);
  expect((await driver.stat(key))!.modifiedAt.getTime()).toBeGreaterThan(first.modifiedAt.getTime());

  await driver.delete(key);
  await driver.delete(key);
  expect(await driver.get(key)).toBeUndefined();
});

test('lists more than a page of its own objects, and nothing else', async () => {
  const driver = open(`${server.bucket}/many/`);
  const keys = Array.from({ length: 1010 }, (_, i) => keyOf(String(i))).sort();
  for (let i = 0; i < keys.length; i += 50) {
    await Promise.all(keys.slice(i, i + 50).map((key) => driver.put(key, Buffer.from('x'))));
  }
  await driver.put('notes.txt', Buffer.from('x'));
  for (const prefix of ['many/inner', 'many-more']) {
    await open(`${server.bucket}/${prefix}`).put(keyOf(prefix), Buffer.from('x'));
  }
  expect(await keysIn(driver)).toEqual(keys);
  expect(await keysIn(open(server.bucket))).toEqual([]);
});

test('a store that cannot be reached is an error, never a missing object', async () => {
  const key = keyOf('x');
  await expect(open('no-such-bucket').get(key)).rejects.toThrow(/bucket/);
  await expect(open(server.bucket, { AWS_SECRET_ACCESS_KEY: 'wrong' }).get(key)).rejects.toThrow(/signature/);
  const closed = { AWS_ENDPOINT_URL_S3: `http://127.0.0.1:${await freePort()}` };
  await expect(open(server.bucket, closed).get(key)).rejects.toThrow(/ECONNREFUSED/);
  expect(() => open('')).toThrow(/names no bucket/);
});

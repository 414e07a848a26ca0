import fs from 'node:fs';
import path from 'node:path';
import { DirectoryDriver } from '../../../src/platform/store/directory';
import { Objects } from '../../../src/platform/store/objects';
import { until } from '../../support/fanfold';
import { range } from '../../support/pipelines';
import { scratchStore } from '../../support/store';

const { folder } = scratchStore();
const newLocation = () => path.join(fs.mkdtempSync(path.join(folder, 'case-')), 'volume', 'store');
const texts = range(100).map(String);

test('a new store is empty, and its first pages make its folder', async () => {
  const objects = new Objects(new DirectoryDriver(newLocation()));
  await expect(objects.get('0'.repeat(64))).rejects.toThrow(/is missing/);
  const keys = await Promise.all(texts.map((text) => objects.put(text)));
  expect(await Promise.all(keys.map((key) => objects.get(key)))).toEqual(texts);
});

describe.each([
  ['its folder', '.'],
  ['the folder above it', '..'],
])('when a store loses %s', (_, lost) => {
  function takeAway(location: string) {
    const target = path.join(location, lost);
    fs.renameSync(target, `${target}.away`);
    return () => fs.renameSync(`${target}.away`, target);
  }

  test.each(['written', 'read'])('one that was %s says so, and starts no second store', async (use) => {
    const location = newLocation();
    const writer = new Objects(new DirectoryDriver(location));
    const key = await writer.put('1');
    const objects = use === 'written' ? writer : new Objects(new DirectoryDriver(location));
    if (use === 'read') await objects.get(key);
    takeAway(location);
    await expect(objects.put('2')).rejects.toThrow(/cannot be written: its folder is gone/);
    await expect(objects.get(key)).rejects.toThrow(/cannot be read: its folder is gone/);
    expect(fs.existsSync(location)).toBe(false);
  });

  test('a worker waits for it, and every page ends in the one store', async () => {
    const location = newLocation();
    const driver = new DirectoryDriver(location);
    const objects = new Objects(driver, () => {});
    const before = await objects.put('1');
    const bringBack = takeAway(location);
    const [put, get] = [jest.spyOn(driver, 'put'), jest.spyOn(driver, 'get')];
    const waiting = Promise.all([objects.put('2'), objects.get(before)]);
    await Promise.race([waiting, until(() => put.mock.calls.length > 1 && get.mock.calls.length > 1)]);
    bringBack();
    const [during, read] = await waiting;
    expect([read, await objects.get(during)]).toEqual(['1', '2']);
  });
});

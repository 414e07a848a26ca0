import { createHash, randomBytes } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { defaultPayloadConverter } from '@temporalio/common';
import { aesGcmCodec } from '../../src/platform/codecs/aes-gcm';
import { pageCodec } from '../../src/platform/codecs/pages';
import { loadCodecs } from '../../src/platform/hosting/codecs';
import { openStore } from '../../src/engine/log/results';
import { keysIn, sweep } from '../../src/platform/store/sweep';
import { materialize } from '../../src/platform/values/collection';
import { range } from '../support/pipelines';
import { scratchStore } from '../support/store';

const [old, fresh] = [randomBytes(32), randomBytes(32)];
const payload = defaultPayloadConverter.toPayload('a secret');
const textOf = ([decoded]: any[]) => defaultPayloadConverter.fromPayload(decoded);

describe('aesGcmCodec', () => {
  test('reads what an earlier key wrote, and writes with the current one', async () => {
    const before = aesGcmCodec({ keys: { old } });
    const after = aesGcmCodec({ keys: { old: old.toString('base64'), fresh }, current: 'fresh' });
    expect(textOf(await after.decode(await before.encode([payload])))).toBe('a secret');
    expect(textOf(await after.decode([payload]))).toBe('a secret');
    await expect(before.decode(await after.encode([payload]))).rejects.toThrow(/key "fresh", which is not/);
  });

  test('never writes the same twice, and notices any change', async () => {
    const codec = aesGcmCodec({ keys: { old } });
    const [one, other] = await codec.encode([payload, payload]);
    expect(one.data).not.toEqual(other.data);
    for (const at of range(one.data!.length)) {
      const changed = Buffer.from(one.data!);
      changed[at] ^= 1;
      for (const data of [changed, one.data!.subarray(0, at)])
        await expect(codec.decode([{ ...one, data }])).rejects.toMatchObject({ code: 'CODEC' });
    }
  });

  test.each([
    [{ keys: { a: undefined } }, /"a" has 0 bytes/],
    [{ keys: { a: old.toString('hex') } }, /"a" has 48 bytes/],
    [{ keys: { old, fresh } }, /"current".*old, fresh/],
    [{ keys: { old }, current: 'new' }, /"current"/],
    [{ keys: {} }, /there are none/],
  ])('refuses bad keys (%#)', (options, message) => expect(() => aesGcmCodec(options)).toThrow(message));
});

test.each([{}, [{ encode() {} }], [null], 'no-such-codec'])('%j is refused as codecs', async (given) => {
  await expect(loadCodecs(given as any)).rejects.toMatchObject({ code: 'CODEC' });
});

describe('a store with a codec', () => {
  const rows = range(3000).map((id) => ({ id, note: `a secret ${'x'.repeat(200)}` }));
  const withKey = (folder: string, key: Buffer) =>
    openStore(folder, { codec: pageCodec([aesGcmCodec({ keys: { key } })]) });
  const filesIn = (folder: string) =>
    (fs.readdirSync(folder, { recursive: true }) as string[]).filter((name) => name.includes(path.sep));
  const [first, second] = [scratchStore(), scratchStore()];

  test('gives nothing away by content or by name, and reads pages from before', async () => {
    const store = await withKey(first.folder, old);
    const packed = await store.packValue(rows, 0);
    const key = await store.write('a secret');
    for (const file of filesIn(first.folder)) {
      const content = fs.readFileSync(path.join(first.folder, file));
      expect(content.includes('secret')).toBe(false);
      expect(path.basename(file)).toBe(createHash('sha256').update(content).digest('hex'));
    }
    expect(await materialize((await store.unpack(packed)) as any)).toEqual(rows);

    const plainKey = await first.store.write('a secret');
    expect(new Set([key, plainKey, await store.write('a secret')]).size).toBe(3);
    expect(await store.read(plainKey)).toBe('a secret');
    await expect(first.store.read(key)).rejects.toThrow(/--codec/);
    await expect((await withKey(first.folder, fresh)).read(key)).rejects.toMatchObject({ code: 'STORE' });
  });

  test('is swept through its encoded pages, and not at all without the codec', async () => {
    const store = await withKey(second.folder, old);
    const packed = await store.packValue(rows, 0);
    const roots = keysIn(JSON.stringify(packed));
    await Promise.all([store.write('unused'), second.store.write('unused')]);
    const files = filesIn(second.folder);
    const options = { before: Date.now() + 9999, namespaceId: 'a' };

    await expect(sweep(second.store.objects, roots, options)).rejects.toThrow(/codec/);
    await expect(sweep(second.store.objects, [], options)).rejects.toThrow(/codec/);
    await expect(sweep((await withKey(second.folder, fresh)).objects, roots, options)).rejects.toThrow(
      /codec/,
    );
    expect(filesIn(second.folder)).toEqual(files);

    expect(await sweep(store.objects, roots, options)).toMatchObject({ deleted: 2 });
    expect(await materialize((await store.unpack(packed)) as any)).toEqual(rows);
  });
});

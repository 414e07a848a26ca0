import { buffer } from 'node:stream/consumers';
import { Secrets } from '../../../src/engine/item/secrets';

const SECRET = 'tökén-1234';
const MIB = 2 ** 20;

test.each([0, 5, 2 * MIB - 2 ** 17 - 4, MIB - 4, 2 * MIB - 4, 3 * MIB])(
  'a secret at byte %i of some content is hidden, and the rest is as it was',
  async (at) => {
    const noise = Buffer.alloc(3 * MIB, Buffer.from([0xff, 0, 0x80]));
    const around = (text: string) =>
      Buffer.concat([noise.subarray(0, at), Buffer.from(text), noise.subarray(at)]);
    const warn = jest.fn();
    const store = new Secrets(new Map([['KEY', SECRET]])).screenBytes(buffer as any, warn);
    const stored: any = await store([around(SECRET)], { contentType: 'image/png' });
    expect([around('***').equals(stored), warn.mock.calls.length]).toEqual([true, 1]);
  },
);

test('a secret in UTF-16 is hidden too', async () => {
  const store = new Secrets(new Map([['KEY', SECRET]])).screenBytes(buffer as any, () => {});
  const stored: any = await store([Buffer.from(`a ${SECRET} b`, 'utf16le')], { contentType: 'text/csv' });
  expect(stored.toString('latin1').replaceAll('\0', '')).toBe('a *** b');
});

import fc from 'fast-check';
import { Context, overlap } from '../../../src/formats/dataflow/context';

const written = (data: any, path: string, value: any) => {
  const context = new Context({ data });
  context.set(path, value);
  return context.root.data;
};

test.each([
  [{}, 'data.a.b', { a: { b: 1 } }],
  [{}, 'data.a.2.b', { a: [null, null, { b: 1 }] }],
  [{}, 'data.a.#2', { a: { 2: 1 } }],
  [{}, 'data.##x', { '#x': 1 }],
  [{ a: {} }, 'data.a.0', { a: { 0: 1 } }],
  [{ a: [null] }, 'data.a.0.b', { a: [{ b: 1 }] }],
  [{ a: null }, 'data.a.b', { a: null }],
  [{ a: 'text' }, 'data.a.b', { a: 'text' }],
  [{ a: [] }, 'data.a.length', { a: [] }],
  [{ a: [] }, 'data.a.-1', { a: [] }],
])('on %j, a write to %s gives %j', (data, path, expected) => {
  expect(written(data, path, 1)).toEqual(expected);
});

test('__proto__ and constructor are keys like any other', () => {
  const context = new Context({ data: {} });
  expect(context.get('data.constructor')).toBeUndefined();
  context.set('data.__proto__.polluted', 1);
  context.snapshot();
  context.set('data.constructor.name', 2);
  expect(JSON.stringify(context.root)).toBe('{"data":{"__proto__":{"polluted":1},"constructor":{"name":2}}}');
  expect(({} as any).polluted).toBeUndefined();
});

test('a write that would fill the memory is refused by its limit', () => {
  expect(() => written({}, 'data.byId.4000000000', 1)).toThrow(/limit.*#4000000000/);
  let doubled: any = 'x'.repeat(10_000);
  for (let times = 0; times < 60; times++) doubled = [doubled, doubled];
  expect(() => written({}, 'data.a', doubled)).toThrow(/limit of 128 MiB/);
  expect(() => written({}, 'data.a', JSON.parse('['.repeat(300) + ']'.repeat(300)))).toThrow(
    /limit of 200 levels/,
  );
});

test('paths overlap by whole segments', () => {
  expect([overlap('a.b', 'a'), overlap('a', 'a.b'), overlap('a.#1', 'a.1')]).toEqual([true, true, true]);
  expect([overlap('a.b', 'a.bc'), overlap('a.b.c', 'a.c')]).toEqual([false, false]);
});

test('no write reaches the first root, a snapshot or a Change, and the edits replay to the same context', () => {
  const path = fc
    .array(fc.constantFrom('a', 'b', '0', '1'), { minLength: 1, maxLength: 3 })
    .map((keys) => keys.join('.'));
  const operation = fc.tuple(
    fc.constantFrom('set', 'copy', 'wrap', 'remove', 'snapshot'),
    path,
    path,
    fc.nat(9),
  );
  const holds = fc.property(fc.array(operation, { maxLength: 30, size: 'max' }), (operations) => {
    const first = { a: { b: [{}] } };
    const context = new Context(first);
    const held: [unknown, string][] = [];
    const hold = (value: unknown) => held.push([value, JSON.stringify(value)]);
    hold(first);
    for (const [kind, to, from, number] of operations) {
      const found = context.get(from) ?? null;
      if (kind === 'snapshot') hold(context.snapshot());
      else if (kind === 'remove') hold(context.remove(to));
      else hold(context.set(to, { set: number, copy: found, wrap: { b: found } }[kind]));
    }
    for (const [value, text] of held) expect(JSON.stringify(value)).toBe(text);
    const replayed = new Context(first);
    replayed.replay(JSON.parse(JSON.stringify(context.edits)));
    expect(JSON.stringify(replayed.root)).toBe(JSON.stringify(context.root));
  });
  fc.assert(holds, { seed: 1, numRuns: 500 });
});

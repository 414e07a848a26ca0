import { codes, map, mark, run, task, workflow } from './driver';

const mapped = (data: object, ...mappings: unknown[]) =>
  run(workflow([map('t', mappings, { continue_on_error: true })]), { message: { data } });
const parsedXml = (payload: unknown) =>
  run(workflow([task('t', 'parse_xml', { source: 'payload', target: 'doc' })]), { message: { payload } });

describe('map', () => {
  test('on_null and unset remove, and record nothing for what is absent', async () => {
    const { data, audit } = await mapped(
      { a: 1, b: 2, list: [1, 2, 3] },
      { path: 'data.a', logic: { var: 'data.none' }, on_null: 'unset' },
      { path: 'data.b', logic: null },
      { path: 'data.list.0', unset: true },
      { path: 'data.none.deeper', unset: true },
    );
    expect(data).toEqual({ b: 2, list: [2, 3] });
    expect(audit[0].changes).toEqual([
      { path: 'data.a', old_value: 1, new_value: null, removed: true },
      { path: 'data.list.0', old_value: 1, new_value: null, removed: true },
    ]);
  });

  test('an object is merged into a root one level deep, and the Change holds the result', async () => {
    const { data, audit } = await mapped(
      { a: { x: 1 }, b: 1 },
      { path: 'data', logic: { a: { y: 2 }, c: 3 } },
    );
    expect(data).toEqual({ a: { y: 2 }, b: 1, c: 3 });
    expect(audit[0].changes).toEqual([
      { path: 'data', old_value: { a: { x: 1 }, b: 1 }, new_value: { a: { y: 2 }, c: 3 } },
    ]);
    expect((await mapped({ a: 1 }, { path: 'data', logic: [1] })).data).toEqual([1]);
  });

  test('one $ is dropped from a template key', async () => {
    const { data } = await mapped(
      {},
      { path: 'data.a', logic: { $cat: [1] } },
      { path: 'data.b', logic: { $$ref: 1 } },
    );
    expect(data).toEqual({ a: { cat: [1] }, b: { $ref: 1 } });
  });

  test('an array can be extended by itself, and a null target becomes an array', async () => {
    const { data } = await mapped(
      { list: null },
      { path: 'data.list', logic: [1], mode: 'append' },
      { path: 'data.list', logic: { var: 'data.list' }, mode: 'extend' },
    );
    expect(data.list).toEqual([[1], [1]]);
  });

  test.each([
    [{ path: { cat: ['da', 'ta'] }, unset: true }, /root/],
    [{ path: { '+': [1, 1] }, logic: 1 }, /must give a string/],
    [{ path: 'data.list', logic: 1, mode: 'extend' }, /needs an array/],
    [{ path: 'data.a', logic: { throw: 'no' } }, /no/],
  ])('a mapping that fails is logged and passed over: %j', async (failing, reason) => {
    const { data, audit, logs } = await mapped({ key: 'b' }, failing, {
      path: { cat: ['data.', { var: 'data.key' }] },
      logic: 1,
    });
    expect([data, audit[0].status]).toEqual([{ key: 'b', b: 1 }, 500]);
    expect(logs).toEqual([expect.stringMatching(reason)]);
  });
});

test('log prints its fields in name order, and never fails', async () => {
  const { logs, audit } = await run(
    workflow([
      task('a', 'log', {
        message: { cat: ['n is ', { var: 'data.n' }] },
        fields: { z: [1], a: 'text', bad: { throw: 'x' } },
      }),
      task('b', 'log', { message: { throw: 'x' }, level: 'error' }),
    ]),
    { message: { data: { n: 4 } } },
  );
  expect(logs).toEqual(['info: n is 4 [a=text, bad=<eval error>, z=[1]]', 'error: <eval error>']);
  expect(audit).toMatchObject([
    { status: 200, changes: [] },
    { status: 200, changes: [] },
  ]);
});

test('a rule may compute its message and compare with a secret, which stays out of its errors', async () => {
  const rules = [
    {
      logic: { '===': [{ var: 'data.token' }, { secret: 'KEY' }] },
      message: { cat: ['bad ', { var: 'data.token' }] },
    },
    { logic: { throw: { secret: 'KEY' } }, message: 'unused' },
  ];
  const result = await run(
    workflow([task('v', 'validate', { rules }, { halt_on: 'failure' }), mark('after')]),
    {
      message: { data: { token: 'guess' } },
      secrets: { KEY: 'open-sesame' },
    },
  );
  expect(result.errors).toMatchObject([
    { code: 'VALIDATION_ERROR', message: 'bad guess', path: null },
    { code: 'EVALUATION_ERROR' },
  ]);
  expect(result.data.after).toBeUndefined();
  expect(result.stored()).not.toContain('open-sesame');
});

describe('parse_xml', () => {
  test.each([
    ['<r><a>1</a><b/><a>2</a><a x="y"/></r>', { a: [{ $text: '1' }, { $text: '2' }, { '@x': 'y' }], b: {} }],
    ['\ufeff<?xml version="1.0"?>\r\n<r>\r\n  <!-- note --><a> 007 </a>\r\n</r>', { a: { $text: '007' } }],
    ['<r>&#233;&amp;lt;<![CDATA[ <&amp;>]]></r>', { $text: 'é&lt; <&amp;>' }],
    ['<r xmlns:n="u"><n:a n:b="true"/></r>', { '@xmlns:n': 'u', 'n:a': { '@n:b': 'true' } }],
    [
      '<r><__proto__>1</__proto__><toString/></r>',
      JSON.parse('{"__proto__": {"$text": "1"}, "toString": {}}'),
    ],
  ])('reads %j', async (xml, expected) => {
    expect(JSON.stringify((await parsedXml(xml)).data.doc)).toBe(JSON.stringify(expected));
  });

  test.each(['', 'text', '<a><b></a>', '<a/><b/>', null])('refuses %j', async (xml) => {
    const result = await parsedXml(xml);
    expect(codes(result)).toEqual(['VALIDATION_ERROR', 'WORKFLOW_ERROR']);
    expect(result.errors[0].message).toMatch(/^Task t error: Validation error: /);
  });
});

test('parse_json reads a part of the payload, and keeps long integers exact', async () => {
  const parse = (source: string) => task(source, 'parse_json', { source, target: source });
  const { data } = await run(workflow([parse('payload.body'), parse('absent')]), {
    message: { payload: { body: '{"id": 12345678901234567890}' } },
  });
  expect(data).toEqual({ payload: { body: { id: '12345678901234567890' } }, absent: null });
});

test('publishing looks for a literal key first, and sorts keys except in compact JSON', async () => {
  const { data } = await run(
    workflow([
      task('a', 'publish_json', { source: 'a.b', target: 'compact' }),
      task('b', 'publish_json', { source: 'a.b', target: 'pretty', pretty: true }),
      task('c', 'publish_xml', { source: 'data.names', target: 'xml' }),
    ]),
    {
      message: {
        data: { 'a.b': { z: 1, a: 2 }, a: { b: 0 }, names: { 9: 1, 10: 1, '': 1, '-a': 1, '😀': 1 } },
      },
    },
  );
  expect([data.compact, data.pretty]).toEqual(['{"z":1,"a":2}', '{\n  "a": 2,\n  "z": 1\n}']);
  expect(data.xml).toBe('<root><_element>1</_element><_a>1</_a><_10>1</_10><_9>1</_9><_>1</_></root>');
});

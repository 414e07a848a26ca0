import { execFileSync, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { times, useFolder } from '../unit/files/folder';

// The Parquet libraries are ES modules, which jest cannot load, so both sides run in a child process.
const PROJECT = join(__dirname, '../..');
const READ = `
  const { readFileNode } = require('./dist/nodes/files/read-file');
  const collect = async (pages) => {
    const rows = [];
    for await (const page of pages) rows.push(...page);
    return rows;
  };
  readFileNode
    .run({ path: 't.parquet' }, { environment: { root: process.argv[1] }, collect, signal: new AbortController().signal, setMetadata() {} })
    .catch(({ code, message }) => ({ code, message }))
    .then((result) => console.log(JSON.stringify(result)));`;

const folder = useFolder({});
const read = () =>
  JSON.parse(execFileSync(process.execPath, ['-e', READ, folder.root], { cwd: PROJECT, encoding: 'utf8' }));

function write(options: string) {
  const script = `
    import { gzipSync } from 'node:zlib';
    import { parquetWriteFile } from 'hyparquet-writer';
    parquetWriteFile({ filename: process.argv[1], ${options} });`;
  const args = ['--input-type=module', '-e', script, folder.at('t.parquet')];
  expect(spawnSync(process.execPath, args, { cwd: PROJECT, encoding: 'utf8' }).stderr).toBe('');
}

test('each type keeps its digits and its meaning', () => {
  write(`
    schema: [
      { name: 'root', num_children: 7 },
      ...[
        { name: 'id', type: 'INT64' },
        { name: 'name', type: 'BYTE_ARRAY', converted_type: 'UTF8' },
        { name: 'day', type: 'INT32', converted_type: 'DATE' },
        { name: 'at', type: 'INT64', converted_type: 'TIMESTAMP_MICROS' },
        { name: 'price', type: 'INT64', converted_type: 'DECIMAL', scale: 2, precision: 18 },
        { name: 'big', type: 'FIXED_LEN_BYTE_ARRAY', type_length: 16, converted_type: 'DECIMAL', scale: 2, precision: 38 },
        { name: 'ratio', type: 'DOUBLE' },
      ].map((column) => ({ ...column, repetition_type: 'OPTIONAL' })),
    ],
    columnData: [
      { name: 'id', data: [1n, 9007199254740993n] },
      { name: 'name', data: ['Bö', null] },
      { name: 'day', data: [new Date('2024-02-29'), null] },
      { name: 'at', data: [1704164645000000n, -1n] },
      { name: 'price', data: [1999n, -5n] },
      { name: 'big', data: [-1234567890123456789012n, null] },
      { name: 'ratio', data: [0.5, NaN] },
    ]`);
  expect(read()).toEqual([
    {
      id: 1,
      name: 'Bö',
      day: '2024-02-29',
      at: '2024-01-02T03:04:05.000Z',
      price: 19.99,
      big: '-12345678901234567890.12',
      ratio: 0.5,
    },
    {
      id: '9007199254740993',
      name: null,
      day: null,
      at: '1969-12-31T23:59:59.999999Z',
      price: -0.05,
      big: null,
      ratio: null,
    },
  ]);
});

test('times, infinities and nested columns', () => {
  write(`
    schema: [
      { name: 'root', num_children: 7 },
      ...[
        { name: 'ms', type: 'INT32', converted_type: 'TIME_MILLIS' },
        { name: 'ns', type: 'INT64', logical_type: { type: 'TIME', unit: 'NANOS', isAdjustedToUTC: false } },
        { name: 'local', type: 'INT64', logical_type: { type: 'TIMESTAMP', unit: 'MICROS', isAdjustedToUTC: false } },
        { name: 'utc', type: 'INT64', converted_type: 'TIMESTAMP_MICROS' },
        { name: 'day', type: 'INT32', converted_type: 'DATE' },
        { name: 'prices', converted_type: 'LIST', num_children: 1 },
        { name: 'list', repetition_type: 'REPEATED', num_children: 1 },
        { name: 'element', type: 'INT64', converted_type: 'DECIMAL', scale: 4, precision: 18 },
        { name: 'shop', num_children: 1 },
        { name: 'opens', type: 'INT64', converted_type: 'TIME_MICROS' },
      ].map((column) => ({ repetition_type: 'OPTIONAL', ...column })),
    ],
    columnData: [
      { name: 'ms', data: [25500250, 86400000] },
      { name: 'ns', data: [1n, null] },
      { name: 'local', data: [1704164645000000n, 2n ** 63n - 1n] },
      { name: 'utc', data: [1n - 2n ** 63n, -(2n ** 63n)] },
      { name: 'day', data: [2 ** 31 - 1, 0] },
      { name: 'prices', data: [[123456789012345678n, null], []] },
      { name: 'shop', data: [{ opens: 25500000000n }, null] },
    ]`);
  expect(read()).toEqual([
    {
      ms: '07:05:00.250',
      ns: '00:00:00.000000001',
      local: '2024-01-02T03:04:05.000',
      utc: null,
      day: null,
      prices: ['12345678901234.5678', null],
      shop: { opens: '07:05:00' },
    },
    { ms: '24:00:00', ns: null, local: null, utc: null, day: '1970-01-01', prices: [], shop: null },
  ]);
});

test('a row group that does not fit the heap is read in slices, or refused', () => {
  const column = (length) =>
    `columnData: [{ name: 'n', type: 'INT32', data: Array.from({ length: ${length} }, (_, n) => n >> 14) }]`;
  const count = READ.replace('rows.push(...page)', 'for (const { n } of page) rows[n] = (rows[n] ?? 0) + 1');
  const run = () =>
    JSON.parse(
      execFileSync(process.execPath, ['--max-old-space-size=32', '-e', count, folder.root], {
        cwd: PROJECT,
        encoding: 'utf8',
      }),
    );
  write(`rowGroupSize: 1e7, pageSize: 40000, ${column(2 ** 19)}`);
  expect(run()).toEqual(times(32, () => 2 ** 14));
  write(`rowGroupSize: 1e7, pageSize: 1e9, ${column(2 ** 21)}`);
  expect(run()).toMatchObject({ code: 'LIMIT' });
});

test.each(['UNCOMPRESSED', 'SNAPPY', 'GZIP'])('row groups that are %s', (codec) => {
  write(`
    codec: '${codec}', compressors: { GZIP: gzipSync }, rowGroupSize: 2500,
    columnData: [{ name: 'n', type: 'INT32', data: Array.from({ length: 6000 }, (_, n) => n) }]`);
  expect(read()).toEqual(times(6000, (n) => ({ n })));
});

test.each(['', 'a', 'id,name\n1,Ana\n', 'PAR1\xff\xff\xff\xff\x04\0\0\0PAR1'])('%j is refused', (content) => {
  folder.put('t.parquet', Buffer.from(content, 'latin1'));
  expect(read()).toEqual({ code: 'FILE', message: expect.stringMatching(/^t.parquet: .*Parquet file/) });
});

import { readFileNode } from '../../../src/nodes/files/read-file';
import { evaluate } from '../expressions/evaluate';
import { refusal, times, useFolder } from './folder';

const folder = useFolder({ readFileNode });
const read = (content, config?) => folder.read('t.xml', content, { rows: 'r.o', ...config });

test.each<[string, unknown]>([
  ['<o id="1"><zip>007</zip><line>a</line><none/></o>', { '@id': '1', zip: '007', line: ['a'], none: '' }],
  ['<o>\n  <a>1</a>\n  <b/>\n  <a>\n    2 3\n  </a>\n</o>', { a: ['1', '2 3'], b: '' }],
  ['<o unit="kg"> 5 &amp; &#xe9;<!-- no --></o>', { '@unit': 'kg', '#text': ' 5 & é' }],
  ['<o>\n  <![CDATA[ <b>\n]]>\n</o>', ' <b>\n'],
  [
    '<o xmlns:x="urn:x"><x:line>1</x:line><__proto__>2</__proto__></o>',
    JSON.parse('{"x:line":["1"],"__proto__":"2"}'),
  ],
])('%j, in a file and in fromXML', async (element, value) => {
  const text = `<?xml version="1.0"?>\n<r><other><o>no</o></other>${element}</r>`;
  expect(await read(text, { arrays: ['line'] })).toEqual([value]);
  expect(await evaluate('fromXML($text, {arrays: ["line"]}).r.o', { text })).toEqual(value);
  expect((await read(text, { rows: undefined, arrays: ['line'] })).r.o).toEqual(value);
});

test('rows are streamed, under any prefix and in the encoding that the file declares', async () => {
  const rows = times(20_000, (n) => `é${n}`);
  const body = `<s:r>${rows.map((row) => `<s:o>${row}</s:o>`).join('')}</s:r>`;
  expect(await read(Buffer.from(`<?xml version="1.0" encoding="ISO-8859-1"?>${body}`, 'latin1'))).toEqual(
    rows,
  );
  expect(await read(Buffer.from(`\uFEFF${body}`, 'utf16le'))).toEqual(rows);
});

test.each(['<r/>', '<r><count>0</count></r>'])('%s has no rows', async (text) => {
  expect(await read(text, { rows: 'r.order' })).toEqual([]);
});

test.each<[string, RegExp]>([
  ['', /empty/],
  ['<r><o>1</o>\n<o>', /line 2: .*cut off/],
  ['<r><o>1</r>', /not valid XML/],
  ['<!DOCTYPE r [<!ENTITY e SYSTEM "t.xml">]><r><o>&e;</o></r>', /entity/],
  ['<!DOCTYPE r [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><r><o>&b;</o></r>', /entity/],
  ['<r><items><item><a/></item><item><a/></item></items></r>', /it has "items"/],
  ['<r><O>1</O></r>', /it has "O"/],
  ['<r><error>denied</error></r>', /it has "error"/],
  ['<r><item/><item/></r>', /it has "item"/],
  ['<x><r><o/></r></x>', /Did you mean "x.r.o"/],
  ['<html><p/></html>', /it has "html"/],
  ['<a>'.repeat(200), /nested/],
])('%j is refused', async (text, message) => {
  await expect(read(text)).rejects.toMatchObject(refusal(message));
});

test('an element is limited in size', async () => {
  await expect(read(`<r><o>${'x'.repeat(17 * 2 ** 20)}</o></r>`)).rejects.toMatchObject(
    refusal(/16 MiB/, 'LIMIT'),
  );
});

test.each(['<r><status>ok</status><errors/></r>', '<r><days><day>1</day><day>2</day></days></r>'])(
  '%s has no rows',
  async (text) => {
    expect(await read(text)).toEqual([]);
  },
);

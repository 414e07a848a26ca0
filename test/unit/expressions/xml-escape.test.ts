import fc from 'fast-check';
import { SaxesParser } from 'saxes';
import { compileTemplate } from '../../../src/language/expressions/template';

const fill = (template: string, value: string) =>
  compileTemplate(template, { xml: true }).evaluate({ get: () => value } as any) as string;

test('a value that is put into XML reads back as it was', () => {
  const awkward = fc.string({ unit: fc.constantFrom(...`<>&"']\n\t é😀`, ']]>', '&amp;') });
  const property = fc.property(awkward, (value) => {
    const parser = new SaxesParser();
    const read = { attributes: {}, text: '', cdata: '' };
    parser.on('opentag', ({ attributes }) => Object.assign(read.attributes, attributes));
    parser.on('text', (text) => (read.text += text));
    parser.on('cdata', (text) => (read.cdata += text));
    parser
      .write(fill(`<r a="{{ $v }}" b='{{ $v }}'><![CDATA[{{ $v }}{{ $v }}]]>{{ $v }}</r>`, value))
      .close();
    expect(read).toEqual({ attributes: { a: value, b: value }, text: value, cdata: value + value });
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('a whole document is left alone, and a character that XML cannot hold is refused', () => {
  expect(fill('<?xml version="1.0"?>{{ $v }}\n', '<a/>')).toBe('<?xml version="1.0"?><a/>\n');
  expect(fill('{{ "<a>" + xmlEscape($v) + "</a>" }}', '<\r')).toBe('<a>&lt;&#13;</a>');
  expect(() => fill('<a>{{ $v }}</a>', '\0')).toThrow('U+0000');
});

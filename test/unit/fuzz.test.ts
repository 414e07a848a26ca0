import fc from 'fast-check';
import { compileTemplate } from '../../src/language/expressions/template';
import { FUNCTIONS } from '../../src/language/expressions/functions';
import { JournalWriter, readJournal } from '../../src/engine/log/journal';
import { entryPages } from '../../src/engine/log/results';
import { readFileNode } from '../../src/nodes/files/read-file';
import { Store } from '../../src/platform/store/store';
import { materialize } from '../../src/platform/values/collection';
import { FanfoldError } from '../../src/platform/values/errors';
import { variablesOf } from './expressions/evaluate';
import { useFolder } from './files/folder';
import { partsOf, zipOf } from './files/workbooks';

// Each input is read, or refused with a code. A hang ends at the test's timeout, and what is read may be only so much
// larger than its input. FUZZ_RUNS multiplies the inputs, and FUZZ_SEED picks others.
const options = (numRuns: number) => ({
  seed: Number(process.env.FUZZ_SEED ?? 1),
  numRuns: numRuns * Number(process.env.FUZZ_RUNS ?? 1),
});
const folder = useFolder({ readFileNode });
const soup = (parts: string[], maxLength: number) =>
  fc.array(fc.constantFrom(...parts), { maxLength, size: 'max' }).map((some) => some.join(''));

/** Checks the property, and that the inputs were not all read, nor all refused. */
async function fuzz<T>(
  inputs: fc.Arbitrary<T>,
  runs: number,
  codes: string[],
  read: (input: T) => Promise<unknown>,
) {
  const outcomes = new Set<string>();
  const holds = async (input: T) => {
    try {
      expect(JSON.stringify(await read(input)).length).toBeLessThan(2 ** 20);
      outcomes.add('read');
    } catch (error) {
      if (!(error instanceof FanfoldError) || !codes.includes(error.code)) throw error;
      outcomes.add('refused');
    }
  };
  await fc.assert(fc.asyncProperty(inputs, holds), options(runs));
  expect(outcomes.size).toBe(2);
}

describe('expressions', () => {
  const evaluate = async (expression: string) => {
    const template = compileTemplate(`{{ ${expression} }}`);
    if (template.problems.length) throw new FanfoldError('EXPRESSION', template.problems[0].message);
    return materialize(await template.evaluate(variablesOf({ item: { a: [1, 'x', null] } })));
  };
  const VALUES = [
    ...'0 -1 1.5 1e308 null true $item $item.a [] {} {days:1e15} {seconds:1e300} {hours:9e15} # "" "\\ud800" "UTC" "yyyy" "\'" "2027-01-31" "1.10"'.split(
      ' ',
    ),
    'jsonNumber("1.10")',
  ];

  test('any tokens', () => {
    const tokens = [
      ...VALUES,
      ...'( ) [ ] { } , : . ?. ?? ? | + - * / % ** == < ! && in not matches map " ` \\ }} {{ a'.split(' '),
      ' ',
    ];
    return fuzz(soup(tokens, 8), 2000, ['EXPRESSION', 'LIMIT'], evaluate);
  });

  test('any function of any values', () => {
    const calls = fc.tuple(
      fc.constantFrom(...FUNCTIONS.keys()),
      fc.array(fc.constantFrom(...VALUES), { minLength: 1, maxLength: 3 }),
    );
    return fuzz(calls, 3000, ['EXPRESSION', 'LIMIT'], ([name, values]) => evaluate(`${name}(${values})`));
  });

  test('any date pattern', () => {
    const formats = soup([..."yMdDHhamsSXZEQzV'-(\\", 'yyyy', 'MM'], 6).map((format) =>
      JSON.stringify(format),
    );
    return fuzz(formats, 1000, ['EXPRESSION'], (format) =>
      evaluate(`parseTime(formatTime("2028-02-29T13:00:00Z", ${format}), ${format})`),
    );
  });
});

const tableConfigs = fc.record(
  {
    header: fc.boolean(),
    skipRows: fc.nat(2),
    columns: fc.constantFrom(['a'], ['a', 'b', '__proto__']),
    types: fc.constantFrom({ a: 'number' }, { A: 'boolean' }, { a: 'string' }),
    nulls: fc.constantFrom([''], ['1']),
    numbers: fc.constant('exact'),
  },
  { requiredKeys: [] },
);

test('tables', () => {
  const texts = soup([...',,;\t|"" \n\n\ra1.-\0\uFEFF', '\r\n', 'sep=', '1e999', 'Total', '(1,234)'], 40);
  return fuzz(fc.tuple(texts, tableConfigs), 300, ['FILE'], ([text, config]) =>
    folder.read('t.csv', text, config),
  );
});

describe('workbooks', () => {
  const cell = fc
    .tuple(
      fc.constantFrom('', 'r="B1"', 'r="XFD9"', 'r="1"', 'r="ZZZZZZZ1"'),
      fc.constantFrom(
        '',
        't="s"',
        't="b"',
        't="str"',
        't="inlineStr"',
        't="d"',
        't="?"',
        's="1"',
        's="1"',
        's="-9"',
      ),
      fc.constantFrom('', '<f/>', '<is><t>a</t></is>'),
      fc.constantFrom('', '0', '-1e9', '1e999', '1e300', '0x1', '45351.5', 'a', '1234567890123456789.5'),
    )
    .map(([position, kind, inner, value]) => `<c ${position} ${kind}>${inner}<v>${value}</v></c>`);
  const rows = fc
    .array(fc.array(cell, { maxLength: 2 }), { maxLength: 3 })
    .map((all) => all.map((cells) => `<row>${cells.join('')}</row>`).join(''));
  const format = soup([...'0#.;[]"\\hmsyde_*@ /', '[h]', 'AM/PM', '[$-409]', '[<1]'], 6);

  test('any cells, under any number format', () =>
    fuzz(fc.tuple(rows, format, tableConfigs), 150, ['FILE'], async ([xml, code, config]) =>
      folder.read(
        'b.xlsx',
        await zipOf(partsOf(xml, { formats: [code.replace('<', '&lt;')], strings: '<si><t>a</t></si>' })),
        config,
      ),
    ));

  test('any damage to the file', async () => {
    const whole = await zipOf(partsOf('<row><c><v>1</v></c></row>'.repeat(3)));
    await fuzz(fc.tuple(fc.nat(whole.length - 1), fc.nat(255)), 150, ['FILE'], ([at, byte]) =>
      folder.read('b.xlsx', Buffer.from(whole).fill(byte, at, at + 1)),
    );
  });
});

test('journal pages give back any values, or say that they are damaged', () => {
  const keys = fc.constantFrom('$fanfold', '$fanfold_', '__proto__', 'value', 'digits', 'content', 'list');
  const value = fc.oneof(
    fc.jsonValue({ maxDepth: 2 }),
    fc.dictionary(keys, fc.dictionary(keys, fc.string())),
  );
  const inputs = fc.tuple(fc.array(value, { minLength: 1, maxLength: 5 }), fc.option(fc.nat(), { freq: 2 }));
  return fuzz(inputs, 150, ['STORE'], async ([values, damageAt]) => {
    const pages = new Map<string, Buffer>();
    const driver: any = {
      put: async (key, content) => void pages.set(key, content),
      get: async (key) => pages.get(key),
    };
    const open = () => new Store(driver, { derivedPages: entryPages });
    // The first is long enough for them to be put on a page.
    const results = JSON.parse(JSON.stringify(['x'.repeat(10_000), ...values]));
    const writer = new JournalWriter(open(), { pages: [], tail: '' });
    results.forEach((result, index) => writer.add([index, 0, [[0, result]]]));
    const state = await writer.save();
    if (damageAt !== null) for (const page of pages.values()) page[damageAt % page.length] ^= 1;

    const read: unknown[] = [];
    for await (const records of readJournal(open(), state))
      read.push(...records.map(({ runs }) => runs[0].output!.result));
    expect([JSON.stringify(read), damageAt]).toEqual([JSON.stringify(results), null]);
    return read;
  });
});

import fc from 'fast-check';
import { stringify } from 'yaml';
import { compile, formatFinding, parseText } from '../../../src/language/pipeline';
import { loop, read, registry, set } from './documents';

const document = { name: 'p', nodes: [loop('Each', [set('A', 'two\nlines é')]), set('B', read('A'))] };
const faultsOf = (text) =>
  parseText(text).findings.map(({ line, column, message }) => `${line}:${column} ${message}`);

describe('a file as people save it', () => {
  const texts = {
    YAML: stringify(document),
    'YAML between markers': `---\n${stringify(document)}...\n`,
    'compact JSON': JSON.stringify(document),
    'JSON indented with tabs': JSON.stringify(document, null, '\t'),
  };
  test.each(Object.entries(texts))('%s gives the same plan with a BOM and any line ends', (_, text) => {
    const { plan } = compile(document, registry);
    expect(plan).toBeDefined();
    for (const ending of ['\n', '\r\n', '\r'])
      expect(compile(`\uFEFF${text.replaceAll('\n', ending)}`, registry).plan).toEqual(plan);
  });

  test('any JSON is read as JSON.parse reads it', () => {
    const isExact = (value) => !/\d{16}/.test(JSON.stringify(value));
    fc.assert(
      fc.property(
        fc.jsonValue({ stringUnit: 'binary' }).filter(isExact),
        fc.constantFrom(0, 2, '\t'),
        (value, indent) => {
          const text = JSON.stringify(value, null, indent);
          expect(JSON.stringify(parseText(text))).toBe(
            JSON.stringify({ value: JSON.parse(text), findings: [] }),
          );
        },
      ),
      { seed: 1, numRuns: 300 },
    );
  });
});

test('values keep their meaning', () => {
  const { value } = parseText('id: 9007199254740993\nn: 7\nday: 2024-01-02\nno: no\n007: x\n__proto__: 1');
  expect(Object.entries(value!)).toEqual([
    ['id', '9007199254740993'],
    ['n', 7],
    ['day', '2024-01-02'],
    ['no', 'no'],
    ['007', 'x'],
    ['__proto__', 1],
  ]);
});

test('aliases and merges are expanded, and a written key wins', () => {
  expect(parseText('a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}\nc: {<<: *a, x: 4}\nd: *a')).toEqual({
    value: { a: { x: 1, y: 2 }, b: { x: 1, y: 3 }, c: { x: 4, y: 2 }, d: { x: 1, y: 2 } },
    findings: [],
  });
});

const levels = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}, *a${n}]`);

test.each([
  ['a duplicate key', 'a: 1\nb: 2\na: 3', /^3:1 Duplicate key "a"/],
  ['a duplicate key in JSON', '{"a": 1, "a": 2}', /^1:10 Duplicate key "a"/],
  ['a missing comma between members', '{"a": "x" "b": 2}', /comma is missing/],
  ['a missing comma between numbers', '{"a": [1 2]}', /^1:8 1 2 is not JSON/],
  ['a bare word in JSON', '{"a": None}', /None is not JSON/],
  ['two documents', 'a: 1\n---\na: 2', /^2:1 A second YAML document/],
  ['a tab', 'a:\n\tb: 1', /^2:1 .* tab/],
  ['an unquoted template', 'a: {{ $item }}', /^1:\d+ .* single quotes/],
  ['an unquoted template with text', 'a: {{ $vars.api }}/items', /^1:\d+ .* single quotes/],
  ['an unquoted $node', 'a:\n  - {{ $node["A"].result }}', /^2:\d+ .* single quotes/],
  ['an unquoted template in a flow map', 'a: { url: http://x/{{ $item }} }', /^1:\d+ .* single quotes/],
  ['double quotes in double quotes', 'a: "{{ $node["A"].result }}"', /^1:\d+ .* single quotes/],
  ['a tag', 'a: !x 1', /Quote a value that starts with "!"/],
  ['a glob', 'a: *.csv', /^1:4 .*Quote a value that starts with "\*"/],
  ['an alias of itself', 'a: &a [*a]', /No anchor &a/],
  ['infinity', 'a: .inf', /not a finite number/],
  ['an alias bomb', `a0: &a0 [x]\n${levels.join('\n')}`, /aliases expanded.* 1 MiB/],
  ['a file that is too large', `a: ${'x'.repeat(2 ** 20)}`, /limit of 1 MiB/],
  ['deep nesting', '['.repeat(300) + ']'.repeat(300), /limit of 200 levels/],
  ['nesting deeper than the stack', '['.repeat(20_000) + ']'.repeat(20_000), /limit of 200 levels/],
  ['UTF-16', Buffer.from('a: 1', 'utf16le').toString(), /UTF-16/],
])('%s gets one clear finding', (_, text, expected) => {
  expect(faultsOf(text)).toEqual([expect.stringMatching(expected)]);
});

test.each([
  ['```yaml\na: 1\n```', /^1:1 .*code fence/],
  ['// A note\n{"a": 1}', /^1:1 JSON has no comments/],
  ['{\n  // A note\n  "a": 1\n}', /^2:3 JSON has no comments/],
  ['a: 1\nb:\u00A02\nc: 3', /^2:1 .*no-break space/],
])('what a paste left in %j is named', (text, expected) => {
  expect(faultsOf(text)[0]).toMatch(expected);
});

test('findings come together, in order, each at its place', () => {
  const text = [
    'name: p',
    'nodes:',
    '  - name: Each',
    '    type: forEach',
    '    config:',
    '      sourceArray: "{{ $nope }}"',
    '      concurency: 4',
    '    body:',
    '      - { name: A, type: sett }',
    '      - name: B',
    '        type: set',
  ].join('\r\n');
  expect(compile(text, registry).findings.map((finding) => formatFinding(finding, 'p.yaml'))).toEqual([
    expect.stringMatching(/^p.yaml:6:20: error BAD_EXPRESSION in "Each": .*Unknown variable \$nope/),
    'p.yaml:7:7: error INVALID in "Each": Unknown key "concurency" in config. Did you mean "concurrency"?',
    'p.yaml:9:26: error INVALID in "A": Unknown node type "sett". Did you mean "set"?',
    'p.yaml:10:9: error INVALID in "B": config.value is required.',
  ]);
});

import fc from 'fast-check';
import { compileTemplate, hasTemplate, isTemplate } from '../../../src/language/expressions/template';
import { scriptReferences } from '../../../src/nodes/javascript/references';
import { paged, problemsOf, render } from './evaluate';

describe('values', () => {
  test('one template keeps its type, and anything more is text', () => {
    const source = [
      '{{1}}',
      ' {{1}}',
      '{{1}}{{2}}',
      '{{ null }}|{{ [true] }}|{{ {a: {}}}}',
      '{"a":{{ 1 }}}',
      '{{ "{{" }}',
    ];
    expect(render(source)).toEqual([1, ' 1', '12', '|[true]|{"a":{}}', '{"a":1}', '{{']);
  });

  test('data is never evaluated', () => {
    expect(render('{{ $a }}!', { a: '{{ 1 }}' })).toBe('{{ 1 }}!');
  });

  test('constant parts are shared, and the source is left alone', () => {
    const source = JSON.parse('{"fixed":{"a":[1]},"__proto__":"{{ 1 }}"}');
    const result: any = render(source);
    expect(JSON.stringify(result)).toBe('{"fixed":{"a":[1]},"__proto__":1}');
    expect(result.fixed).toBe(source.fixed);
    expect(Object.values(source)[1]).toBe('{{ 1 }}');
  });

  test('templates are recognised at one level, or at any', () => {
    const samples = ['a {{', { $logic: 1 }, [{ a: '{{ 1 }}' }], { '{{': '}}' }, null];
    expect(samples.map(isTemplate)).toEqual([true, true, false, false, false]);
    expect(samples.map(hasTemplate)).toEqual([true, true, true, false, false]);
  });

  test('references and problems have their places', () => {
    const { references, problems } = compileTemplate({
      a: ['{{ $node["A b"].result }} {{ $node[order] }}'],
      b: '{{ 1 + }} {{ $secret.KEY }} {{ nope() }}',
    });
    expect(references).toEqual([
      { path: ['a', 0], variable: 'node', member: 'A b', fields: ['result'] },
      { path: ['a', 0], variable: 'node' },
      { path: ['a', 0], variable: 'order', bare: true },
      { path: ['b'], variable: 'secret', member: 'KEY' },
    ]);
    expect(problems.map(({ path }) => path)).toEqual([['b'], ['b']]);
  });
});

describe('URLs', () => {
  const url = (template: string, item: unknown) =>
    render(template, { api: 'https://a.test/v1', host: 'a.test:81', item }, { url: true }) as string;

  test.each([
    ['{{ $api }}/{{ $item }}?q={{ $item }}', 'a/b&c', 'https://a.test/v1/a%2Fb%26c?q=a%2Fb%26c'],
    ['http://{{ $host }}/{{ $item }}', '%2e%2e', 'http://a.test:81/%252e%252e'],
    ['http://{{ $host }}?q={{ $item }}', 'a b', 'http://a.test:81?q=a%20b'],
    ['{{ $api }}/{{ $item }}.json?p=/{{ $item }}', '..', 'https://a.test/v1/...json?p=/..'],
    ['{{ $api }}/../x{{ $item }}', null, 'https://a.test/v1/../x'],
    ['{{ $item }}', 'https://a.test/a/b?c=d', 'https://a.test/a/b?c=d'],
  ])('%s with %s', (template, item, expected) => {
    expect(url(template, item)).toBe(expected);
  });

  test.each([
    ['{{ $api }}/{{ $item }}/a', '..'],
    ['{{ $api }}/{{ $item }}?a', '.'],
    ['{{ $api }}/{{ $item }}{{ $item }}', '.'],
    ['{{ $api }}/.{{ $item }}', '.'],
    ['{{ $api }}/{{ $item }}', '\ud800'],
  ])('%s refuses %j', (template, item) => {
    expect(() => url(template, item)).toThrow(expect.objectContaining({ code: 'EXPRESSION' }));
  });

  test.each([
    '{{ $api }}/{{ $item }}',
    '{{ $api }}/{{ $item }}{{ $item }}/end',
    '/{{ $item }}?a=1',
    '{{ $item }}/end',
  ])('%s fails if nothing would be a whole segment', (template) => {
    for (const item of [null, '']) expect(() => url(template, item)).toThrow('null or empty');
  });

  test('any other text stays one segment', () => {
    const text = fc
      .string({ unit: fc.constantFrom(...'./\\?#%2e é😀\t') })
      .filter((item) => !/^\.{0,2}$/.test(item));
    fc.assert(
      fc.property(text, (item) => {
        const { pathname } = new URL(url('{{ $api }}/{{ $item }}/end', item));
        expect(pathname.split('/').map(decodeURIComponent)).toEqual(['', 'v1', item, 'end']);
      }),
      { seed: 1 },
    );
  });
});

describe('$logic', () => {
  const named = (rule: any) =>
    compileTemplate({ $logic: rule }).references.map(({ variable, member }) =>
      [variable, member].join(' ').trim(),
    );

  test.each([
    [
      { '+': [{ var: 'node.A.result' }, { var: ['item', { val: ['node', 'B.c'] }] }] },
      ['node A', 'item', 'node B.c'],
    ],
    [{ missing: ['vars.a', 'index'] }, ['vars a', 'index']],
    [
      { map: [{ var: 'item' }, { '*': [{ var: 'price' }, { val: [[2], 'vars', 'rate'] }] }] },
      ['item', 'vars rate'],
    ],
    [{ reduce: [{ var: 'item' }, { var: 'current' }, { var: 'index' }] }, ['item', 'index']],
    [{ sort: [{ var: 'item' }, true, { var: '' }] }, ['item']],
    [{ var: { cat: ['vars.', { var: 'key' }] } }, ['*', 'key']],
    [{ cat: [{ var: 'secret.A' }, { secret: 'B' }] }, ['secret A', 'secret B']],
  ])('%j names %j', (rule, expected) => {
    expect(named(rule)).toEqual(expected);
  });

  test('it reads variables and secrets', () => {
    const rule = {
      cat: [{ var: 'input.1.result' }, { var: { cat: ['it', 'em'] } }, { var: 'secret.A' }, { secret: 'B' }],
    };
    expect(render({ $logic: rule }, { input: [{}, { result: 1 }], item: 2 })).toBe('12secret Asecret B');
  });

  test('it loads only the Collections that it names', async () => {
    const onRead = jest.fn();
    const values = { node: { End: { results: paged([1, 2, 3], 2, onRead), _metadata: { count: 3 } } } };
    expect(render({ $logic: { var: 'node.End._metadata.count' } }, values)).toBe(3);
    expect(onRead).not.toHaveBeenCalled();
    expect(await render({ $logic: { var: 'node.End.results' } }, values)).toEqual([1, 2, 3]);
  });

  test('its errors are those of expressions', () => {
    expect(() => render({ $logic: { throw: 'no' } })).toThrow(
      expect.objectContaining({ code: 'EXPRESSION' }),
    );
    expect(problemsOf({ $logic: { var: 'secret' } })).toEqual([expect.stringContaining('must be named')]);
    expect(problemsOf({ $logic: 1, other: 2 })).toEqual([expect.stringContaining('only key')]);
  });
});

test('a script is scanned for what it may name', () => {
  const code = '[...$item, a.$no, $node["1 2"], $node?.B, $node[a], `${order}`, $secret.KEY]';
  expect(scriptReferences(code)).toMatchObject([
    { variable: 'item' },
    { variable: 'a', bare: true },
    { variable: 'node', member: '1 2' },
    { variable: 'node', member: 'B' },
    { variable: 'node' },
    { variable: 'order', bare: true },
  ]);
});

test("a rule finds the item's column in any letter case", () => {
  expect(render({ $logic: { var: 'item.email' } }, { item: { Email: 'a' } })).toBe('a');
});

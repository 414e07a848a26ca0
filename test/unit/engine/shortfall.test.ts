import { runGraph } from '../../../src/engine/graph';
import { compile } from '../../../src/language/pipeline';
import { call, close, findingsOf, loop, node, open, planOf, registry, set } from '../pipeline/documents';

const END = '$node["End L"]';
const L = loop('L', [set('A')], { resultMode: 'all' });
const write = (name: string, reads?: string, rest = {}) => ({
  ...call(name, { method: 'POST', ...(reads && { body: `{{ ${reads} }}` }) }),
  ...rest,
});
const after = (name: string, on?: string) => ({ after: { node: name, on } });
const output = { result: {}, loop: true };
const error = { code: 'X', message: 'x' };
const ENDINGS = {
  failed: { status: 'failed', error, output, partial: true, itemsFailed: 'some' },
  timedOut: { status: 'failed', error, output, partial: true },
  gaveUp: { status: 'completed_with_errors', output, partial: true, itemsFailed: 'some' },
  allFailed: { status: 'completed_with_errors', output, itemsFailed: 'all' },
  someFailed: { status: 'completed_with_errors', output, itemsFailed: 'some' },
  trial: { status: 'completed', output, cutByTrial: 'L' },
};

/** Whether the node W runs, if the loop L ends so. */
function runsW(nodes: object[], ending: object, { outline } = planOf(nodes)) {
  let hasRun = false;
  void runGraph(
    outline.graph,
    { outputs: {} },
    {
      run({ name }): any {
        hasRun ||= name === 'W';
        return name === 'L' ? ending : { status: 'completed', output, branch: 'true' };
      },
      sleep: async () => true,
      interrupted: () => false,
    },
  );
  return hasRun;
}

const SHORT = ['failed', 'timedOut', 'gaveUp', 'allFailed'];
const HELD = ['someFailed'];
const REPORTS = [...SHORT, 'someFailed'];
const IF_FAILED = REPORTS.filter((ending) => ending !== 'timedOut');
const anyFailed = `{{ ${END}.errorCount > 0 }}`;

test.each<[string, object[], string[]]>([
  ['a write', [L, write('W')], HELD],
  ['a write further on', [L, set('S'), call('Get'), write('V'), write('W')], HELD],
  ['a write after one that reports', [L, write('V', `${END}.errors`), write('W')], HELD],
  ['a write on success', [L, write('W', undefined, after('L', 'success'))], HELD],
  [
    'a write that something else leads to',
    [set('S'), L, write('W', undefined, { after: ['S', { node: 'L', on: 'success' }] })],
    HELD,
  ],
  [
    'a write beside the clean-up',
    [L, write('V', undefined, after('L', 'always')), write('W', undefined, { after: ['V', 'L'] })],
    HELD,
  ],
  ['a loop that writes', [L, loop('W', [write('V')])], [...HELD, 'trial']],
  [
    'a loop over the errors',
    [L, loop('W', [write('V')], { sourceArray: `{{ ${END}.errors }}` })],
    [...REPORTS, 'trial'],
  ],
  ['a read after a skipped write', [L, write('V'), call('W')], Object.keys(ENDINGS)],
  ['a report', [L, write('W', `${END}.errorCount`)], REPORTS],
  ['a report from its input', [L, write('W', '$input[0]._metadata.errorCount')], REPORTS],
  ['a report through a set', [L, set('S', `{{ ${END}.stopReason }}`), write('W', '$node.S.result')], REPORTS],
  [
    'a report through a script',
    [L, node('S', 'javascript', { code: `return ${END}.count` }), write('W', '$node.S.result')],
    REPORTS,
  ],
  [
    'counts through a call',
    [L, call('G', { query: { n: `{{ ${END}.count }}` } }), write('W', '$node.G.result')],
    HELD,
  ],
  ['counts and results', [L, write('W', `[${END}.count, ${END}.results]`)], HELD],
  [
    'counts and a batch',
    [loop('L', [node('B', 'buildArray', { value: 1 })]), write('W', `[${END}.count, $node.B.result]`)],
    HELD,
  ],
  ['counts in a when', [L, write('W', undefined, { when: anyFailed })], IF_FAILED],
  ['counts in a condition', [L, node('C', 'condition', { if: anyFailed }), write('W')], IF_FAILED],
  ['a write behind on: always', [L, set('S', 1, after('L', 'always')), write('W')], REPORTS],
  ['a write behind on: failure', [L, set('S', 1, after('L', 'failure')), write('W')], SHORT],
  ['a write wired to a written End', [open('L'), set('A'), close('E'), write('W')], REPORTS],
])('%s runs only after the endings that allow it', (_, nodes, endings) => {
  expect(Object.keys(ENDINGS).filter((name) => runsW(nodes, ENDINGS[name]))).toEqual(endings);
});

describe('what can never work', () => {
  const cases: [string, object[], RegExp][] = [
    ['results that are not kept', [loop('L', [set('A')]), set('R', `{{ ${END}.results }}`)], /resultMode/],
    ['the same as input', [loop('L', [set('A')]), set('R', '{{ $input[0].result }}')], /resultMode/],
    ['a field that an End lacks', [L, set('R', `{{ ${END}.succeeded }}`)], /has no "succeeded"/],
    ['a pluck of another name', [L, set('R', `{{ ${END}.results | pluck("B") }}`)], /only nulls/],
    [
      'a mistyped keyword',
      [node('V', 'validate', { value: 1, schema: { requird: ['a'] } })],
      /Write "required"/,
    ],
    ['a relative url', [call('C', { url: '/people/{{ 1 }}' })], /connection/],
    ['a database that is a path', [node('Q', 'sql', { url: 'shop.db', query: 'select 1' })], /sqlite:/],
    ['an unknown extension', [node('F', 'readFile', { path: 'a.doc' })], /format/],
    ['a source without braces', [loop('L', [set('A')], { sourceArray: '$trigger.result' })], /between/],
    ['a hidden error', [open('L'), call('C'), close('E', after('C', 'failure'))], /hide the error of "C"/],
  ];
  test.each(cases)('%s is refused, but not in a run of an earlier release', (_, nodes, message) => {
    expect(findingsOf(nodes)).toEqual([expect.stringMatching(message)]);
    expect(compile({ name: 'test', nodes } as any, registry, { defaultRepeat: 'always' }).enabled).toBe(true);
  });
});

test('a loop in a run of an earlier release holds nothing back', () => {
  const { plan } = compile({ name: 'test', nodes: [L, write('W')] } as any, registry, {
    defaultRepeat: 'always',
  });
  expect(runsW([], ENDINGS.failed, plan)).toBe(true);
});

test('finally reads $run and any node, and holds nothing that needs an open run', () => {
  expect(findingsOf([L], { finally: [write('W', `[$run.status, ${END}.count]`)] })).toEqual([]);
  expect(
    findingsOf([set('S', '{{ $run.status }}')], {
      finally: [loop('M', [set('B')]), set('T', 1, { after: 'S' })],
    }),
  ).toEqual([
    expect.stringMatching(/^INVALID T: .*cannot wait for "S"/),
    expect.stringMatching(/^BAD_EXPRESSION S: .*only in finally/),
    expect.stringMatching(/^INVALID M: .*cannot hold a forEach/),
  ]);
});

import { call, compileNodes, findingsOf, loop, node, set, transaction } from './documents';

const A = set('A');
const TOLERANT = { errorMode: 'continue' };
const after = (name, on) => ({ after: { node: name, on } });
const reading = (expression, config = {}) => [loop('L', [A], config), set('R', `{{ ${expression} }}`)];
const END = '$node["End L"]';
const wait = (duration) => node('W', 'wait', { duration });

describe.each([
  [
    'RUNS_AFTER_FAILED_LOOP',
    {
      'a call after a loop': [loop('L', [A]), call('C')],
      'a call further on, once': [loop('L', [A]), set('B'), call('C'), call('D')],
      'a loop that calls': [loop('L', [A]), loop('M', [call('C')], TOLERANT)],
      'a call after an inner loop': [loop('O', [loop('L', [A]), call('C')])],
      'a count threshold': [loop('L', [A], { ...TOLERANT, maxErrorCount: 3 }), call('C')],
      'a share threshold': [loop('L', [A], { ...TOLERANT, errorThresholdPercent: 3 }), call('C')],
    },
    {
      'a loop that errors cannot stop': [loop('L', [A], TOLERANT), call('C')],
      'nothing that calls': [loop('L', [A]), set('B')],
      'a success edge': [loop('L', [A]), set('B', 1, after('L', 'success')), call('C')],
      'an always edge': [loop('L', [A]), { ...call('C'), ...after('End L', 'always') }],
      'a call beside the loop': [loop('L', [A]), { ...call('C'), after: [] }],
    },
  ],
  [
    'ERRORS_TRUNCATED',
    {
      errors: reading(`${END}.errors`),
      'the errors of _metadata': reading(`len(${END}?._metadata["errors"])`, { resultMode: 'last' }),
      'a rule': [loop('L', [A]), set('R', { $logic: { var: 'node.End L.errors' } })],
    },
    {
      errorsOnly: reading(`${END}.errors`, { resultMode: 'errorsOnly' }),
      all: reading(`${END}.errors`, { resultMode: 'all' }),
      'a count': reading(`${END}.errorCount`),
    },
  ],
  [
    'NO_EFFECT',
    {
      'item retries that are off': [loop('L', [A], { ...TOLERANT, itemRetryConfig: { maxAttempts: 2 } })],
      'a threshold under stopOnFirst': [loop('L', [A], { maxErrorCount: 5 })],
      'a minimum without a share': [loop('L', [A], { ...TOLERANT, errorThresholdMinItems: 5 })],
      'a window without chunks': [loop('L', [A], { dispatch: 'child', crashWindow: 8 })],
      'concurrency in a transaction': [transaction('T', [loop('L', [A], { concurrency: 4 })])],
      'node retries that are off': [set('A', 1, { settings: { retry: { maxAttempts: 2 } } })],
      'an unknown field': reading(`${END}.succeeded`),
      'an unknown field of _metadata': reading(`${END}._metadata.results`),
      'a pluck of another name': reading(`pluck(${END}.results, "B")`, { resultMode: 'all' }),
      'a piped pluck': reading(`${END}.results | pluck("B") | sum()`, { resultMode: 'all' }),
    },
    {
      'item retries': [
        loop('L', [A], { errorMode: 'continueWithRetry', itemRetryConfig: { maxAttempts: 2 } }),
      ],
      'a threshold that is off': [loop('L', [A], { maxErrorCount: 0 })],
      'a window under auto': [loop('L', [A], { crashWindow: 8 })],
      'a pluck of the body': reading(`pluck(pluck(${END}.results, "A"), "B")`, { resultMode: 'all' }),
      'a pluck of errors': reading(`pluck(${END}.errors, "item")`, { resultMode: 'all' }),
      'a field of a step': [A, set('R', '{{ $node.A.succeeded }}')],
    },
  ],
])('%s', (code, traps, sound) => {
  test.each(Object.entries(traps))('is given for %s', (_, nodes) => {
    expect(compileNodes(nodes)).toMatchObject({ enabled: true, findings: [{ code, severity: 'warning' }] });
  });
  test.each(Object.entries(sound))('is not given for %s', (_, nodes) => {
    expect(findingsOf(nodes)).toEqual([]);
  });
});

import { call, close, compileNodes, findingsOf, loop, open, set, transaction } from './documents';

const A = set('A');
const TOLERANT = { errorMode: 'continue' };
const paired = (config = {}) => [open('L', config), A, close('End L')];
const after = (name, on) => ({ after: { node: name, on } });
const reading = (expression, config = {}) => [loop('L', [A], config), set('R', `{{ ${expression} }}`)];
const END = '$node["End L"]';

describe.each([
  [
    'RUNS_AFTER_FAILED_LOOP',
    {
      'a call after a loop': [...paired(), call('C')],
      'a call further on, once': [...paired(), set('B'), call('C'), call('D')],
      'a loop that calls': [...paired(), loop('M', [call('C')], TOLERANT)],
      'a call after an inner loop': [loop('O', [...paired(), call('C')])],
      'a count threshold': [...paired({ ...TOLERANT, maxErrorCount: 3 }), call('C')],
      'a share threshold': [...paired({ ...TOLERANT, errorThresholdPercent: 3 }), call('C')],
    },
    {
      'a loop that errors cannot stop': [...paired(TOLERANT), call('C')],
      'a loop with a body': [loop('L', [A]), call('C')],
      'nothing that calls': [...paired(), set('B')],
      'a success edge': [...paired(), set('B', 1, after('End L', 'success')), call('C')],
      'an always edge': [...paired(), { ...call('C'), ...after('End L', 'always') }],
      'a call beside the loop': [...paired(), { ...call('C'), after: [] }],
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
      'a field of an earlier release': reading(`${END}.errorsTruncated`),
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

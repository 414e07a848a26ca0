import { hintsFor, summaryOf } from '../../src/apps/cli/summary';

const reportOf = (items: object, nodes = {}): any => ({
  id: 'a',
  status: 'completed_with_errors',
  output: null,
  nodes: { Each: { status: 'completed_with_errors', dispatch: 'chunk', items }, ...nodes },
});
const cause = (code: string, count = 1) => ({
  node: 'Check',
  code,
  message: '',
  count,
  firstIndex: 3,
  example: 'no',
});

test('a node that ran only for the items that it rejected does not seem to have failed for all', () => {
  const error = 'Failed for 10 of 10 items (first: item 3: no)';
  const Check = { status: 'failed', count: 10, failedCount: 10, error };
  const summary = summaryOf(reportOf({ total: 1980, succeeded: 1970, failed: 10 }, { Check }), [
    cause('FAILED', 10),
  ]);
  expect(summary).toMatch(
    /1,980 items: 1,970 succeeded, 10 failed[^]*10 items failed here[^]*10x +Check +FAILED/,
  );
  expect(summary).not.toContain('10 of 10');
});

test('skipped items are not left to run', () => {
  const report = reportOf({ total: 5, succeeded: 3, failed: 0, skipped: 2 });
  expect([summaryOf(report, []), hintsFor(report, [])]).toEqual([
    expect.stringContaining('2 skipped (chunk)'),
    [],
  ]);
});

test('a plain retry is suggested only if it would not be refused', () => {
  const retries = (...codes: string[]) =>
    hintsFor(
      reportOf({ total: 2, succeeded: 0, failed: 2 }),
      codes.map((code) => cause(code)),
    ).slice(1);
  const [plain, unknown] = [expect.stringMatching(/retry a$/), expect.stringContaining('--unknown')];
  expect(retries('HTTP_400')).toEqual([plain]);
  expect(retries('UNKNOWN_OUTCOME')).toEqual([unknown]);
  expect(retries('HTTP_400', 'UNKNOWN_OUTCOME')).toEqual([plain, unknown]);
});

test('a trial says how to run the rest', () => {
  const report = { ...reportOf({ total: 5, succeeded: 5, failed: 0 }), trial: true };
  expect(hintsFor(report, [])).toEqual([expect.stringContaining('--continue')]);
});

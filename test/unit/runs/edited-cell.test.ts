import fc from 'fast-check';
import { csvText } from '../../../src/nodes/files/csv-writer';
import { readCell } from '../../../src/sdk/runs/repair/edited-cell';

test('a cell that nobody edited is the original, with or without its mark', () => {
  fc.assert(
    fc.property(fc.jsonValue({ maxDepth: 2 }), fc.boolean(), (value: any, escapes) => {
      expect(readCell(csvText(value, escapes), value, undefined)).toEqual({ value });
    }),
    { seed: 14, numRuns: 500 },
  );
});

test.each([
  ['+49 30 7', "'+49 30 8", '+49 30 8'],
  ['+49 30 7', '+49 30 8', '+49 30 8'],
  ['007', '008', '008'],
  ['7', '007', '007'],
  [5, '6', 6],
  [5, '6,5', 6.5],
  [5, '5.00', 5],
  [5, 'five', 'five'],
  [5, '', null],
  [1.5, '1.234', 1.234],
  [true, 'FALSE', false],
  [{ a: 1 }, '{"a": 2}', { a: 2 }],
  ['31/12/2026', '2026-12-31', '2026-12-31'],
  ['2026-13-01', '2026-01-13', '2026-01-13'],
])('%j edited to %j is %j', (original, cell, value) => {
  expect(readCell(cell, original, undefined)).toEqual({ value });
});

test("a cell that was empty takes its column's type", () => {
  expect([readCell('6', null, 1), readCell('6', undefined, 'a')]).toEqual([{ value: 6 }, { value: '6' }]);
});

test.each([
  ['007', '7'],
  ['+4930123', '4930123'],
  ['1.10', '1.1'],
  ['1234567890123456789', '1.23457E+18'],
  ['1234567890123456789', '1234567890123460000'],
  [0.123456789012, '0.123456789'],
  ['2026-03-04', '3/4/2026'],
  ['2026-03-04', '04.03.26'],
  ['2026-03-04', '4 Mar 2026'],
  ['2026-03-04', '46085'],
  [12.5, '$12.50'],
  [12.5, '１２．５'],
  ['3-4', '04-Mar'],
  ['true', 'TRUE'],
  [true, 'WAHR'],
  ['=x', '#NAME?'],
  ['Köln', 'KÃ¶ln'],
  [5, '1,234'],
  [[1], '[1, 2'],
])('%j turned into %j is in doubt', (original, cell) => {
  expect(readCell(cell, original, undefined)).toEqual({ doubt: expect.stringContaining(cell) });
});

import fc from 'fast-check';
import { bind, splitStatements } from '../../src/nodes/sql/script';

const awkward = fc.string({ unit: fc.constantFrom(...`';"$1?-/*\\()[ a\n`, 'end', 'begin') });

/** Pieces of SQL whose insides must be left alone. */
const opaque = fc.oneof(
  awkward.map((text) => `'${text.replaceAll("'", "''")}'`),
  awkward.map((text) => `"${text.replaceAll('"', '""')}"`),
  awkward.map((text) => `/* ${text.replaceAll('*', '')} */ x`),
  awkward.map((text) => `-- ${text.replaceAll('\n', '')}\nx`),
);

test.each([
  ['sqlite', '?'],
  ['postgres', '$'],
] as const)(
  '%s: text, names and comments neither end a statement nor hold a placeholder',
  (dialect, sign) => {
    const params = ['a', 'b', 'c'];
    const statements = fc.array(fc.tuple(opaque, fc.integer({ min: 1, max: 3 }), opaque), { minLength: 1 });
    fc.assert(
      fc.property(statements, (parts) => {
        const query = parts.map(([left, n, right]) => `select ${left}, $${n}, ${right};`).join('');
        expect(splitStatements(dialect, query).map((tokens) => bind(dialect, tokens, params))).toEqual(
          parts.map(([left, n, right]) => ({
            text: `select ${left}, ${sign}1, ${right}`,
            values: [params[n - 1]],
          })),
        );
      }),
      { seed: 1, numRuns: 300 },
    );
  },
);

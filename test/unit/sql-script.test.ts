import fc from 'fast-check';
import { bind, splitStatements } from '../../src/nodes/sql/script';
import { cellsOf } from '../../src/nodes/sql/sqlite-cells';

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
            used: [n - 1],
          })),
        );
      }),
      { seed: 1, numRuns: 300 },
    );
  },
);

test.each<[string, string, object]>([
  ['insert into t values (?1, lower(?2), ?3), (?4, 1, ?5 + 1)', 't', { '?1': 0, '?3': 2, '?4': 0 }],
  ['insert or ignore into main."my t" ("a b", c) values (?2, ?1)', 'main.my t', { '?2': 'a b', '?1': 'c' }],
  [
    'insert into t (a) values (?1) on conflict (a) do update set b = ?2 where c = ?3',
    't',
    { '?1': 'a', '?2': 'b' },
  ],
  ['update t set a = ?1, b = f(?2), c = ?3 where d = ?4', 't', { '?1': 'a', '?3': 'c' }],
  ['insert into t select ?1, ?2', 't', {}],
])('the cells of %s', (statement, table, columns) => {
  const cells = cellsOf(statement)!;
  expect([cells.table, Object.fromEntries(cells.columns)]).toEqual([table, columns]);
});

test.each(['($1)', '(($1))', '($2, $1)', "('a', 10, $1)"])(
  'an array anywhere in the list of "in %s" is refused',
  (list) => {
    const [tokens] = splitStatements('postgres', `select a not in ${list}`);
    expect(() => bind('postgres', tokens, [[1], 2])).toThrow('$1 is an array');
  },
);

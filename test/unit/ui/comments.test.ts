import fc from 'fast-check';
import { Registry } from '../../../src/nodes/registry';
import { parseText } from '../../../src/language/pipeline';
import { applyEdit, type Edit, type Edited } from '../../../src/apps/ui/design/edits';
import { designOf } from '../../../src/apps/ui/design/view';
import { FanfoldError } from '../../../src/platform/values/errors';

const registry = new Registry([]);
const step = ({ text, shelf }: Edited, edit: Edit) => applyEdit(text, edit, registry, shelf);
const edit = (text: string, ...edits: Edit[]) => edits.reduce(step, { text, shelf: [] }).text;

// A comment says whose it is: a node, then the keys within it or the node that an edge comes from.
const TEXT = `name: p
nodes:
  # A
  - name: A # A name
    type: http
    config:
      url: http://localhost # A config.url
      # A config.method
      method: POST
      headers: { accept: a }
      body: # A config.body
        id: 1 # A config.body.id
        # A config.body.note
        note: x
    settings:
      retryOnFail: true # A settings.retryOnFail

  # B
  - name: B
    type: set
    after: A # B after
    config: { value: 1 } # B config

  # C
  - name: C
    type: forEach
    # C after
    after:
      - A # C from.A
      # C from.B
      - { node: B }
    config:
      sourceArray: [1] # C config.sourceArray
      errorMode: continue # C config.errorMode
    body:
      # D
      - name: D
        type: set
        config:
          value: 1 # D config.value
`;

const COMMENTS = TEXT.match(/(?<=# ).*/g)!;
const KEYS = COMMENTS.map((comment) => comment.split(' ')).filter(([, way]) =>
  /^(config|settings)/.test(way),
);
const commentsIn = (text: string) => (text.match(/(?<=# ).*/g) ?? []).sort();

test('a field that is cleared and filled again is as it was', () => {
  const method = ['nodes', 0, 'config', 'method'];
  const mode = ['nodes', 2, 'config', 'errorMode'];
  expect(
    edit(
      TEXT,
      { op: 'set', path: method },
      { op: 'set', path: mode },
      { op: 'set', path: method, value: 'PUT' },
      { op: 'set', path: mode, value: 'continue' },
    ),
  ).toBe(TEXT.replace('POST', 'PUT'));
});

test('a new name leaves a commented `after` as it is written', () => {
  expect(edit(TEXT, { op: 'rename', id: 'A', name: 'Z' })).toBe(TEXT.replace(/(?<=: |- )A /g, 'Z '));
});

test('a member that leaves a list takes its own comment along', () => {
  const text = 'name: p\nvars:\n  list:\n    - a # 1\n    - b # 2\n    - c # 3\nnodes: []\n';
  expect(edit(text, { op: 'set', path: ['vars', 'list'], value: ['a', 'c'] })).toBe(
    text.replace('    - b # 2\n', ''),
  );
});

test('no sequence of edits loses or repeats a comment of something that still exists', () => {
  const node = fc.constantFrom('A', 'B', 'C', 'D');
  const value = fc.constantFrom(
    undefined,
    undefined,
    2,
    'two\nlines',
    [1, 2],
    { id: 2, note: 'y' },
    { value: 3 },
  );
  const set = fc.record({ op: fc.constant('set'), key: fc.constantFrom(...KEYS), value });
  const other = fc.record({
    op: fc.constantFrom('rename', 'rename', 'add', 'remove', 'connect', 'disconnect', 'leadOn', 'place'),
    one: node,
    two: node,
  });

  fc.assert(
    fc.property(
      fc.array(fc.oneof(set, set, other) as fc.Arbitrary<any>, { maxLength: 12, size: 'max' }),
      (steps) => {
        let edited: Edited = { text: TEXT, shelf: [] };
        const names: Record<string, string> = { A: 'A', B: 'B', C: 'C', D: 'D' };
        const removedEdges = new Set<string>();
        let { diagram } = designOf(TEXT, registry);
        const tileOf = (first: string) => diagram.nodes.find(({ id }) => id === names[first]);

        for (const [at, { op, key, value, one, two }] of steps.entries()) {
          if (!tileOf(key?.[0] ?? one)) continue;
          const [id, name] = [names[one], `N${at}`];
          const wanted = {
            ...{ op, value, id, name, type: 'log', after: id, from: id, to: names[two], becomes: 'always' },
            path: key && [...tileOf(key[0])!.path, ...key[1].split('.')],
            positions: [[id, { x: at, y: 0 }]],
          };
          try {
            edited = step(edited, wanted as Edit);
          } catch (error) {
            if (error instanceof FanfoldError) continue;
            throw error;
          }
          if (op === 'rename') names[one] = name;
          ({ diagram } = designOf(edited.text, registry));

          const exists = (comment: string) => {
            const [owner, way = 'name'] = comment.split(' ');
            const tile = tileOf(owner);
            const [first, second] = way.split('.');
            if (first === 'after') return tile !== undefined;
            if (first !== 'from')
              return way.split('.').reduce((so: any, each) => so?.[each], tile?.written) !== undefined;
            // An edge that is made again is another edge.
            if (!diagram.edges.some(({ from, to }) => from === names[second] && to === names[owner]))
              removedEdges.add(comment);
            return !removedEdges.has(comment);
          };
          const found = commentsIn(edited.text);
          expect(parseText(edited.text).findings).toEqual([]);
          expect(found).toEqual([...new Set(found)]);
          expect(COMMENTS.filter((comment) => exists(comment) && !found.includes(comment))).toEqual([]);
        }
      },
    ),
    { seed: 19, numRuns: 20 },
  );
});

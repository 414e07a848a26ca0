import fs from 'node:fs';
import path from 'node:path';
import fc from 'fast-check';
import { stringify } from 'yaml';
import { Registry } from '../../../src/nodes/registry';
import { compile, parseText } from '../../../src/language/pipeline';
import { applyEdit, type Edit } from '../../../src/apps/ui/design/edits';
import { designOf } from '../../../src/apps/ui/design/view';
import { diagramOf } from '../../../src/apps/ui/runs/diagram';
import { FanfoldError } from '../../../src/platform/values/errors';

const registry = new Registry([]);
const edit = (text: string, ...edits: Edit[]) =>
  edits.reduce((so, each) => applyEdit(so, each, registry).text, text);
const valueOf = (text: string): any => parseText(text).value;
const spell = ({ from, branch, on, to }: any) => `${[from, branch, on].filter(Boolean).join(':')} > ${to}`;
const edgesOf = (text: string) => [...new Set(designOf(text, registry).diagram.edges.map(spell))].sort();
const set = (name: string, more?: object) => ({ name, type: 'set', config: { value: 1 }, ...more });
const loop = (name: string, body?: object[]) => ({
  name,
  type: 'forEach',
  config: { sourceArray: [1] },
  body,
});
const pipeline = (...nodes: object[]) => stringify({ name: 'p', nodes }, { aliasDuplicateObjects: false });

const WRITTEN = `# The head.
name:   "spaced"    # as typed

vars:
  big: 12345678901234567890
  hex: 0x1F
  limits:
    low: 1   # never below
    high: 9  # never above
  text: >
    folded by
    hand
  shared: &shared {value: 1}

nodes:
  # About A.
  - name: A
    type: set
    config:
      value: 'one'   # the first

  # About B.
  - name: B
    type: set
    config: *shared

  - {name: C, type: set, config: {value: [1,2,   3]}}
# The foot.
`;

describe('the text around an edit', () => {
  test('stays as it was written', () => {
    expect(edit(WRITTEN, { op: 'set', path: ['nodes', 0, 'config', 'value'], value: 'two' })).toBe(
      WRITTEN.replace(`'one'   # the first`, `'two' # the first`),
    );
    expect(edit(WRITTEN, { op: 'add', type: 'log', after: 'A' })).toBe(
      WRITTEN.replace('  # About B.', '  - name: Log\n    type: log\n\n  # About B.'),
    );
  });

  test('keeps the comments inside a value that is set as a whole', () => {
    const vars = { ...valueOf(WRITTEN).vars, limits: { low: 1, high: 9, step: 2 } };
    const edited = edit(WRITTEN, { op: 'set', path: ['vars'], value: vars });
    expect(valueOf(edited).vars).toEqual(vars);
    expect(edited).toMatch(
      /big: 12345678901234567890\n {2}hex: 0x1F\n.*\n.*never below\n.*never above\n {4}step: 2\n/,
    );
  });

  test.each([
    '',
    '  config:\n',
    '  config:\n    value:\n      - 1\n',
    '  config:\n    value: |\n      x\n',
    '  config:\n    value: 1\n    # value: 2\n',
    '  # An afterthought.\n',
    '  config: { value: 1 } # one\n',
    '  undo:\n    - name: U\n      type: log\n',
  ])('keeps a comment above its node when one is added after %j', (ending) => {
    for (const gap of ['', '\n']) {
      for (const comment of ['  # About B.\n', '# About B.\n', '  # All\n  # About B.\n\n']) {
        const first = `- name: A\n  type: set\n${ending}`.replace(/^(?=.)/gm, '  ');
        const second = `${comment}  - name: B\n    type: log\n`;
        const added = edit(`name: p\nnodes:\n${first}${gap}${second}`, {
          op: 'add',
          type: 'log',
          after: 'A',
        });
        expect(added).toMatch(/name: Log\n.*type: log\s+(# All\s+)?# About B\.\s+- name: B/);
        expect(added.match(/#/g)).toEqual(`${first}${second}`.match(/#/g));
      }
    }
  });

  test('keeps each comment of the examples above its line, wherever a node is added', () => {
    const folder = path.join(__dirname, '../../../examples');
    const files = fs
      .readdirSync(folder, { recursive: true, encoding: 'utf8' })
      .filter((file) => file.endsWith('.yaml'));
    const commented = (text: string) => text.match(/^ *#.*\n+ *- .*/gm);
    for (const text of files.map((file) => fs.readFileSync(path.join(folder, file), 'utf8')))
      for (const { id } of commented(text) ? designOf(text, registry).diagram.nodes : [])
        expect(commented(edit(text, { op: 'add', type: 'log', after: id }))).toEqual(commented(text));
  });

  test('says which nodes an edit changed through an anchor', () => {
    const text =
      'name: p\nnodes:\n  - &a { name: A, type: set, config: { value: 1 } }\n  - { <<: *a, name: B }\n';
    const cautionOf = (at: number) =>
      applyEdit(text, { op: 'set', path: ['nodes', at, 'config', 'value'], value: 2 }, registry).caution;
    expect([cautionOf(0), cautionOf(1)]).toEqual([expect.stringContaining('also changed "B"'), undefined]);
  });

  test("loses a removed node's comment, and no other", () => {
    const comments = edit(WRITTEN, { op: 'remove', id: 'A' }).match(/# .*/g);
    expect(comments).toEqual(WRITTEN.match(/# .*/g)!.filter((line) => !/About A|the first/.test(line)));
  });

  test('gives an alias a copy of its own, and refuses to remove an anchor that is in use', () => {
    const edited = valueOf(edit(WRITTEN, { op: 'set', path: ['nodes', 1, 'config', 'value'], value: 2 }));
    expect([edited.vars.shared, edited.nodes[1].config]).toEqual([{ value: 1 }, { value: 2 }]);
    expect(() => edit(WRITTEN, { op: 'set', path: ['vars'] })).toThrow('anchor');
  });

  test.each([
    ['four spaces', { indent: 4 }],
    ['lists that are not indented', { indentSeq: false }],
  ])('follows %s', (_, style) => {
    const text = stringify({ name: 'p', nodes: [set('A')] }, style);
    const nodes = [set('A'), { name: 'Log', type: 'log' }];
    expect(edit(text, { op: 'add', type: 'log' })).toBe(stringify({ name: 'p', nodes }, style));
  });

  test('stays JSON, with its own indentation and order', () => {
    const text = `{\n\t"name": "p",\n\t"vars": {"2": 1.50, "1": 12345678901234567890},\n\t"nodes": [\n\t\t{ "name": "A", "type": "log" }\n\t]\n}`;
    expect(edit(text, { op: 'rename', id: 'A', name: 'The "B"' })).toBe(text.replace('"A"', '"The \\"B\\""'));
    expect(JSON.parse(edit(text, { op: 'add', type: 'forEach' })).nodes).toHaveLength(2);
  });

  test('stays as it was written in a pipeline of the largest size', () => {
    const nodes = Array.from({ length: 999 }, (_, at) => set(`N${at}`));
    const text = pipeline(...nodes).replaceAll('value: 1', 'value:  1');
    expect(edit(text, { op: 'rename', id: 'N500', name: 'Middle' })).toBe(text.replace('N500', 'Middle'));
  });

  test('survives adding a node to each example and removing it again', () => {
    const folder = path.join(__dirname, '../../../examples');
    const files = fs
      .readdirSync(folder, { recursive: true, encoding: 'utf8' })
      .filter((file) => file.endsWith('.yaml'));
    expect(files.length).toBeGreaterThan(3);
    for (const text of files.map((file) => fs.readFileSync(path.join(folder, file), 'utf8'))) {
      const { text: longer, added } = applyEdit(text, { op: 'add', type: 'forEach' }, registry);
      expect(edit(longer, { op: 'remove', id: added! })).toBe(text);
    }
  });

  test('reads back any value that is set, in YAML and in JSON', () => {
    const texts = fc.constantFrom(WRITTEN, JSON.stringify(valueOf(WRITTEN), null, 2));
    const json = fc.jsonValue({ maxDepth: 3 }).map((value) => valueOf(JSON.stringify([value]))[0]);
    const values = fc.oneof(
      json,
      fc.constantFrom('a\n  b\n', 'null', '1e3', ' #x', '{{ a }}', { '<<': { a: 1 } }),
    );
    fc.assert(
      fc.property(texts, fc.constantFrom(0, 1, 2), values, values, (text, at, first, value) => {
        const where = ['nodes', at, 'config', 'value'];
        const edited = edit(
          text,
          { op: 'set', path: where, value: first },
          { op: 'set', path: where, value },
        );
        const wanted = structuredClone(valueOf(JSON.stringify(valueOf(text))));
        wanted.nodes[at].config.value = value;
        expect(valueOf(edited)).toEqual(wanted);
      }),
      { seed: 8, numRuns: 150 },
    );
  });
});

describe('the graph', () => {
  const routed = pipeline(
    { name: 'If', type: 'condition', config: { if: true } },
    loop('L', [set('X'), set('Y', { after: [] })]),
    set('Z'),
  );

  test('is drawn alike from a document and from a run, in both spellings of a loop', () => {
    const paired = pipeline(
      { name: 'If', type: 'condition', config: { if: true } },
      loop('L'),
      set('X'),
      set('Y', { after: 'L' }),
      { name: 'End L', type: 'endForEach', after: ['X', 'Y'] },
      set('Z'),
    );
    const wanted = ['End L > Z', 'If:true > L', 'L > X', 'L > Y', 'X > End L', 'Y > End L'];
    for (const text of [routed, paired]) {
      expect(edgesOf(text)).toEqual(wanted);
      expect(diagramOf(compile(text, registry).plan!.outline).edges.map(spell).sort()).toEqual(wanted);
    }
  });

  test('takes a new node at the start of a body, after its End, and on a free branch', () => {
    const added = (after: string) =>
      edgesOf(edit(routed, { op: 'add', type: 'log', after })).filter((edge) => edge.includes('Log'));
    expect(added('L')).toEqual(['L > Log', 'Log > X', 'Log > Y']);
    expect(added('End L')).toEqual(['End L > Log', 'Log > Z']);
    expect(added('If')).toEqual(['If:false > Log']);
  });

  describe.each([
    ['a body', (...body: object[]) => pipeline(loop('L', body))],
    [
      'a written End',
      (...body: object[]) => pipeline(loop('L'), ...body, { name: 'End L', type: 'endForEach' }),
    ],
  ])('in a loop with %s', (_, looped) => {
    test.each([[['A', 'B']], [['A']]])(
      'an error branch of %j leaves the other path, and goes without a trace',
      (names) => {
        const text = looped(...names.map((name) => set(name)));
        const wanted = [...edgesOf(text), 'A:failure > Log', 'Log > End L'].sort();
        const added = edit(text, { op: 'add', type: 'log', catches: 'A' });
        const turned = edit(
          text,
          { op: 'add', type: 'log', after: 'A' },
          { op: 'leadOn', from: 'A', to: 'Log', becomes: 'failure' },
        );
        for (const branched of [added, turned]) {
          expect(edgesOf(branched)).toEqual(wanted);
          expect(edit(branched, { op: 'remove', id: 'Log' })).toBe(text);
        }
      },
    );

    test('a condition gets its true branch first, and is not removed while both lead on', () => {
      const one = edit(looped({ name: 'If', type: 'condition', config: { if: true } }), {
        op: 'add',
        type: 'log',
        after: 'If',
      });
      const both = edit(one, { op: 'add', type: 'set', after: 'If' });
      expect(edgesOf(both)).toEqual([
        'If:false > Set',
        'If:true > Log',
        'L > If',
        'Log > End L',
        'Set > End L',
      ]);
      expect(() => edit(both, { op: 'remove', id: 'If' })).toThrow('would all run');
      expect(edgesOf(edit(one, { op: 'remove', id: 'If' }))).toEqual(['L > Log', 'Log > End L']);
    });
  });

  test('writes an `after` only where the order does not say it', () => {
    const cut = edit(pipeline(set('A'), set('B'), set('C')), { op: 'disconnect', from: 'A', to: 'B' });
    expect(valueOf(cut).nodes.map(({ after }: any) => after)).toEqual([undefined, [], undefined]);
    expect(edit(cut, { op: 'connect', from: 'A', to: 'B' })).toBe(pipeline(set('A'), set('B'), set('C')));
  });

  test('moves a loose node into the body that it is connected to, and refuses what cannot be', () => {
    const loose = edit(
      routed,
      { op: 'disconnect', from: 'End L', to: 'Z' },
      { op: 'connect', from: 'X', to: 'Z' },
    );
    expect(valueOf(loose).nodes[1].body.at(-1)).toEqual(set('Z', { after: 'X' }));
    expect(() => edit(routed, { op: 'connect', from: 'X', to: 'Z' })).toThrow('outside this body');
    expect(() => edit(routed, { op: 'connect', from: 'Z', to: 'X' })).toThrow('cycle');
    expect(() => edit(routed, { op: 'remove', id: 'End L' })).toThrow('goes only with it');
    expect(() => edit(routed, { op: 'rename', id: 'Z', name: 'X' })).toThrow('is taken');
  });

  test('follows a new name in edges, templates and rules', () => {
    const value = [
      '{{ $node["End L"].results }}',
      '{{ $node.X }} $node.Xylophone',
      { $logic: { var: 'node.End L.results' } },
    ];
    const kept = { ...loop('L', [set('X')]), config: { sourceArray: [1], resultMode: 'all' } };
    const text = pipeline(kept, set('Z', { after: 'End L', config: { value } }));
    const renamed = edit(
      text,
      { op: 'rename', id: 'L', name: 'M' },
      { op: 'rename', id: 'X', name: 'The Y' },
    );
    expect(compile(renamed, registry).findings).toEqual([]);
    expect(valueOf(renamed).nodes[1].config.value).toEqual([
      '{{ $node["End M"].results }}',
      '{{ $node["The Y"] }} $node.Xylophone',
      { $logic: { var: 'node.End M.results' } },
    ]);
  });

  test.each([
    ['sum(pluck(R, "X"))', 'sum(pluck(R, "The Y"))'],
    ["R | pluck('X') | pluck('X')", `R | pluck("The Y") | pluck('X')`],
    ['R[0].X.X + R[1]?.X + last(R)["X"]', 'R[0]["The Y"].X + R[1]?.["The Y"] + last(R)["The Y"]'],
    ['map(R, .X.X + #.X)', 'map(R, #["The Y"].X + #["The Y"])'],
    ['R[0].Other.X == "X"', 'R[0].Other.X == "X"'],
    ['pluck($trigger.result, "X")', 'pluck($trigger.result, "X")'],
  ])("follows a new name into the entries of its loop's results: %s", (old, wanted) => {
    const template = (text: string) => `{{ ${text.replace(/\bR\b/g, () => '$node["End L"].results')} }}`;
    const text = pipeline(loop('L', [set('X')]), set('Z', { config: { value: template(old) } }));
    const renamed = edit(text, { op: 'rename', id: 'X', name: 'The Y' });
    expect(valueOf(renamed).nodes[1].config.value).toBe(template(wanted));
  });

  test('says where an old name is left, and only then', () => {
    const code = 'return $node["End L"].results.map((entry) => entry.X)';
    const cautionOf = (...nodes: object[]) =>
      applyEdit(pipeline(loop('L', [set('X')]), ...nodes), { op: 'rename', id: 'X', name: 'X 2' }, registry)
        .caution;
    expect(cautionOf({ name: 'Script', type: 'javascript', config: { code } })).toMatch('in "Script"');
    expect(
      cautionOf(set('Z', { config: { value: '{{ $node["End L"].results[0].X }} XL' } })),
    ).toBeUndefined();
  });

  test("follows a branch's new name, and refuses one that would mix two branches up", () => {
    const routing = (name: string) =>
      pipeline(
        { name: 'S', type: 'switch', config: { branches: [name, 'b'].map((name) => ({ name, if: true })) } },
        set('A', { after: { node: 'S', branch: name } }),
        set('B', { after: { node: 'S', branch: 'b' } }),
      );
    const path = ['nodes', 0, 'config', 'branches', 0, 'name'];
    expect(edit(routing('a'), { op: 'set', path, value: 'c' })).toBe(routing('c'));
    expect(() => edit(routing('a'), { op: 'set', path, value: 'b' })).toThrow('already');
    expect(() => edit(routing('a'), { op: 'set', path })).toThrow('needs a name');
  });

  test('says when an edge leads, and never hands a failure over to another node', () => {
    const edge = { from: 'B', to: 'C' };
    const text = edit(pipeline(set('A'), set('B'), set('C')), { op: 'leadOn', ...edge, becomes: 'failure' });
    expect(valueOf(text).nodes[2].after).toEqual({ node: 'B', on: 'failure' });
    expect(edgesOf(edit(text, { op: 'add', type: 'log', after: 'B' }))).toEqual([
      'A > B',
      'B > Log',
      'B:failure > C',
    ]);
    expect(() => edit(text, { op: 'remove', id: 'B' })).toThrow('runs if "B" fails');
    const always = edit(text, { op: 'leadOn', ...edge, on: 'failure', becomes: 'always' });
    expect(edgesOf(edit(always, { op: 'remove', id: 'B' }))).toEqual(['A:always > C']);
    expect(edit(text, { op: 'leadOn', ...edge, on: 'failure' })).toBe(pipeline(set('A'), set('B'), set('C')));
  });

  test('draws an undo alike from a document and from a run, and adds to it and removes it', () => {
    const undone = (undo?: object[]) =>
      pipeline(
        loop('L', [
          { name: 'X', type: 'http', config: { url: 'http://localhost' }, undo },
          set('Y', { after: { node: 'X', on: 'always' } }),
        ]),
      );
    const text = undone([set('U'), set('V')]);
    const wanted = ['L > X', 'U > V', 'X > U', 'X:always > Y', 'Y > End L'];
    expect(edgesOf(text)).toEqual(wanted);
    expect(diagramOf(compile(text, registry).plan!.outline).edges.map(spell).sort()).toEqual(wanted);

    const log = { name: 'Log', type: 'log' };
    expect(valueOf(edit(undone(), { op: 'add', type: 'log', undoes: 'X' }))).toEqual(valueOf(undone([log])));
    expect(edit(text, { op: 'add', type: 'log', after: 'U' })).toBe(undone([set('U'), log, set('V')]));
    expect(edit(text, { op: 'remove', id: 'U' }, { op: 'remove', id: 'V' })).toBe(undone());
    expect(() => edit(text, { op: 'connect', from: 'U', to: 'Y' })).toThrow('have no edges');
  });

  test('draws no edge for an `after` that names no node', () => {
    const { edges, nodes } = designOf(pipeline(set('Http'), set('B', { after: 'Htpp' })), registry).diagram;
    expect([edges, nodes.map(({ hasLooseEdge }) => hasLooseEdge)]).toEqual([[], [false, true]]);
  });

  test('puts each finding on its own tile, though names are shared or missing', () => {
    const text = pipeline(set('A', { config: {} }), set('A'), { type: 'log', config: { message: '' } });
    const { findings, diagram } = designOf(text, registry);
    expect(findings.map(({ tile }) => tile)).toEqual(diagram.nodes.map(({ id }) => id));
    expect(valueOf(edit(text, { op: 'remove', id: diagram.nodes[1].id })).nodes).toHaveLength(2);
  });

  test('lets a duplicate name be mended, and nothing else until it is', () => {
    const text = pipeline(set('A'), set('A'));
    const { id } = designOf(text, registry).diagram.nodes[1];
    expect(() => edit(text, { op: 'add', type: 'log' })).toThrow('a name of its own');
    expect(edit(text, { op: 'rename', id, name: 'B' })).toBe(pipeline(set('A'), set('B')));
  });

  test('gains or loses just the edge that is asked for, and never a cycle or a loose name, whatever came before', () => {
    const types = fc.constantFrom('set', 'forEach', 'condition', 'transaction', 'endForEach');
    const step = fc.tuple(
      fc.constantFrom('add', 'add', 'remove', 'connect', 'disconnect'),
      fc.nat(),
      fc.nat(),
      types,
    );
    fc.assert(
      fc.property(fc.array(step, { maxLength: 10 }), (steps) => {
        let text = routed;
        for (const [op, a, b, type] of steps) {
          const { nodes, edges } = designOf(text, registry).diagram;
          const free = edges.filter(({ fixed }) => !fixed);
          if (!free.length) return;
          const [one, other] = [nodes[a % nodes.length], nodes[b % nodes.length]];
          const edge =
            op === 'connect'
              ? { from: one.id, to: other.id, branch: one.branches?.[b % 2] ?? undefined }
              : free[a % free.length];
          try {
            text = edit(text, { op, type, after: one.id, id: one.id, ...edge } as Edit);
          } catch (error) {
            expect(error).toBeInstanceOf(FanfoldError);
            continue;
          }
          const { diagram, findings } = designOf(text, registry);
          expect(findings.filter(({ message }) => /cycle|no node|is inside|no branch/.test(message))).toEqual(
            [],
          );
          const now = new Set(diagram.edges.filter(({ fixed }) => !fixed).map(spell));
          const wanted = new Set(free.map(spell));
          if (op === 'disconnect') wanted.delete(spell(edge));
          if (op === 'connect' && !edges.map(spell).includes(spell(edge))) wanted.add(spell(edge));
          if (op === 'connect' || op === 'disconnect') expect(now).toEqual(wanted);
        }
      }),
      { seed: 8, numRuns: 50 },
    );
  });
});

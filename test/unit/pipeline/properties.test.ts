import fc from 'fast-check';
import { stringify } from 'yaml';
import { allNodes } from '../../../src/engine/plan';
import { compile } from '../../../src/language/pipeline';
import { call, close, loop, node, open, planOf, read, registry, set, transaction } from './documents';

/** A scope: each member waits for some of those before it, and may be a loop. */
const scopeOf = (depth) =>
  fc.array(
    fc.record({
      waits: fc.uniqueArray(fc.nat(3), { maxLength: 2 }),
      hasId: fc.boolean(),
      body: depth ? fc.option(scopeOf(depth - 1), { freq: 2 }) : fc.constant(null),
    }),
    { minLength: 1, maxLength: 4 },
  );

function spell(scope, isPaired, parent?) {
  const nameOf = (at) => `${parent ?? 'N'}.${at}`;
  const outputOf = (at) => (scope[at].body ? `End ${nameOf(at)}` : nameOf(at));
  return scope.flatMap(({ waits, hasId, body }, at) => {
    const name = nameOf(at);
    const before = waits.filter((other) => other < at).map(outputOf);
    const after = isPaired && parent && !before.length ? [parent] : before;
    const value = before.map(read);
    if (!body) return [set(name, value, { after })];
    if (!isPaired)
      return [loop(name, spell(body, false, name), { resultMode: 'all', sourceArray: value }, { after })];
    const inside = spell(body, true, name);
    const leaves = inside.filter((each) => !inside.some((other) => other.after.includes(each.name)));
    const id = hasId ? { loopId: name } : {};
    const end = close(`End ${name}`, { config: id, after: leaves.map((each) => each.name) });
    return [open(name, { resultMode: 'all', sourceArray: value, ...id }, { after }), ...inside, end];
  });
}

test('both spellings of a loop give one plan, but for the note of the spelling', () => {
  fc.assert(
    fc.property(scopeOf(3), (scope) => {
      const [paired, nested] = [true, false].map((isPaired) =>
        JSON.parse(
          JSON.stringify(planOf(spell(scope, isPaired)), (key, value) =>
            key === 'spelling' ? undefined : value,
          ),
        ),
      );
      expect(paired).toEqual(nested);
    }),
    { seed: 1, numRuns: 100 },
  );
});

/** Whatever it is given, the compiler answers, and a plan that it gives can be walked. */
function expectAnswer(source) {
  const { enabled, findings, plan } = compile(source, registry);
  expect(enabled).toBe(findings.every(({ severity }) => severity === 'warning'));
  expect(plan !== undefined).toBe(enabled);
  if (typeof source === 'string') expect(findings.filter(({ line, column }) => !line || !column)).toEqual([]);
  if (!plan) return;
  const inner = [...allNodes(plan.outline.graph)].flatMap((each) =>
    each.kind === 'step' ? [] : [each.body],
  );
  for (const graph of [plan.outline.graph, ...inner]) {
    const placed = new Set();
    for (let pass = 0; pass < graph.length; pass++)
      graph.forEach(({ after }, at) => after.every(({ from }) => placed.has(from)) && placed.add(at));
    expect(placed.size).toBe(graph.length);
  }
}

describe('compile never throws', () => {
  const sample = {
    name: 'p',
    settings: { retry: { maxAttempts: 2 } },
    nodes: [
      node('Route', 'switch', { branches: [{ name: 'a', if: true }] }),
      open(
        'L',
        { sourceArray: {}, itemName: 'o', iterate: { by: 'keys' } },
        { after: [{ node: 'Route', branch: 'a' }] },
      ),
      transaction('T', [loop('M', [node('Insert', 'bulkInsert', { table: 't', row: '{{ $o }}' })])]),
      node('Wait', 'wait', { duration: 1 }, { when: true, settings: { timeout: 1 } }),
      close('E'),
      call('Call', { paginate: { items: read('T'), next: '{{ null }}' } }),
    ],
  };
  const pathsOf = (value, path: string[] = []) =>
    typeof value === 'object'
      ? Object.keys(value).flatMap((key) => [[...path, key], ...pathsOf(value[key], [...path, key])])
      : [];

  test('when any part of a document is replaced', () => {
    expect(compile(sample, registry).enabled).toBe(true);
    const odd = fc.constantFrom(undefined, null, '', '__proto__', 'L', 'End M', 'forEach', [null], {
      toString: 1,
    });
    fc.assert(
      fc.property(
        fc.constantFrom<string[]>(...pathsOf(sample)),
        fc.oneof(odd, fc.jsonValue({ maxDepth: 2 })),
        (path, value) => {
          const document = JSON.parse(JSON.stringify(sample));
          path.slice(0, -1).reduce((part, key) => part[key], document)[path.at(-1)!] = value;
          expectAnswer(document);
        },
      ),
      { seed: 1, numRuns: 500 },
    );
  });

  test('when its text is damaged', () => {
    const text = stringify(sample);
    const scrap = fc.string({ unit: fc.constantFrom(...'{}[]:,-&*!?|>#"\'\n\t a'), maxLength: 4 });
    fc.assert(
      fc.property(fc.nat(text.length), fc.nat(20), scrap, (at, cut, put) =>
        expectAnswer(text.slice(0, at) + put + text.slice(at + cut)),
      ),
      { seed: 1, numRuns: 200 },
    );
  });

  test('on any tangle of loops and edges', () => {
    const member = fc.record({
      make: fc.constantFrom(open, close, set, set, (name) => loop(name, [set(`${name} inside`)])),
      after: fc.option(fc.array(fc.nat(20), { maxLength: 2 }), { freq: 2, nil: undefined }),
    });
    fc.assert(
      fc.property(fc.array(member, { maxLength: 8 }), (members) => {
        const nodes = members.map(({ make, after }, at) => ({
          ...make(`N${at}`),
          after: after?.map((other) => `N${other % members.length}`),
        }));
        expectAnswer({ name: 'p', nodes });
      }),
      { seed: 1, numRuns: 500 },
    );
  });

  test('on a document that contains itself', () => {
    const document: any = { name: 'p', nodes: [] };
    document.nodes.push(document);
    expect(compile(document, registry).findings).toMatchObject([
      { message: expect.stringMatching(/deeper/) },
    ]);
  });
});

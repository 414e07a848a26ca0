import fc from 'fast-check';
import { PipelineState } from '../../../src/keepers/pipeline-state';
import { findingsOf, loop, node, set } from '../pipeline/documents';

test('no update is lost or made twice, however reads, commits, repeats and handovers interleave', () => {
  const steps = fc.array(fc.tuple(fc.constantFrom('read', 'commit', 'handover'), fc.nat(3)), {
    maxLength: 80,
  });
  fc.assert(
    fc.property(steps, (list) => {
      let state = new PipelineState();
      const requests: any[] = [];
      const answers = new Map<string, boolean>();
      list.forEach(([action, run], at) => {
        const { head, values } = state.answer() as any;
        if (action === 'handover') state = new PipelineState(JSON.parse(JSON.stringify(state.checkpoint())));
        if (action === 'read')
          requests[run] = { id: `${at}`, after: head, values: { n: (values.n ?? 0) + 1 }, carried: {} };
        if (action !== 'commit' || !requests[run]) return;
        const { id, after } = requests[run];
        const expected = answers.get(id) ?? after === head;
        expect(state.apply(requests[run])).toBe(expected);
        answers.set(id, expected);
      });
      expect((state.answer().values as any).n ?? 0).toBe([...answers.values()].filter(Boolean).length);
    }),
    { seed: 1 },
  );
});

test.each([node('It', 'approval'), node('It', 'setState', { values: {} })])(
  '$type cannot be in a loop',
  (it) => {
    expect(findingsOf([it])).toEqual([]);
    expect(findingsOf([loop('Each', [it])])).toEqual([expect.stringMatching(/^INVALID It: .*top level/)]);
  },
);

test('carryOver needs a key, an outermost loop and an error mode that goes on', () => {
  const carrying = (config) =>
    loop('Each', [set('One')], { carryOver: true, itemKey: '{{ $item }}', errorMode: 'continue', ...config });
  expect(findingsOf([carrying({})])).toEqual([]);
  expect(findingsOf([carrying({ itemKey: undefined })])).toEqual([
    expect.stringMatching(/^INVALID.*itemKey/),
  ]);
  expect(findingsOf([loop('Outer', [carrying({})])])).toEqual([expect.stringMatching(/^INVALID.*outermost/)]);
  expect(findingsOf([carrying({ errorMode: undefined })])).toEqual([expect.stringMatching(/^NO_EFFECT/)]);
});

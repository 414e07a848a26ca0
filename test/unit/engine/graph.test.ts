import fc from 'fast-check';
import { runGraph } from '../../../src/engine/graph';
import { failuresOf } from '../../../src/engine/outcome';
import { Time } from '../../support/simulation';

const node = fc.record({
  edges: fc.array(
    fc.record({ from: fc.nat(), on: fc.constantFrom(undefined, undefined, 'success', 'failure', 'always') }),
    { maxLength: 2 },
  ),
  fails: fc.nat(2).map((n) => !n),
  tolerant: fc.boolean(),
  ms: fc.nat(30),
});

function graphOf(nodes: any[]): any[] {
  const graph = nodes.map(({ edges, tolerant }, at) => ({
    kind: 'step',
    name: `N${at}`,
    onError: tolerant ? 'continueExecution' : 'stopPipeline',
    after: at ? edges.map(({ from, on }) => ({ from: from % at, on })) : [],
  }));
  const isHandled = (at: number) =>
    graph.some(({ after }) => after.some(({ from, on }) => from === at && on === 'failure'));
  return graph.map((each, at) => ({ ...each, handled: isHandled(at) }));
}

async function walk(nodes: any[], graph: any[]) {
  const time = new Time(1);
  const spans: [number, number][] = [];
  let runs: any;
  const host = {
    async run({ name }) {
      const at = Number(name.slice(1));
      spans[at] = [time.now, time.now + nodes[at].ms];
      await time.sleep(nodes[at].ms);
      return nodes[at].fails
        ? { status: 'failed', error: { code: 'NO', message: 'no' } }
        : { status: 'completed', output: { result: at } };
    },
    interrupted: () => false,
  };
  void Promise.resolve(runGraph(graph, { outputs: {} }, host as any)).then((ended) => (runs = ended));
  await time.runUntil(() => runs);
  return { runs, spans };
}

test('a node runs only after an ending that one of its edges leads on, and clean-up always does', async () => {
  const property = fc.asyncProperty(fc.array(node, { minLength: 1, maxLength: 8 }), async (nodes) => {
    const graph = graphOf(nodes);
    const { runs, spans } = await walk(nodes, graph);
    const isFatal = (at: number) => runs[at].status === 'failed' && !nodes[at].tolerant && !graph[at].handled;
    const leads = ({ from, on }) => {
      if (runs[from].status !== 'failed') return runs[from].status === 'completed' && on !== 'failure';
      return on === 'failure' || on === 'always' || (nodes[from].tolerant && !graph[from].handled);
    };
    const hasHalted = graph.some((_, at) => isFatal(at));
    for (const [at, { after }] of graph.entries()) {
      const [isLed, ran] = [!after.length || after.some(leads), runs[at].status !== 'skipped'];
      const cleansUp = after.some((edge) => edge.on === 'always' && leads(edge));
      if (!hasHalted || cleansUp || !isLed) expect([at, ran]).toEqual([at, isLed]);
      for (const { from } of ran ? after : [])
        expect(spans[at][0]).toBeGreaterThanOrEqual(spans[from]?.[1] ?? 0);
    }
    const { error, fatal } = failuresOf(graph, runs);
    expect([!!error, !!fatal]).toEqual([
      graph.some(({ handled }, at) => runs[at].status === 'failed' && !handled),
      hasHalted,
    ]);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

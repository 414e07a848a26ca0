import { Registry } from '../../../src/nodes/registry';
import { compile } from '../../../src/language/pipeline';
import { CheckpointWriter, liveOf } from '../../../src/engine/log/checkpoint-writer';
import { firstCheckpoint } from '../../../src/engine/loop/checkpoint';
import { constant, each, range } from '../../support/pipelines';
import { scratchStore } from '../../support/store';

const { store } = scratchStore();

test.each([1, 10_000])(
  'every checkpoint has the first iterations that it counts (outputs of %d bytes)',
  async (bytes) => {
    const { plan } = compile(
      { name: 'writer', nodes: [each([1], {}, [constant('Text', '')])] } as any,
      new Registry(),
    );
    const start = firstCheckpoint();
    const writer = await CheckpointWriter.open(
      store,
      plan!.outline.graph[0] as any,
      { detail: 'standard' } as any,
      start,
    );
    for (const index of range(7)) {
      const runs = [{ status: 'completed' as const, output: { result: 'x'.repeat(bytes) } }];
      writer.add({ index, value: null }, { index, attempts: 1, durationMs: 0, runs });
      const { samples } = await liveOf(store, await writer.checkpoint(start.fold, start.pace));
      expect(samples.Text.first.map(({ path }) => path[0])).toEqual(range(Math.min(index + 1, 5)));
    }
  },
);

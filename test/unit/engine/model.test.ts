import { randomUUID } from 'node:crypto';
import fc from 'fast-check';
import { DirectHost } from '../../../src/engine/item/host';
import { Interrupt } from '../../../src/engine/item/interrupt';
import { Job } from '../../../src/engine/item/job';
import { Secrets } from '../../../src/engine/item/secrets';
import { Holds } from '../../../src/engine/loop/admission';
import { Registry } from '../../../src/nodes/registry';
import { compile } from '../../../src/language/pipeline';
import { materialize } from '../../../src/platform/values/collection';
import { expectedResult, loopOf, scenarios } from '../../support/model';
import { scratchStore } from '../../support/store';

const { store } = scratchStore();
const registry = new Registry(require('../../support/plugin.cjs').nodes);

async function loopResultOf(loop: object) {
  const { plan, findings } = compile(
    { name: 'model', settings: { repeat: 'always' }, nodes: [loop] } as any,
    registry,
  );
  // A scenario gives every setting, whatever its error mode.
  expect(findings.filter(({ code }) => code !== 'NO_EFFECT')).toEqual([]);
  const execution = randomUUID();
  const services: any = { store, registry, secrets: new Secrets(new Map()) };
  const job = new Job(services, { id: 'model', execution, lineage: execution, plan, input: null } as any);
  const run = await new DirectHost({ job, interrupt: new Interrupt(), holds: new Holds() }).run(
    plan!.outline.graph[0],
    {
      outputs: {},
    },
  );
  return materialize(run.output!.result);
}

test('a loop gives what the sequential model gives, at every concurrency and in any finishing order', async () => {
  const property = fc.asyncProperty(scenarios(14), async (scenario) => {
    const expected = expectedResult(scenario);
    for (const concurrency of [1, 2, 5, 64])
      expect(await loopResultOf(loopOf(scenario, { concurrency }))).toEqual(expected);
  });
  await fc.assert(property, { seed: 1, numRuns: 120 });
});

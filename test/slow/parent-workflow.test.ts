import path from 'node:path';
import { PROJECT, onCluster } from '../support/fanfold';

test(
  "examples/parent-workflow reads its child's report, which is a run like any other",
  onCluster(async (sandbox) => {
    await sandbox.worker();
    const example = path.join(PROJECT, 'examples/parent-workflow/start.mjs');
    const said = await sandbox.using(example, () => sandbox.start()).json();
    expect(said).toMatchObject({ exit: 0, status: 'completed_with_errors', total: 3, failed: 1 });
    const run = await (await sandbox.connect()).run(said.run);
    expect(await run.item('Each', 1)).toMatchObject({ code: 'NEGATIVE' });
  }),
);

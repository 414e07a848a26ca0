import fs from 'node:fs';
import path from 'node:path';
import { PROJECT, inSandbox, onCluster, until, type Sandbox } from '../support/fanfold';
import { each, range, send } from '../support/pipelines';
import { tryFirstCommands } from '../support/reader';
import { freePort } from '../support/services';

// The pages that start with commands. Those that start with a pipeline are in test/unit/doc-examples.test.ts.

/** Writes the pipeline that a page's commands name: it posts each item to the sandbox's API. */
function writeJob(sandbox: Sandbox, name: string, items: object[]) {
  const config = { itemKey: '{{ $item.id }}', errorMode: 'continue' };
  sandbox.write(name, sandbox.pipeline([each(items, config, [send()])]));
}

const asWritten = (code: string) => code;

test(
  'docs/cli.md: a refused item is found, corrected and sent alone',
  inSandbox(async (sandbox) => {
    writeJob(sandbox, 'push.yaml', [{ id: 'a' }, { id: 'b', statuses: [422] }]);
    // Keeps the embedded server up between the commands.
    await sandbox.connect();
    const edit = (code: string) =>
      code.replace('# edit this file', "&& sed -i.old 's/422]/201]/' rejects.csv");
    await tryFirstCommands(sandbox, 'docs/cli.md', edit, (printed) => {
      expect(printed()).toMatch(/april: completed_with_errors[^]*HTTP_422[^]*april-retry-1: completed after/);
      expect(sandbox.api.sent()).toEqual(['a', 'b', 'b']);
      expect(sandbox.api.sent('statuses').at(-1)).toEqual([201]);
    });
  }),
  400_000,
);

test(
  'docs/testing.md: a dry run, a trial and the rest send each item once',
  inSandbox(async (sandbox) => {
    writeJob(
      sandbox,
      'pipeline.yaml',
      range(12).map((id) => ({ id })),
    );
    await sandbox.connect();
    const mark = `curl -s ${sandbox.api.url} -d '{"id": "next"}'`;
    const markEach = (code: string) => code.replaceAll('\n', `\n${mark}\n`);
    await tryFirstCommands(sandbox, 'docs/testing.md', markEach, () =>
      expect(sandbox.api.sent()).toEqual(['next', ...range(10), 'next', 10, 11, 'next']),
    );
  }),
  400_000,
);

test(
  'docs/formats.md: the workflows price the order',
  inSandbox(async (sandbox) => {
    const folder = 'examples/dataflow';
    fs.cpSync(path.join(PROJECT, folder), path.join(sandbox.folder, folder), { recursive: true });
    await tryFirstCommands(sandbox, 'docs/formats.md', asWritten, (printed) =>
      expect(printed()).toMatch(/"total": ?2100/),
    );
  }),
  400_000,
);

test(
  'docs/web-app.md: both commands print an address that serves the app',
  inSandbox(async (sandbox) => {
    fs.mkdirSync(path.join(sandbox.folder, 'pipelines'));
    await sandbox.connect();
    const adapt = (code: string) =>
      code.replace('fanfold dev', '$& --port 0').replace('8300', '0').replace(/#.*/g, '&');
    await tryFirstCommands(sandbox, 'docs/web-app.md', adapt, async (printed) => {
      const addresses = () => printed().match(/http:\S+\?\S+(?=\s)/g) ?? [];
      await until(() => addresses().length === 2, 'both addresses');
      for (const address of addresses()) {
        const { origin, search } = new URL(address);
        expect(await (await fetch(address)).text()).toContain('/main.js');
        expect((await fetch(`${origin}/api/runs${search}`)).status).toBe(200);
      }
    });
  }),
  400_000,
);

test(
  'docs/deployment.md: a worker on a cluster does the run, and serves its health and metrics',
  onCluster(async (sandbox) => {
    writeJob(sandbox, 'pipeline.yaml', [{ id: 'a' }]);
    const [health, metrics] = [await freePort(), await freePort()];
    const here = {
      TEMPORAL_ADDRESS: sandbox.env.TEMPORAL_ADDRESS,
      TEMPORAL_NAMESPACE: sandbox.env.TEMPORAL_NAMESPACE,
      FANFOLD_STORE: path.join(sandbox.folder, 'store'),
    };
    // Only the page's own line leads to the cluster.
    for (const name of Object.keys(here)) delete sandbox.env[name];
    const adapt = (code: string) =>
      code
        .replace(/\b(8080|9464)\b/g, (port) => `${port === '8080' ? health : metrics}`)
        .replace(/(\w+)=\S+/g, (_, name) => `${name}=${here[name]}`)
        .replace('/data', '.')
        .replace('# as many as you like', '&');
    await tryFirstCommands(sandbox, 'docs/deployment.md', adapt, async () => {
      expect(sandbox.api.sent()).toEqual(['a']);
      expect(fs.readdirSync(here.FANFOLD_STORE)).not.toEqual([]);
      await until(async () => (await fetch(`http://127.0.0.1:${health}/health`)).ok, 'health');
      const scrape = async () => (await fetch(`http://127.0.0.1:${metrics}/metrics`)).text();
      await until(async () => (await scrape()).includes('fanfold_items_total'), 'the metric');
    });
  }),
  400_000,
);

import { pipelineView } from '../../src/apps/ui/runs/views';
import { inSandbox, onCluster, until } from '../support/fanfold';

test(
  'ui serves its pages, runs a text with its own worker, gives its captures, and ends at a signal',
  inSandbox(async (sandbox) => {
    const ui = sandbox.start('ui', '--port', '0');
    await until(() => ui.stdout.includes('\n') || ui.child.exitCode !== null, 'the address');
    const [url] = /http:\S+/.exec(ui.stdout)!;

    const { origin, search } = new URL(url);

    const page = await (await fetch(url)).text();
    const assets = [...page.matchAll(/(?:src|href)="(.*?)"/g)].map(([, asset]) => asset);
    expect(assets).toEqual(['/icon.svg', '/main.css', '/main.js']);
    for (const asset of assets) expect((await fetch(origin + asset)).status).toBe(200);

    const twice = { name: 'Twice', type: 'set', config: { value: '{{ $item * 2 }}' } };
    const each = { name: 'Each', type: 'forEach', config: { sourceArray: [1, 2] }, body: [twice] };
    const started = await fetch(`${origin}/api/runs${search}`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ text: JSON.stringify(sandbox.pipeline([each])) }),
    });
    const query = new URLSearchParams({ ...((await started.json()) as object), node: 'Twice' });
    const get = async (route: string): Promise<any> =>
      (await fetch(`${origin}/api/${route}${search}&${query}`)).json();
    await until(async () => (await get('run')).report.status === 'completed');
    expect((await get('run/captures')).map(({ output }: any) => output)).toEqual([2, 4]);
    expect((await ui.kill('SIGTERM')).status).toBe(0);
  }),
);

test(
  "a run's diagram and report agree, though the run goes from unserved to ended while they are read",
  onCluster(async (sandbox) => {
    const worker = await sandbox.worker();
    const client = await sandbox.connect();
    worker.child.kill('SIGSTOP');
    const run = await client.start(sandbox.pipeline([{ name: 'One', type: 'set', config: { value: 1 } }]));
    // Whichever is read first, the run ends before the other is.
    for (const method of ['report', 'outline'] as const) {
      const read = run[method].bind(run);
      jest.spyOn(run, method).mockImplementation(async () => {
        const answer = await read();
        worker.child.kill('SIGCONT');
        await until(async () => !(await run.isOpen()));
        return answer as never;
      });
    }
    async function shown() {
      const { report, diagram } = await pipelineView(run);
      return [report.status, Object.keys(report.nodes), diagram?.nodes.map(({ id }) => id)];
    }
    expect(await shown()).toEqual(['running', [], undefined]);
    expect(await shown()).toEqual(['completed', ['One'], ['One']]);
  }),
);

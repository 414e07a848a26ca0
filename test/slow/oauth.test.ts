import { spawn } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { Command, onCluster, until } from '../support/fanfold';

const SECRET = 'client+secret:of/etl';

function textIn(value: unknown): string {
  if (ArrayBuffer.isView(value)) return Buffer.from(value as Uint8Array).toString();
  return typeof value === 'object' && value ? Object.values(value).map(textIn).join() : String(value);
}

test(
  'rotating refresh tokens outlive expiry, two workers and a crash during a refresh, and are recorded nowhere',
  onCluster(async (sandbox) => {
    const script = path.join(__dirname, '../support/oauth-server.mjs');
    const server = new Command(spawn(process.execPath, [script, SECRET, '3']));
    try {
      await until(() => server.stdout.includes('ready') || server.child.exitCode !== null);
      const { url, refreshToken } = JSON.parse(/ready (.*)/.exec(server.stdout)?.[1] ?? server.stderr);
      const seen = async (): Promise<any> => (await fetch(`${url}/seen`)).json();
      Object.assign(sandbox.env, { FANFOLD_SECRET_CRM: SECRET, FANFOLD_SECRET_REFRESH: refreshToken });
      const startWorker = (name: string) => ((sandbox.env.FANFOLD_SECRET_WORKER = name), sandbox.worker());
      const workers = await Promise.all(['worker-one', 'worker-two'].map(startWorker));
      const client = await sandbox.connect();

      const call = { connection: 'crm', url: '/customers', headers: { 'x-worker': '{{ $secret.WORKER }}' } };
      const start = (items: number, auth: object) => {
        const config = {
          sourceArray: `{{ 1..${items} }}`,
          dispatch: 'activity',
          concurrency: 8,
          resultMode: 'all',
        };
        const nodes = [
          { name: 'Each', type: 'forEach', config, body: [{ name: 'Call', type: 'http', config: call }] },
        ];
        const oauth = {
          type: 'oauth2',
          tokenUrl: `${url}/token`,
          clientId: 'etl',
          clientSecret: '{{ $secret.CRM }}',
        };
        const crm = { url, auth: { ...oauth, ...auth }, rateLimit: { perSecond: 10 } };
        return client.start(sandbox.pipeline(nodes, { connections: { crm } }));
      };
      const rotating = { refreshToken: '{{ $secret.REFRESH }}' };
      const reports = [await (await start(60, rotating)).result()];
      expect((await seen()).workers).toHaveLength(2);
      expect((await seen()).grants).toBeGreaterThan(1);

      // The workers die while one of them has the refresh token claimed.
      await fetch(`${url}/hang`);
      const crashing = await start(40, rotating);
      await until(async () => (await seen()).hung);
      await Promise.all(workers.map((worker) => worker.kill()));
      workers.push(await startWorker('worker-three'));
      reports.push(await crashing.result(), await (await start(3, {})).result());

      const { refusals, tokens } = await seen();
      expect(refusals).toEqual([]);
      expect(reports).toMatchObject([60, 40, 3].map((successCount) => ({ output: { successCount } })));

      const temporal = await sandbox.temporal();
      const recorded = [JSON.stringify(reports), ...workers.map(({ stdout, stderr }) => stdout + stderr)];
      for await (const { workflowId, runId } of temporal.workflow.list()) {
        const history = await temporal.workflow.getHandle(workflowId, runId).fetchHistory();
        recorded.push(textIn(history));
      }
      const store = sandbox.env.FANFOLD_STORE ?? sandbox.home;
      for (const entry of fs.readdirSync(store, { recursive: true, withFileTypes: true }))
        if (entry.isFile()) recorded.push(fs.readFileSync(path.join(entry.parentPath, entry.name), 'latin1'));
      const everything = recorded.join();
      expect(['sealed', 'Bearer ***'].filter((word) => everything.includes(word))).toHaveLength(2);
      expect([...tokens, SECRET].filter((token) => everything.includes(token))).toEqual([]);
    } finally {
      await server.kill();
    }
  }),
  240_000,
);

test(
  'a client with no secret gets a token for a signed assertion and its own params',
  onCluster(async (sandbox) => {
    const { privateKey, publicKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
    const script = path.join(__dirname, '../support/oauth-server.mjs');
    const pem = publicKey.export({ type: 'spki', format: 'pem' }) as string;
    const server = new Command(spawn(process.execPath, [script, SECRET, '60', pem]));
    try {
      await until(() => server.stdout.includes('ready') || server.child.exitCode !== null);
      const { url } = JSON.parse(/ready (.*)/.exec(server.stdout)?.[1] ?? server.stderr);
      sandbox.env.FANFOLD_SECRET_KEY = privateKey.export({ type: 'pkcs8', format: 'pem' }) as string;
      await sandbox.worker();
      const signing = {
        privateKey: '{{ $secret.KEY }}',
        claims: { sub: 'crm' },
        params: { audience: 'crm' },
      };
      const crm = { url, auth: { type: 'oauth2', tokenUrl: `${url}/token`, clientId: 'public', ...signing } };
      const nodes = [{ name: 'Call', type: 'http', config: { connection: 'crm', url: '/customers' } }];
      const run = await (await sandbox.connect()).start(sandbox.pipeline(nodes, { connections: { crm } }));
      expect(await run.result()).toMatchObject({ status: 'completed', output: { sent: 'Bearer ***' } });
    } finally {
      await server.kill();
    }
  }),
);

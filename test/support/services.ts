import { execFileSync, spawn, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import os from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CreateBucketCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { Client } from 'pg';

const HOST = '127.0.0.1';
const START_TIMEOUT_MS = 90_000;

export interface Service {
  port: number;
  pid: number;
  /** What the server has printed so far. */
  log(): string;
  /** Ends the server and deletes its folder. */
  stop(): Promise<void>;
}

async function isFree(port: number): Promise<boolean> {
  const server = net.createServer().listen(port, HOST);
  return once(server, 'listening').then(
    () => new Promise((resolve) => server.close(() => resolve(true))),
    () => false,
  );
}

const handedOut = new Set<number>();

/** Below the range of outgoing connections. SeaweedFS also binds each port plus 10,000. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = 12_000 + Math.floor(Math.random() * 10_000);
    if (handedOut.has(port) || !(await isFree(port)) || !(await isFree(port + 10_000))) continue;
    handedOut.add(port);
    return port;
  }
}

function findProgram(name: string, folders: string[]): string {
  const found = [...folders, ...(process.env.PATH ?? '').split(path.delimiter)]
    .map((folder) => path.join(folder, name))
    .find((file) => fs.existsSync(file));
  if (!found) throw new Error(`${name} is not installed. Run scripts/install-services.sh.`);
  return found;
}

function tempFolder(name: string): string {
  return fs.mkdtempSync(path.join(os.tmpdir(), `fanfold-${name}-`));
}

interface Launch {
  command: string[];
  folder: string;
  port: number;
  options?: SpawnOptions;
  stopSignal?: NodeJS.Signals;
  /** Rejects until the server can be used. */
  probe(log: string): Promise<unknown>;
}

async function launch({ command, folder, port, options, stopSignal, probe }: Launch): Promise<Service> {
  const child = spawn(command[0], command.slice(1), { cwd: folder, stdio: 'pipe', ...options });
  const ended = once(child, 'close');
  let log = '';
  for (const stream of [child.stdout!, child.stderr!]) stream.on('data', (text) => (log += text));
  const stop = async () => {
    child.kill(stopSignal ?? 'SIGKILL');
    await ended;
    fs.rmSync(folder, { recursive: true, force: true });
  };
  for (const giveUpAt = Date.now() + START_TIMEOUT_MS; ; await sleep(100)) {
    try {
      await probe(log);
      return { port, pid: child.pid!, log: () => log, stop };
    } catch (cause) {
      if (child.exitCode === null && Date.now() < giveUpAt) continue;
      await stop();
      throw new Error(`${command[0]} did not start:\n${log.slice(-2000)}`, { cause });
    }
  }
}

/** PostgreSQL refuses to run as root. */
function unprivileged(): { uid?: number; gid?: number } {
  if (process.getuid?.() !== 0) return {};
  const id = (flag: string) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }));
  return { uid: id('-u'), gid: id('-g') };
}

export async function startPostgres(): Promise<Service & { url: string; password: string }> {
  const debian = '/usr/lib/postgresql';
  const versions = fs.existsSync(debian) ? fs.readdirSync(debian) : [];
  const initdb = findProgram(
    'initdb',
    versions.map((version) => path.join(debian, version, 'bin')),
  );
  const folder = tempFolder('postgres');
  const user = unprivileged();
  if (user.uid) fs.chownSync(folder, user.uid, user.gid!);
  const password = 'test-password';
  fs.writeFileSync(path.join(folder, 'password'), password, { mode: 0o644 });
  const setup = '-D data -U fanfold -A scram-sha-256 --pwfile password -E UTF8 --locale C --no-sync';
  execFileSync(initdb, setup.split(' '), { cwd: folder, ...user });

  const port = await freePort();
  const url = `postgres://fanfold:${password}@${HOST}:${port}/postgres`;
  const settings = ['unix_socket_directories=', 'fsync=off', 'timezone=UTC', 'deadlock_timeout=100ms'];
  const service = await launch({
    command: [
      path.join(path.dirname(initdb), 'postgres'),
      ...['-D', 'data', '-h', HOST, '-p', String(port)],
      ...settings.flatMap((setting) => ['-c', setting]),
    ],
    folder,
    port,
    options: user,
    stopSignal: 'SIGINT',
    async probe() {
      const client = new Client(url);
      await client.connect();
      await client.end();
    },
  });
  return { ...service, url, password };
}

/** PgBouncer in front of a server, sharing its connections between transactions. */
export async function startPgBouncer(
  server: { port: number; password: string },
  mostClients: number,
): Promise<Service & { url: string }> {
  const folder = tempFolder('pgbouncer');
  const user = unprivileged();
  if (user.uid) fs.chownSync(folder, user.uid, user.gid!);
  const port = await freePort();
  const settings = [
    `[databases]\npostgres = host=${HOST} port=${server.port}`,
    `[pgbouncer]\nlisten_addr = ${HOST}\nlisten_port = ${port}\nunix_socket_dir =`,
    `auth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\nmax_client_conn = ${mostClients}`,
  ];
  fs.writeFileSync(path.join(folder, 'pgbouncer.ini'), `${settings.join('\n')}\n`);
  fs.writeFileSync(path.join(folder, 'users'), `"fanfold" "${server.password}"\n`);
  const service = await launch({
    command: [findProgram('pgbouncer', ['/usr/sbin']), 'pgbouncer.ini'],
    folder,
    port,
    options: user,
    async probe(log) {
      if (!log.includes('process up')) throw new Error('not running yet');
    },
  });
  return { ...service, url: `postgres://fanfold:${server.password}@${HOST}:${port}/postgres` };
}

/** Give the `port` of a broker that was stopped to bring it back. */
export async function startMosquitto({
  port = 0,
  allowAnonymous = true,
  acl = '',
  more = [] as string[],
} = {}): Promise<Service & { url: string }> {
  const mosquitto = findProgram('mosquitto', ['/usr/sbin']);
  const folder = tempFolder('mosquitto');
  port ||= await freePort();
  const settings = [
    `listener ${port} ${HOST}`,
    `allow_anonymous ${allowAnonymous}`,
    'max_queued_messages 0',
    ...more,
  ];
  if (acl) {
    // Started as root, it reads this file as a user of its own.
    fs.chmodSync(folder, 0o755);
    fs.writeFileSync(path.join(folder, 'acl'), `${acl}\n`);
    settings.push('acl_file acl');
  }
  fs.writeFileSync(path.join(folder, 'mosquitto.conf'), `${settings.join('\n')}\n`);
  const service = await launch({
    command: [mosquitto, '-c', 'mosquitto.conf'],
    folder,
    port,
    // Not a connection, since tests count those.
    async probe(log) {
      if (!/version \S+ running/.test(log)) throw new Error('not running yet');
    },
  });
  return { ...service, url: `mqtt://${HOST}:${port}` };
}

/** An S3 server with one bucket. `env` points the AWS SDK at it, and at nothing else. */
export async function startSeaweed(): Promise<Service & { bucket: string; env: Record<string, string> }> {
  const cache = process.env.XDG_CACHE_HOME || path.join(os.homedir(), '.cache');
  const weed = findProgram('weed', [path.join(cache, 'fanfold/seaweedfs/bin')]);
  const folder = tempFolder('seaweed');
  const [accessKey, secretKey, bucket] = ['test-key', 'test-secret', 'fanfold'];
  const identity = { name: 'test', credentials: [{ accessKey, secretKey }], actions: ['Admin'] };
  fs.writeFileSync(path.join(folder, 's3.json'), JSON.stringify({ identities: [identity] }));

  const port = await freePort();
  const env = {
    AWS_ENDPOINT_URL_S3: `http://${HOST}:${port}`,
    AWS_REGION: 'us-east-1',
    AWS_ACCESS_KEY_ID: accessKey,
    AWS_SECRET_ACCESS_KEY: secretKey,
    AWS_EC2_METADATA_DISABLED: 'true',
  };
  const flags = {
    dir: folder,
    ip: HOST,
    'ip.bind': HOST,
    'master.telemetry': false,
    'master.port': await freePort(),
    'master.volumeSizeLimitMB': 64,
    'volume.port': await freePort(),
    'volume.max': 32,
    'volume.minFreeSpace': 0,
    'filer.port': await freePort(),
    'filer.localSocket': path.join(folder, 'filer.sock'),
    s3: true,
    's3.port': port,
    's3.port.iceberg': 0,
    's3.config': 's3.json',
    's3.localSocket': path.join(folder, 's3.sock'),
  };
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const client = new S3Client({
    endpoint: env.AWS_ENDPOINT_URL_S3,
    region: env.AWS_REGION,
    credentials: { accessKeyId: accessKey, secretAccessKey: secretKey },
    forcePathStyle: true,
    maxAttempts: 1,
  });
  let hasBucket = false;
  const service = await launch({
    command: [weed, 'server', ...Object.entries(flags).map(([flag, value]) => `-${flag}=${value}`)],
    folder,
    port,
    async probe() {
      if (!hasBucket) await client.send(new CreateBucketCommand({ Bucket: bucket }));
      hasBucket = true;
      // The volume server joins some time after the S3 port opens, and then holds the second write for 20 s.
      for (const Key of ['ready', 'steady'])
        await client.send(new PutObjectCommand({ Bucket: bucket, Key, Body: Buffer.alloc(10_000) }));
    },
  }).finally(() => client.destroy());
  return { ...service, bucket, env };
}

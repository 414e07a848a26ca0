import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { request } from 'undici';
import { serveUi, type UiServer } from '../../../src/apps/ui';

const PIPELINE = 'name: p\nnodes:\n  - { name: A, type: log }\n';

let folder: string;
let root: string;
let server: UiServer;

// Files and guards need no Temporal.
const serve = (port?: number) => serveUi({ client: undefined as any, root, port, token: 'right' });

beforeEach(async () => {
  folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'fanfold-ui-')));
  root = path.join(folder, 'root');
  fs.mkdirSync(root);
  server = await serve(0);
});

afterEach(async () => {
  await server.close();
  fs.rmSync(folder, { recursive: true });
});

function write(file: string, text: string | Buffer) {
  fs.mkdirSync(path.dirname(path.join(root, file)), { recursive: true });
  fs.writeFileSync(path.join(root, file), text);
}
const read = (file: string) => fs.readFileSync(path.join(root, file), 'utf8');

async function call(route: string, body?: object, headers?: object) {
  const url = new URL(`/api/${route}`, server.url);
  url.searchParams.set('token', 'right');
  const response = await request(url, {
    method: body ? 'POST' : 'GET',
    headers: { ...(body && { 'content-type': 'application/json' }), ...headers },
    body: JSON.stringify(body),
  });
  return { status: response.statusCode, headers: response.headers, ...((await response.body.json()) as any) };
}
const open = (file: string) => call(`file?${new URLSearchParams({ path: file })}`);

describe('who is answered', () => {
  test.each([
    { host: 'example.test' },
    { host: 'localhost.example.test' },
    { origin: 'http://example.test' },
    { origin: 'http://127.0.0.1:1' },
    { origin: 'null' },
    { 'sec-fetch-site': 'cross-site' },
    { 'sec-fetch-site': 'same-site' },
  ])('not %j', async (headers) => {
    expect((await call('files', undefined, headers)).status).toBe(403);
    expect((await call('files', { path: 'new.yaml' }, headers)).status).toBe(403);
    expect(fs.readdirSync(root)).toEqual([]);
  });

  test.each(['', '?token=', '?token=wrong', '?token=righ'])('not with "%s" for a token', async (query) => {
    for (const route of ['/', '/api/files', '/api/runs', '/api/x.js'])
      expect((await fetch(new URL(route + query, server.url))).status).toBe(401);
  });

  test('its own pages, under a policy that allows nothing from elsewhere', async () => {
    const { status, headers } = await call('files', undefined, { origin: new URL(server.url).origin });
    expect(status).toBe(200);
    expect(server.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/\?token=right$/);
    expect(headers['content-security-policy']).toMatch(/^default-src 'none'(; [\w-]+ '(self|none)')+$/);
  });

  test('not a body that a form could send, nor one of the wrong shape', async () => {
    expect((await call('files', { path: 'a.yaml' }, { 'content-type': 'text/plain' })).status).toBe(415);
    expect(await call('files', { path: 1 })).toMatchObject({
      status: 400,
      message: expect.stringContaining('path'),
    });
  });

  test('a text that is only a path starts no run', async () => {
    expect(await call('runs', { text: '../other.yaml' })).toMatchObject({ status: 400, code: 'INVALID' });
  });

  test('a second app on the default port takes a free one', async () => {
    const servers = [await serve(), await serve()];
    await Promise.all(servers.map((each) => each.close()));
    expect(servers[0].url).not.toBe(servers[1].url);
  });

  test('a port that was asked for and is taken is named', async () => {
    const { port } = new URL(server.url);
    await expect(serve(+port)).rejects.toThrow(`port ${port}: it is in use`);
  });
});

describe('files', () => {
  test('only pipelines under the root are listed, read or written', async () => {
    write('deep/good.yaml', PIPELINE);
    write('faulty.yml', `${PIPELINE}    config: {{ oops\n`);
    const others = {
      'package.json': '{ "name": "x", "nodes": 3 }',
      'cluster.yaml': 'name: x\nnodes:\n  - role: worker\n',
      'notes.txt': PIPELINE,
      '.hidden/a.yaml': PIPELINE,
      'node_modules/a.yaml': PIPELINE,
      '../outside.yaml': PIPELINE,
    };
    for (const [file, text] of Object.entries(others)) write(file, text);
    fs.symlinkSync('../outside.yaml', path.join(root, 'link.yaml'));

    const { files } = await call('files');
    expect(files.map((file: any) => file.path)).toEqual(['deep/good.yaml', 'faulty.yml']);
    const { version } = await open('deep/good.yaml');
    for (const file of [...Object.keys(others), 'link.yaml', path.join(folder, 'outside.yaml')]) {
      expect(await open(file)).toMatchObject({ status: 400, code: 'FILE' });
      expect((await call('file', { path: file, text: `${PIPELINE}# new\n`, version })).status).toBe(400);
      expect((await call('files', { path: file })).status).toBeGreaterThanOrEqual(400);
    }
    for (const [file, text] of Object.entries(others)) expect(read(file)).toBe(text);
  });

  test('a save keeps the line ends, the byte-order mark and the mode, and leaves nothing behind', async () => {
    const windows = (text: string) => `\uFEFF${text.replaceAll('\n', '\r\n')}`;
    write('a.yaml', windows(PIPELINE));
    fs.chmodSync(path.join(root, 'a.yaml'), 0o640);
    const { text, version } = await open('a.yaml');
    expect(text).toBe(PIPELINE);
    const saved = await call('file', { path: 'a.yaml', text: `${text}# more\n`, version });
    expect(read('a.yaml')).toBe(windows(`${PIPELINE}# more\n`));
    expect(saved.version).toBe((await open('a.yaml')).version);
    expect(fs.statSync(path.join(root, 'a.yaml')).mode & 0o777).toBe(0o640);
    expect(fs.readdirSync(root)).toEqual(['a.yaml']);
  });

  test('of two saves of one version, one is refused', async () => {
    write('a.yaml', PIPELINE);
    const { version } = await open('a.yaml');
    const saves = await Promise.all(
      [1, 2].map((n) => call('file', { path: 'a.yaml', text: `${PIPELINE}# ${n}\n`, version })),
    );
    expect(saves.map(({ status }) => status).sort()).toEqual([200, 409]);
    expect(read('a.yaml')).toBe(saves.find(({ status }) => status === 200).text);
  });

  test('a pipeline is not replaced by something else, and a file that is not UTF-8 is not opened', async () => {
    write('a.json', '{ "name": "p", "nodes": [] }');
    const { version } = await open('a.json');
    expect((await call('file', { path: 'a.json', text: '{ "scripts": {} }', version })).message).toMatch(
      'no pipeline',
    );
    write('latin.yaml', Buffer.from(`${PIPELINE}# café\n`, 'latin1'));
    expect((await open('latin.yaml')).message).toMatch('not UTF-8');
  });

  test('a new file is in the format that its name says', async () => {
    await call('files', { path: 'made/orders.json' });
    expect(JSON.parse(read('made/orders.json'))).toEqual({ name: 'orders', nodes: [] });
  });
});

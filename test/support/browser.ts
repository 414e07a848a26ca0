import { execFileSync } from 'node:child_process';
import path from 'node:path';
import { chromium, type Browser, type Page } from 'playwright-core';
import { PROJECT, Sandbox, until, type Command } from './fanfold';

const CODEC = `exports.codecs = [require(${JSON.stringify(PROJECT)}).aesGcmCodec({ keys: { a: Buffer.alloc(32, 1) } })];`;

/**
 * The web app for all the tests of a file, and a new Chromium page for each: `fanfold dev`, or on a cluster `ui`
 * and `worker`. A test fails if its page throws, breaks the content security policy, or asks another server for anything.
 */
export function useWebApp({ onCluster = false, encrypted = false } = {}) {
  let browser: Browser;
  let faults: string[];
  const app = {
    sandbox: undefined as unknown as Sandbox,
    page: undefined as unknown as Page,
    url: '',
    server: undefined as unknown as Command,
    /** Starts the server. After a kill it comes back on the same port. */
    async serve() {
      const server = app.sandbox.start(
        onCluster ? 'ui' : 'dev',
        '--connectors',
        app.sandbox.write('.connectors.json', { api: { base_url: app.sandbox.api.url } }),
        '--port',
        app.url ? new URL(app.url).port : '0',
      );
      await until(() => /Web app: .*\n/.test(server.stdout) || server.child.exitCode !== null, 'the web app');
      if (server.child.exitCode !== null) throw new Error(server.stderr);
      Object.assign(app, { server, url: /Web app: (\S+)/.exec(server.stdout)![1] });
    },
    /** Starts a pipeline, with an API that has forgotten the earlier ones. */
    async start(nodes: object[], more?: object, options?: object) {
      Object.assign(app.sandbox.api, { mended: false, calls: [] });
      return (await app.sandbox.connect()).start(app.sandbox.pipeline(nodes, more), options);
    },
    /** Runs a pipeline to its end, and opens its page. */
    async finish(nodes: object[], more?: object) {
      const run = await app.start(nodes, more);
      await run.result();
      await app.open('runs', run.id);
      return run;
    },
    open: (section: string, id?: string, params?: object) =>
      app.page.goto(`${app.url}#/${section}${id ? `?${new URLSearchParams({ id, ...params })}` : ''}`),
    button: (name: string) => app.page.getByRole('button', { name, exact: true }),
    field: (name: string) => app.page.getByLabel(name, { exact: true }),
    tile: (name: string) => app.field('Canvas').getByRole('group', { name, exact: true }),
    /** Waits until the page, or the part of it with this label, shows a text. */
    sees: (text: string | RegExp, within?: string) =>
      (within ? app.field(within) : app.page).getByText(text).first().waitFor(),
    endsAs: (status: string) => app.field('Run status').getByText(status, { exact: true }).waitFor(),
    /** Whether the page would have the browser ask. It asks only once a key or the pointer has been used. */
    asksBeforeLeaving: () =>
      app.page.evaluate(`!dispatchEvent(new Event('beforeunload', { cancelable: true }))`),
    /** From now on these requests reach the server, and their replies do not reach the page. */
    loseReplies: (url: RegExp) => app.page.route(url, (route) => route.fetch().then(() => route.abort())),
    /** Keeps pictures of the page, narrow and wide, in dark and light, if SCREENSHOTS names a folder. */
    async shoot(name: string, onlyWidth?: number) {
      const folder = process.env.SCREENSHOTS;
      if (!folder) return;
      for (const [width, colorScheme] of [
        [900, 'dark'],
        [900, 'light'],
        [1440, 'dark'],
        [1440, 'light'],
      ] as const) {
        await app.page.setViewportSize({ width: onlyWidth ?? width, height: 820 });
        await app.page.emulateMedia({ colorScheme });
        await app.page.evaluate('new Promise((done) => requestAnimationFrame(() => setTimeout(done, 200)))');
        await app.page.screenshot({ path: path.join(folder, `${name}-${width}-${colorScheme}.png`) });
      }
    },
  };

  beforeAll(async () => {
    app.sandbox = await (onCluster ? Sandbox.onCluster() : Sandbox.open());
    const codec = encrypted && path.join(app.sandbox.folder, app.sandbox.write('codec.cjs', CODEC));
    if (codec) app.sandbox.env.FANFOLD_CODEC = codec;
    await Promise.all([app.serve(), onCluster && app.sandbox.worker()]);
    if (codec) await app.sandbox.connect({ codecs: require(codec).codecs });
    const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
    browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
  });

  beforeEach(async () => {
    faults = [];
    const context = await browser.newContext({ viewport: { width: 1440, height: 820 } });
    context.setDefaultTimeout(60_000);
    app.page = await context.newPage();
    app.page.on('pageerror', (error) => faults.push(error.message));
    app.page.on('console', (line) => line.text().includes('Content Security') && faults.push(line.text()));
    app.page.on(
      'request',
      (request) => request.url().startsWith(new URL('/', app.url).href) || faults.push(request.url()),
    );
  });

  afterEach(async () => {
    await app.page.context().close();
    expect(faults).toEqual([]);
  });

  afterAll(async () => {
    await browser?.close();
    await app.sandbox.close();
  });
  return app;
}

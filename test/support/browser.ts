import { execFileSync } from 'node:child_process';
import path from 'node:path';
import { chromium, type Browser, type Page } from 'playwright-core';
import { Sandbox, until } from './fanfold';

/**
 * `fanfold dev` for all the tests of a file, and a new Chromium page for each. A test fails if its page throws,
 * breaks the content security policy, or asks another server for anything.
 */
export function useWebApp() {
  let browser: Browser;
  let faults: string[];
  const app = {
    sandbox: undefined as unknown as Sandbox,
    page: undefined as unknown as Page,
    url: '',
    open: (section: string, id?: string) =>
      app.page.goto(`${app.url}/#/${section}${id ? `?${new URLSearchParams({ id })}` : ''}`),
    button: (name: string) => app.page.getByRole('button', { name, exact: true }),
    field: (name: string) => app.page.getByLabel(name, { exact: true }),
    tile: (name: string) => app.field('Canvas').getByRole('group', { name, exact: true }),
    /** Waits until the page, or the part of it with this label, shows a text. */
    sees: (text: string | RegExp, within?: string) =>
      (within ? app.field(within) : app.page).getByText(text).first().waitFor(),
    endsAs: (status: string) => app.field('Run status').getByText(status, { exact: true }).waitFor(),
    /** Whether the page would have the browser ask. A real prompt needs a real user. */
    asksBeforeLeaving: () =>
      app.page.evaluate(`!dispatchEvent(new Event('beforeunload', { cancelable: true }))`),
    /** Keeps a picture of the page, if SCREENSHOTS names a folder. */
    async shoot(name: string) {
      const folder = process.env.SCREENSHOTS;
      if (folder) await app.page.screenshot({ path: path.join(folder, `${name}.png`) });
    },
  };

  beforeAll(async () => {
    app.sandbox = await Sandbox.open();
    const dev = app.sandbox.start('dev', '--port', '0');
    await until(() => dev.stdout.includes('Temporal:') || dev.child.exitCode !== null, 'fanfold dev');
    if (dev.child.exitCode !== null) throw new Error(dev.stderr);
    app.url = /Web app: (\S+)/.exec(dev.stdout)![1];
    const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
    browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
  });

  beforeEach(async () => {
    faults = [];
    app.page = await browser.newPage({ viewport: { width: 1440, height: 820 } });
    app.page.setDefaultTimeout(60_000);
    app.page.on('pageerror', (error) => faults.push(error.message));
    app.page.on('console', (line) => line.text().includes('Content Security') && faults.push(line.text()));
    app.page.on('request', (request) => request.url().startsWith(app.url) || faults.push(request.url()));
  });

  afterEach(async () => {
    await app.shoot(`after ${expect.getState().currentTestName!.slice(0, 30)}`.replace(/\W+/g, '-'));
    await app.page.close();
    expect(faults).toEqual([]);
  });

  afterAll(async () => {
    await browser?.close();
    await app.sandbox.close();
  });
  return app;
}

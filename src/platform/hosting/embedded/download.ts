// Downloads the `temporal` binary into the folder that is its argument. It is a program of its own because the
// SDK downloads only through its runtime, which a process can set up just once.
import { Runtime } from '@temporalio/worker';
import { version } from '@temporalio/worker/package.json';
import { messageOf } from '../../values/errors';

async function download(downloadDir: string): Promise<void> {
  const runtime = Runtime.instance();
  // The SDK has no call that downloads without starting a server.
  const server = await runtime.createEphemeralServer({
    type: 'dev-server',
    exe: {
      type: 'cached-download',
      downloadDir,
      version: 'default',
      ttl: 86_400_000,
      sdkName: 'sdk-typescript',
      sdkVersion: version,
    },
    namespace: 'default',
    ip: '127.0.0.1',
    port: null,
    uiPort: null,
    dbFilename: null,
    ui: false,
    log: { format: 'pretty', level: 'never' },
    extraArgs: [],
    startupTimeout: 60_000,
  });
  await runtime.shutdownEphemeralServer(server);
}

download(process.argv[2]).catch((error: unknown) => {
  console.error(messageOf(error));
  process.exit(1);
});

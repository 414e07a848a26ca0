import type { Command } from 'commander';
import { untilSignal } from './exit';
import { command, executionOptions, wholeNumber, withWorkerFlags, type WorkerFlags } from './options';
import { print, say } from './output';

interface Flags extends WorkerFlags {
  port?: number;
  host?: string;
}

export function serveCommand(program: Command): void {
  const serving = command(
    program,
    'serve <file...>',
    "Keep these pipelines' schedules, and serve their webhooks",
    ['serve orders.yaml billing.yaml', 'serve orders.yaml --host 0.0.0.0 --port 8080'],
  )
    .option('--port <port>', 'default: 8278. 0 takes a free one', wholeNumber)
    .option('--host <address>', 'where to listen (default: 127.0.0.1)');
  withWorkerFlags(serving).action(async (files: string[], flags: Flags) => {
    const asked = untilSignal();
    const { serve } = await import('../serve/index.js');
    const server = await serve(files, {
      ...executionOptions(flags),
      port: flags.port,
      host: flags.host,
      notify: say,
    });
    for (const { id, cron, nextRunAt = 'none' } of server.schedules) {
      print(`Schedule ${id} (${cron}). Its next run: ${nextRunAt}.`);
    }
    print(`Serving at ${server.url}`);
    for (const { pipeline, url } of server.webhooks) print(`  POST ${url} starts ${pipeline}`);
    await Promise.race([asked, server.closed]).finally(() => server.close());
  });
}

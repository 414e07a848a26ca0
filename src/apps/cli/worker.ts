import type { Command } from 'commander';
import { untilSignal } from './exit';
import { command, executionOptions, withWorkerFlags, type WorkerFlags } from './options';

interface Flags extends WorkerFlags {
  health?: string;
  metrics?: string;
}

export function workerCommand(program: Command): void {
  const worker = command(program, 'worker', 'Run a worker, until SIGTERM or Ctrl-C', [
    'worker --root /data --plugin ./my-nodes.js',
    `worker --health 0.0.0.0:8080 --metrics 0.0.0.0:9464 --allow-host '*.example.com'`,
  ])
    .option('--health <[host:]port>', 'answer GET /health there')
    .option('--metrics <[host:]port>', 'serve Prometheus metrics there');
  withWorkerFlags(worker).action(async (flags: Flags) => {
    const asked = untilSignal();
    const { createWorker } = await import('../../worker.js');
    const running = await createWorker({
      ...executionOptions(flags),
      health: flags.health,
      metrics: flags.metrics,
    });
    void asked.then(() => running.shutdown());
    await running.run();
  });
}

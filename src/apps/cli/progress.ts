import type { MultiBar, SingleBar } from 'cli-progress';
import type { LoopFrame, Run } from '../../sdk/client';
import { formatDuration } from '../../platform/values/duration';
import { count, printable, say } from './output';
import { budgetLines, waitingText } from './questions';

/** Without a terminal there is no bar, but a line now and then. */
const LINE_EVERY_MS = 5000;
const RATE_OVER_MS = 10_000;

function finished({ succeeded, failed, skipped = 0 }: LoopFrame): number {
  return succeeded + failed + skipped;
}

/** Says how far one loop is, with its rate over the last seconds. */
class Meter {
  private readonly samples: [at: number, done: number][] = [];
  saidAt = Date.now();
  saidReason?: string;
  bar?: SingleBar;

  describe(frame: LoopFrame): string {
    const { failed, total, paused, waiting } = frame;
    const [now, done] = [Date.now(), finished(frame)];
    this.samples.push([now, done]);
    while (this.samples.length > 2 && now - this.samples[1][0] > RATE_OVER_MS) this.samples.shift();
    const [since, doneThen] = this.samples[0];
    const rate = ((done - doneThen) * 1000) / (now - since);

    const parts = [`${count(done)}/${count(total)}`];
    if (paused) parts.push('paused');
    else if (waiting) parts.push(waitingText(waiting));
    else if (rate) {
      parts.push(`${rate < 10 ? rate.toFixed(1) : count(Math.round(rate))}/s`);
      parts.push(`ETA ${formatDuration(Math.ceil((total - done) / rate) * 1000)}`);
    }
    if (failed) parts.push(`${count(failed)} failed`);
    return parts.join(' | ');
  }
}

/** Shows a run's loops on standard error until it ends. */
export async function showProgress(run: Run, signal: AbortSignal): Promise<void> {
  const meters = new Map<string, Meter>();
  const bars = process.stderr.isTTY ? await openBars() : undefined;
  let wasPaused = false;
  signal.addEventListener('abort', () => bars?.stop());
  for await (const frame of run.watch({ loops: true, signal })) {
    if (frame.type !== 'loop' || signal.aborted) continue;
    const meter = meters.get(frame.node) ?? new Meter();
    meters.set(frame.node, meter);
    const figures = meter.describe(frame);
    // No more frames come while it is paused, so this cannot wait for the next line.
    const isNewPause = frame.paused && !wasPaused;
    wasPaused = frame.paused;
    const isNewWait = frame.waiting && frame.waiting.reason !== meter.saidReason;
    if (bars) {
      meter.bar ??= bars.create(frame.total, 0);
      meter.bar.update(finished(frame), { node: printable(frame.node), figures });
    } else if (isNewPause || isNewWait || Date.now() - meter.saidAt >= LINE_EVERY_MS) {
      meter.saidReason = frame.waiting?.reason;
      meter.saidAt = Date.now();
      say(`${frame.node}: ${figures}`);
    }
    if (isNewPause) budgetLines(await run.report()).forEach(say);
  }
}

async function openBars(): Promise<MultiBar> {
  const { MultiBar, Presets } = await import('cli-progress');
  const options = { format: '{node} {bar} {figures}', barsize: 24, clearOnComplete: true, forceRedraw: true };
  // With line wrapping left on, there is no terminal state to restore if the command is killed.
  return new MultiBar({ ...options, linewrap: true }, Presets.shades_classic);
}

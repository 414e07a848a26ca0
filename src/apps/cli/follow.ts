import type { Execution, Run } from '../../sdk/client';
import { messageOf } from '../../platform/values/errors';
import type { Interrupts } from './connection';
import { EXIT } from './exit';
import type { JsonFlag } from './options';
import { print, printJson, say } from './output';
import { showProgress } from './progress';
import { showQuestions } from './questions';
import { causesOf, hintsFor, summaryOf } from './summary';
import { dryRunSummary } from './dry-run';

export function stopOnInterrupt(run: Execution, interrupts: Interrupts): void {
  interrupts.onNext(() => {
    say('Stopping. Finished items are kept. Press Ctrl-C again to leave at once.');
    run.stop().catch((error: unknown) => say(messageOf(error)));
  });
}

/** Stays with a run until it ends, prints its report, and sets the exit status by it. */
export async function follow(run: Run, interrupts: Interrupts, { json }: JsonFlag): Promise<void> {
  stopOnInterrupt(run, interrupts);
  const ended = new AbortController();
  Promise.all([showProgress(run, ended.signal), showQuestions(run, ended.signal)]).catch((error: unknown) => {
    if (!ended.signal.aborted) say(`Progress cannot be shown: ${messageOf(error)}`);
  });
  const report = await run.result().finally(() => ended.abort());

  process.exitCode =
    report.code === 'INVALID' && !Object.keys(report.nodes).length
      ? EXIT.nothingStarted
      : EXIT[report.status];
  if (json) return printJson(report);
  const causes = await causesOf(run, report);
  print(summaryOf(report, causes));
  if (report.dryRun) return print(`\n${await dryRunSummary(run, report)}`);
  const hints = hintsFor(report, causes);
  if (hints.length) say(['', ...hints].join('\n'));
}

import type { ReactNode } from 'react';
import { formatCount, plural } from '../format';
import { correctionsOf } from '../items/corrections';
import { useObserved } from '../observable';
import { endedOf } from '../parts/status';
import { post } from '../requests';
import type { RunModel } from './run-model';

/** Starts one retry with all the corrections, and says what that will send. */
export function RetryButton({ run }: { run: RunModel }): ReactNode {
  const { id } = run.report;
  const { action, onOpen, text } = run.controls;
  const corrections = correctionsOf(id);
  const corrected = useObserved(corrections).texts.size;
  if (!run.canRetry) return null;

  const retry = (): void =>
    action.run(async () => {
      const started = await post<{ id: string }>('run/retry', { id, text, setItems: corrections.values() });
      corrections.clear();
      onOpen(started.id);
    });
  return (
    <button
      className="primary"
      title="Starts a run that reuses what succeeded"
      disabled={action.isBusy}
      onClick={retry}
    >
      Retry {whatIsLeft(run)}
      {corrected > 0 && `, ${formatCount(corrected)} corrected`}
    </button>
  );
}

function whatIsLeft(run: RunModel): string {
  const counts = run.outermostLoops.flatMap((loop) => run.stateOf(loop).items ?? []);
  const failed = counts.reduce((sum, items) => sum + items.failed, 0);
  const unrun = counts.reduce((sum, items) => sum + items.total - endedOf(items), 0);
  if (failed && unrun) return `${formatCount(failed)} failed and ${plural(unrun, 'unfinished item')}`;
  if (failed || unrun) return failed ? plural(failed, 'failed item') : plural(unrun, 'unfinished item');
  return 'what failed';
}

import type { ReactNode } from 'react';
import { formatCount, plural } from '../format';
import { correctionsOf, type Corrections } from '../items/corrections';
import { useObserved } from '../observable';
import { endedOf } from '../parts/status';
import { act } from '../requests';
import type { RunModel } from './run-model';

/** Starts one retry with all the corrections, and says what that will send. */
export function RetryButton({ run }: { run: RunModel }): ReactNode {
  const { id } = run.report;
  const { action, onOpen, text } = run.controls;
  const corrections = correctionsOf(id);
  const { texts, unknown, changed } = useObserved(corrections);
  if (!run.canRetry) return null;

  const retry = (): void =>
    action.run(async () => {
      const setItems = corrections.values();
      const started = await act<{ id: string }>('run/retry', { id, text, setItems, unknown, changed });
      corrections.clear();
      onOpen(started.id);
    }, 'retry');
  const label = labelOf(run, unknown);
  return (
    <button
      className="primary"
      title="Starts a run that reuses what succeeded"
      {...action.button('retry', !label)}
      onClick={retry}
    >
      {label ?? 'Nothing to retry yet'}
      {texts.size > 0 && `, ${formatCount(texts.size)} corrected`}
    </button>
  );
}

/** Undefined if all that is left has an unknown outcome, which the user has not settled. */
function labelOf(run: RunModel, settled: Corrections['state']['unknown']): string | undefined {
  const { data, error, isStale } = run.failures;
  if (isStale || (error && !data)) return 'Retry what failed';
  const { inner = 0, unknown = { steps: 0, items: 0, cutShort: 0 } } = data ?? {};
  const counts = run.outermostLoops.flatMap((loop) => run.stateOf(loop).items ?? []);
  const failed = counts.reduce((sum, items) => sum + items.failed, 0) - unknown.items;
  const unrun = counts.reduce((sum, items) => sum + items.total - endedOf(items), 0);
  const parts = [
    failed && plural(failed, 'failed item'),
    inner && plural(inner, 'inner failure'),
    unrun && plural(unrun, 'unfinished item'),
  ].filter((part) => part !== 0);
  const steps = plural(unknown.steps, 'unknown step');
  if (settled === 'resend' && unknown.steps) parts.push(steps);
  const ending = settled === 'done' && unknown.steps ? `, taking ${steps} as done` : '';
  if (parts.length) return `Retry ${new Intl.ListFormat('en').format(parts)}${ending}`;
  if (ending) return `Go on${ending}`;
  const hasOtherFailure = run.nodes.some((node) => {
    const { status, code } = run.stateOf(node);
    return !node.parent && status === 'failed' && code !== 'UNKNOWN_OUTCOME';
  });
  return unknown.steps && !hasOtherFailure ? undefined : 'Retry what failed';
}

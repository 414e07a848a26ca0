import { useId, type ReactNode, type SubmitEvent } from 'react';
import type { RunModel } from './run-model';

const LABELS = { concurrency: 'Concurrency', rate: 'Items a second', workers: 'Workers', budget: 'Budget' };

interface TuningProps {
  run: RunModel;
  loop: string;
  /** By default, all that the loop has. */
  limits?: (keyof typeof LABELS)[];
}

/** Changes the limits of an open loop. An empty field leaves its limit as it is. */
export function Tuning({ run, loop, limits }: TuningProps): ReactNode {
  const id = useId();
  const hasBudget = run.report.nodes[loop].spent !== undefined;
  const shown =
    limits ?? (['concurrency', 'rate', 'workers', ...(hasBudget ? ['budget' as const] : [])] as const);
  function tune(event: SubmitEvent<HTMLFormElement>): void {
    event.preventDefault();
    const given = [...new FormData(event.currentTarget)].filter(([, text]) => text !== '');
    run.controls.tell('tune', {
      loop,
      ...Object.fromEntries(given.map(([name, text]) => [name, Number(text)])),
    });
  }
  return (
    <form className="tuning" onSubmit={tune}>
      {shown.map((name) => (
        <div key={name} className="field">
          <label htmlFor={id + name}>{LABELS[name]}</label>
          <input id={id + name} name={name} type="number" step="any" min={0} placeholder="Unchanged" />
        </div>
      ))}
      <button disabled={run.controls.action.isBusy}>Tune</button>
    </form>
  );
}

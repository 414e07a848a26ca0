import { useId, type ReactNode, type SubmitEvent } from 'react';
import type { Limits } from '../../api';
import { urlOf, useResource } from '../requests';
import type { RunModel } from './run-model';

const LABELS = { concurrency: 'Concurrency', rate: 'Items a second', workers: 'Workers', budget: 'Budget' };
const REFRESH_MS = 1000;

interface TuningProps {
  run: RunModel;
  loop: string;
  /** By default, all that the loop has. */
  limits?: (keyof typeof LABELS)[];
}

/** Shows the limits of an open loop, and changes those that are filled in. */
export function Tuning({ run, loop, limits }: TuningProps): ReactNode {
  const id = useId();
  const { action, tell } = run.controls;
  const inForce = useResource<Limits>(
    urlOf('run/limits', { id: run.report.id, node: loop }),
    () => REFRESH_MS,
  );
  const hasBudget = run.report.nodes[loop].spent !== undefined;
  const shown =
    limits ?? (['concurrency', 'rate', 'workers', ...(hasBudget ? ['budget' as const] : [])] as const);
  function tune(event: SubmitEvent<HTMLFormElement>): void {
    event.preventDefault();
    const form = event.currentTarget;
    const given = [...new FormData(form)].filter(([, text]) => text !== '');
    tell('tune', { loop, ...Object.fromEntries(given.map(([name, text]) => [name, Number(text)])) }, () => {
      // Left there, a value would be sent again with the next change, over one that was set elsewhere.
      form.reset();
      inForce.reload();
    });
  }
  return (
    <form className="tuning" onSubmit={tune}>
      {shown.map((name) => (
        <div key={name} className="field">
          <label htmlFor={id + name}>{LABELS[name]}</label>
          <input id={id + name} name={name} type="number" step="any" min={0} placeholder="Unchanged" />
          <small>{inForce.data ? `Now ${inForce.data[name] ?? 'unlimited'}` : '…'}</small>
        </div>
      ))}
      <button {...action.button('tune')}>Tune</button>
    </form>
  );
}

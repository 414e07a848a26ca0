import type { ReactNode } from 'react';
import type { Settlement } from '../../../../engine/run';
import { ALREADY_DONE, UNKNOWN_OUTCOME } from '../../../../platform/values/errors';
import type { DiagramNode } from '../../api';
import type { RunModel } from '../monitor/run-model';
import { act } from '../requests';
import { useRoute } from '../route';
import { Corrections, correctionsOf } from './corrections';

const WAYS: Partial<Record<string, [label: string, Settlement][]>> = {
  [UNKNOWN_OUTCOME]: [
    ['It arrived: take it as done', { unknown: 'done' }],
    ['It did not arrive: send it again', { unknown: 'resend' }],
  ],
  [ALREADY_DONE]: [
    ['Go on with its first result', { changed: 'keep' }],
    ['Send it anew, under a new key', { changed: 'resend' }],
  ],
};

interface SettleProps {
  run: RunModel;
  /** That of the item's failure. */
  code?: string;
  loops: DiagramNode[];
  path: number[];
}

/** Starts a retry of just this item, with the user's word on its write. */
export function Settle({ run, code = '', loops, path }: SettleProps): ReactNode {
  const { params } = useRoute();
  const ways = WAYS[code];
  if (!ways) return null;
  // A retry's word holds for the steps outside the loops too, whichever items it names.
  if (run.hasStepWith(code, 'STOPPED', 'TIMEOUT'))
    return (
      <p className="note">A step outside the loops is in doubt too, so this item cannot be settled alone.</p>
    );

  const { id } = run.report;
  const { action, onOpen, text } = run.controls;
  const settle = (label: string, settlement: Settlement): void =>
    action.run(async () => {
      const corrections = correctionsOf(id);
      const place = Corrections.placeOf(loops.at(-1)!.id, path);
      const only = [Corrections.placeOf(loops[0].id, path)];
      const setItems = corrections.values(place);
      const started = await act<{ id: string }>('run/retry', { id, text, only, setItems, ...settlement });
      corrections.set(place, undefined);
      corrections.moveTo(correctionsOf(started.id));
      onOpen(started.id, params);
    }, label);
  return (
    <section className="stack" aria-label="Settle this item">
      <h3>Settle this item, in a retry of it alone</h3>
      {ways.map(([label, settlement]) => (
        <button key={label} {...action.button(label)} onClick={() => settle(label, settlement)}>
          {label}
        </button>
      ))}
    </section>
  );
}

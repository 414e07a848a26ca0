import { useState, type ReactNode } from 'react';
import type { ItemRound } from '../../api';
import { plural } from '../format';
import { StatusSign, itemStatusOf, marksOf } from '../parts/status';
import { ErrorText, Value } from '../parts/value';
import type { RunModel } from '../monitor/run-model';
import { Step } from './step';

/** An item in each run of its line of retries that ran it. */
export function ItemHistory({ run, rounds }: { run: RunModel; rounds: ItemRound[] }): ReactNode {
  return (
    <section className="stack" aria-label="History of the item">
      <h3>History</h3>
      {rounds.map((round) => (
        <Round key={round.run} run={run} round={round} />
      ))}
      <p className="note">Each run keeps the request and the answer of its last attempt.</p>
    </section>
  );
}

function Round({ run, round }: { run: RunModel; round: ItemRound }): ReactNode {
  const { line, steps, isCorrected } = round;
  const [isOpen, setOpen] = useState(false);
  const facts = [plural(line.attemptCount, 'attempt'), line.code, marksOf(line, isCorrected)];
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <StatusSign status={itemStatusOf(line)} /> {round.run}
        <small>{facts.filter(Boolean).join(' · ')}</small>
      </summary>
      {isOpen && (
        <div className="stack">
          {!steps.some(({ error }) => error) && <ErrorText {...line} />}
          {line.item !== undefined && <Value label="Its input then" value={line.item} />}
          {steps.map((step) => (
            <Step key={step.node} step={step} isLoop={run.node(step.node)?.kind === 'loop'} />
          ))}
        </div>
      )}
    </details>
  );
}

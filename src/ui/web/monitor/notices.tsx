import type { ReactNode } from 'react';
import { plural } from '../format';
import { correctionsOf } from '../items/corrections';
import { useObserved } from '../observable';
import { Banner } from '../parts/states';
import { useRoute } from '../route';
import { Approval } from './approval';
import type { RunModel } from './run-model';
import { Tuning } from './tuning';

/** What a run needs from the user, or what has taken its place. */
export function Notices({ run }: { run: RunModel }): ReactNode {
  const { report, controls } = run;
  const { waitingFor, pausedBy, retriedBy } = report;
  const overBudget = run.outermostLoops.filter(({ id }) => {
    const { status, spent } = report.nodes[id];
    return pausedBy && status === 'running' && spent !== undefined;
  });
  return (
    <>
      {waitingFor && <Approval key={waitingFor.node} waitingFor={waitingFor} controls={controls} />}
      {overBudget.map(({ id }) => (
        <Banner key={id} tone="paused" actions={<Tuning run={run} loop={id} limits={['budget']} />}>
          “{id}” has spent {report.nodes[id].spent} of its budget, and the run is paused. A higher budget
          resumes it.
        </Banner>
      ))}
      {retriedBy && <Retried run={run} retry={retriedBy} />}
    </>
  );
}

function Retried({ run, retry }: { run: RunModel; retry: string }): ReactNode {
  const { params } = useRoute();
  const corrections = correctionsOf(run.report.id);
  const unsent = useObserved(corrections).texts.size;
  const actions = (
    <>
      {unsent > 0 && (
        <button onClick={() => corrections.clear()}>Discard {plural(unsent, 'unsent correction')}</button>
      )}
      <button onClick={() => run.controls.onOpen(retry, params)}>Open {retry}</button>
    </>
  );
  return (
    <Banner tone="running" actions={actions}>
      This run has been retried. Its retry has the items’ latest values and outcomes, so repairs go on from
      there.
    </Banner>
  );
}

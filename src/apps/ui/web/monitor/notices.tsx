import type { ReactNode } from 'react';
import { ALREADY_DONE } from '../../../../platform/values/errors';
import { formatCount, plural } from '../format';
import { correctionsOf } from '../items/corrections';
import { NO_FILTER } from '../items/filters';
import { useObserved } from '../observable';
import { Choice } from '../parts/controls';
import { Banner } from '../parts/states';
import { hrefOf, show, useRoute } from '../route';
import { Approval } from './approval';
import type { RunModel } from './run-model';
import { Tuning } from './tuning';

/** What a run needs from the user, or what has taken its place. */
export function Notices({ run }: { run: RunModel }): ReactNode {
  const { report, controls } = run;
  const { waiting, waitingFor, waitingForRun, missingSecrets, pausedBy, retriedBy } = report;
  const overBudget = run.outermostLoops.filter(({ id }) => {
    const { status, spent } = report.nodes[id];
    return pausedBy && status === 'running' && spent !== undefined;
  });
  return (
    <>
      {waitingFor && <Approval key={waitingFor.node} waitingFor={waitingFor} controls={controls} />}
      {waiting && (
        <Banner tone="paused">
          Waiting, since {waiting.reason}. It goes on by {new Date(waiting.until).toLocaleTimeString()}.
        </Banner>
      )}
      {waitingForRun && (
        <Banner tone="paused">
          It waits for the run <a href={hrefOf('runs', waitingForRun)}>{waitingForRun}</a>, whose turn it is
          at a loop that remembers.
        </Banner>
      )}
      {missingSecrets && (
        <Banner tone="paused">
          It waits for a worker that has {missingSecrets.map((name) => `FANFOLD_SECRET_${name}`).join(', ')}.
        </Banner>
      )}
      {overBudget.map(({ id }) => (
        <Banner key={id} tone="paused" actions={<Tuning run={run} loop={id} limits={['budget']} />}>
          “{id}” has spent {report.nodes[id].spent}, which uses up its budget, so the run is paused. A higher
          budget resumes it.
        </Banner>
      ))}
      {run.view.stopReasons.map(({ loop, reason }) => (
        <Banner key={loop} tone="interrupted">
          “{loop}” ended early: {reason}
        </Banner>
      ))}
      <HeldBack run={run} />
      <Resent run={run} />
      <Refused run={run} />
      {retriedBy && <Retried run={run} retry={retriedBy} />}
      {run.canRetry && <UnknownOutcomes run={run} />}
      {run.canRetry && <ChangedWrites run={run} />}
      {run.canRetry && <Uploaded run={run} />}
    </>
  );
}

function HeldBack({ run }: { run: RunModel }): ReactNode {
  const lines = Object.entries(run.report.nodes).flatMap(([name, { reason, status }]) =>
    reason
      ? `“${name}” was skipped${status === 'skipped' ? '' : ' for some items'}, since it writes and ${reason}.`
      : [],
  );
  return lines.length > 0 && <Banner tone="interrupted">{lines.join('\n')}</Banner>;
}

function Resent({ run }: { run: RunModel }): ReactNode {
  return Object.entries(run.report.nodes).map(([node, { resent, items }]) => {
    if (!resent) return null;
    const list = (
      <button onClick={() => show({ ...NO_FILTER, node, item: '', resent: 'true' })}>Show which</button>
    );
    return (
      <Banner key={node} tone="interrupted" actions={items && list}>
        {items?.resent ? `For ${plural(items.resent, 'item')}, “${node}”` : `“${node}”`} sent a write again,
        which may have taken effect twice.
      </Banner>
    );
  });
}

function Refused({ run: { refusal, controls } }: { run: RunModel }): ReactNode {
  if (!refusal) return null;
  const actions = controls.onSequel && (
    <>
      <button onClick={() => controls.onSequel!('continue')}>Continue that run</button>
      <button onClick={() => controls.onSequel!('again')}>Send everything again</button>
    </>
  );
  return (
    <Banner tone="interrupted" actions={actions}>
      {refusal.error}
    </Banner>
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

function UnknownOutcomes({ run }: { run: RunModel }): ReactNode {
  const corrections = correctionsOf(run.report.id);
  const { unknown } = useObserved(corrections);
  const { steps = 0, cutShort = 0 } = run.failures.data?.unknown ?? {};
  if (!steps && !cutShort) return null;
  const choice = (
    <Choice
      label="Unknown outcomes"
      value={unknown}
      options={[
        ['', 'Leave them failed'],
        ['resend', 'Send them again, under the same key'],
        ['done', 'Take them as done'],
      ]}
      onChoose={(chosen) => corrections.settle({ unknown: (chosen || undefined) as typeof unknown })}
    />
  );
  return (
    <Banner tone="interrupted" actions={choice}>
      {steps > 0 && `${plural(steps, 'step')} that must never repeat may or may not have taken effect. `}
      {cutShort > 0 &&
        `${plural(cutShort, 'interrupted item')} may have been at a step that must never repeat. `}
      Look in the other system, and then say what the retry is to do with all such steps. Or open an item to
      settle it alone.
    </Banner>
  );
}

function ChangedWrites({ run }: { run: RunModel }): ReactNode {
  const corrections = correctionsOf(run.report.id);
  const { changed } = useObserved(corrections);
  if (!run.failures.data?.codes.includes(ALREADY_DONE) && !run.hasStepWith(ALREADY_DONE)) return null;
  const choice = (
    <Choice
      label="Changed writes"
      value={changed}
      options={[
        ['', 'Leave them failed'],
        ['resend', 'Send them anew, under new keys'],
        ['keep', 'Go on with their first results'],
      ]}
      onChoose={(chosen) => corrections.settle({ changed: (chosen || undefined) as typeof changed })}
    />
  );
  return (
    <Banner tone="interrupted" actions={choice}>
      Some writes had succeeded with another request than they would have now. Say what the retry is to do
      with all of them, or open an item to settle it alone.
    </Banner>
  );
}

function Uploaded({ run }: { run: RunModel }): ReactNode {
  const corrections = correctionsOf(run.report.id);
  const { file } = useObserved(corrections);
  if (!file) return null;
  const { name, places, passedOver } = file;
  return (
    <Banner tone="running" actions={<button onClick={() => corrections.dropFile()}>Discard the file</button>}>
      “{name}” corrects {plural(places.size, 'item')}.
      {passedOver > 0 && ` For ${formatCount(passedOver)} more, what you typed here counts instead.`} Nothing
      is sent before you retry.
    </Banner>
  );
}

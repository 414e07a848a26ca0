import { useMemo, useState, type ReactNode } from 'react';
import type { Change, DataflowRunView, TraceStep } from '../../api';
import { formatCount, formatDuration, plural } from '../format';
import { SearchBox } from '../parts/search-box';
import { Empty, Loading } from '../parts/states';
import { StatusSign } from '../parts/status';
import { ErrorText, Value } from '../parts/value';
import { useRoute } from '../route';

const STEPS_AT_A_TIME = 100;
const NOTES = {
  whole: undefined,
  truncated: 'The trace reached its size limit, so later steps lack their snapshots.',
  none: 'This run has no trace, so these steps are its audit trail. Run it with --trace for skipped steps and timings.',
};

export function DataflowTrace({ view }: { view: DataflowRunView }): ReactNode {
  const { report, message, trace } = view;
  const search = useRoute().params.search?.trim().toLowerCase();
  const steps = useMemo(
    () => view.steps.filter((step) => !search || textOf(step).includes(search)),
    [view, search],
  );
  const { omitted } = report;
  const [shown, setShown] = useState(STEPS_AT_A_TIME);
  if (report.status === 'running') return <Loading>The trace appears when the run ends…</Loading>;
  if (!message) return <Empty title="This run left no message">{report.error}</Empty>;

  return (
    <div className="workspace">
      <section className="trace" aria-label="Trace">
        <div className="toolbar">
          <h2 className="grow">
            {search && `${formatCount(steps.length)} of `}
            {plural(view.steps.length, 'step')}
          </h2>
          <SearchBox label="Search steps" placeholder="A task, a value, or “failed”" />
        </div>
        <ErrorText {...report} />
        {NOTES[trace] && <p className="note">{NOTES[trace]}</p>}
        {omitted?.auditEntries !== undefined && (
          <p className="note">
            {omitted.auditEntries === 'all'
              ? 'The run kept no audit entries'
              : `The run kept no audit entry for ${plural(omitted.auditEntries, 'earlier step')}`}
            , so{' '}
            {trace === 'none'
              ? 'those steps are missing, unless they left an error'
              : 'the status of those steps is unknown'}
            .
          </p>
        )}
        {omitted?.changes && <p className="note">The run did not record its changes.</p>}
        <ol>
          {steps.slice(0, shown).map((step, at) => (
            <Step key={at} {...step} />
          ))}
        </ol>
        {shown < steps.length && (
          <button onClick={() => setShown(shown + STEPS_AT_A_TIME)}>
            Show more ({formatCount(steps.length - shown)} left)
          </button>
        )}
      </section>
      <aside className="panel" aria-label="Message">
        <h2>The message at the end</h2>
        {message.errors
          .slice(0, STEPS_AT_A_TIME)
          .map(({ code, message: text, task_id: task, element_index: element }, at) => (
            <ErrorText
              key={at}
              code={code}
              error={task ? `${task}${element === undefined ? '' : `, element ${element}`}: ${text}` : text}
            />
          ))}
        {message.errors.length > STEPS_AT_A_TIME && <Value label="All errors" value={message.errors} />}
        {Object.entries({ ...message.context, payload: message.payload }).map(([name, value]) => (
          <Value key={name} label={name} value={value} />
        ))}
      </aside>
    </div>
  );
}

function textOf({ workflow, task, status, error, changes = [] }: TraceStep): string {
  const values = changes.flatMap(({ path, old_value, new_value }) => [
    path,
    JSON.stringify([old_value, new_value]),
  ]);
  return [workflow, task, status, error, ...values].join('\n').toLowerCase();
}

function Step({
  workflow,
  task,
  status,
  error,
  durationMs,
  loopCounter,
  elementIndex,
  changes,
}: TraceStep): ReactNode {
  const details = [
    loopCounter !== undefined && `loop ${loopCounter}`,
    elementIndex !== undefined && `element ${elementIndex}`,
    status === 'skipped' ? 'skipped' : changes && plural(changes.length, 'change'),
    durationMs !== undefined && formatDuration(durationMs),
  ];
  return (
    <li className="trace-step">
      <header>
        <StatusSign status={status} />
        <strong>{task ?? workflow}</strong>
        <span className="muted grow">{task === null ? 'the whole workflow' : `in ${workflow}`}</span>
        <span className="muted">{details.filter(Boolean).join(' · ')}</span>
      </header>
      <ErrorText error={error} />
      {!!changes?.length && <Changes changes={changes} />}
    </li>
  );
}

function Changes({ changes }: { changes: Change[] }): ReactNode {
  return (
    <table>
      <thead>
        <tr>
          <th>Path</th>
          <th>Before</th>
          <th>After</th>
        </tr>
      </thead>
      <tbody>
        {changes.map(({ path, old_value: before, new_value: after, removed }, at) => (
          <tr key={at}>
            <td>{path}</td>
            <td className="muted">
              <div>{JSON.stringify(before)}</div>
            </td>
            <td>
              <div>{removed ? <em>removed</em> : JSON.stringify(after)}</div>
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

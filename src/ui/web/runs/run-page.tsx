import { useState, type ReactNode } from 'react';
import type { Json } from '../../../values/value';
import type { RunView } from '../../api';
import { durationOf } from '../format';
import { Banner, Loaded } from '../parts/states';
import { StatusBadge } from '../parts/status';
import { post, urlOf, useAction, useResource } from '../requests';
import { DataflowTrace } from './dataflow-trace';
import { PipelineRun } from './pipeline-run';
import { TemporalLink } from './run-list';

const REFRESH_MS = 1000;

interface RunPageProps {
  id: string;
  /** Shows another run, such as a retry. */
  onOpen(id: string): void;
  /** A pipeline that a retry is to use, in the place of the run's own. */
  text?: string;
}

export function RunPage(props: RunPageProps): ReactNode {
  const run = useResource<RunView>(urlOf('run', { id: props.id }), (view) =>
    view?.report.status === 'running' ? REFRESH_MS : undefined,
  );
  return <Loaded from={run}>{(view) => <Run {...props} view={view} reload={run.reload} />}</Loaded>;
}

function Run({
  id,
  onOpen,
  text,
  view,
  reload,
}: RunPageProps & { view: RunView; reload(): void }): ReactNode {
  const action = useAction();
  const [isStopping, setStopping] = useState(false);
  const report = view.kind === 'pipeline' ? view.report : undefined;
  const { status } = view.report;

  const tell = (what: 'stop' | 'pause' | 'resume'): void =>
    action.run(async () => {
      await post(`run/${what}`, { id });
      setStopping(what === 'stop');
      reload();
    });
  const retry = (setItems?: Record<string, Json>): void =>
    action.run(async () => onOpen((await post<{ id: string }>('run/retry', { id, text, setItems })).id));
  const canRetry = report !== undefined && status !== 'running' && status !== 'completed';

  return (
    <div className="screen">
      <header className="bar">
        <h1 title={id}>{id}</h1>
        <span role="status" aria-label="Run status">
          <StatusBadge status={report?.paused ? 'paused' : status} />
        </span>
        {report && <span className="muted nowrap">{durationOf(report)}</span>}
        <span className="spacer" />
        <TemporalLink url={view.temporalUrl} />
        {status === 'running' && report && (
          <button disabled={isStopping} onClick={() => tell(report.paused ? 'resume' : 'pause')}>
            {report.paused ? 'Resume' : 'Pause'}
          </button>
        )}
        {status === 'running' && (
          <button className="danger" disabled={isStopping} onClick={() => tell('stop')}>
            {isStopping ? 'Stopping…' : 'Stop'}
          </button>
        )}
        {canRetry && (
          <button
            className="primary"
            title="Starts a run that reuses what succeeded, and runs the failed and unrun items"
            disabled={action.isBusy}
            onClick={() => retry()}
          >
            Retry failed items
          </button>
        )}
      </header>
      {action.error && (
        <Banner actions={<button onClick={action.dismiss}>Dismiss</button>}>{action.error.message}</Banner>
      )}
      {view.kind === 'pipeline' ? (
        <PipelineRun view={view} onEnd={reload} onOpen={onOpen} onRetry={canRetry ? retry : undefined} />
      ) : (
        <DataflowTrace view={view} />
      )}
    </div>
  );
}

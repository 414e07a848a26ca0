import { useEffect, useMemo, type ReactNode } from 'react';
import type { RunView } from '../../api';
import { durationOf } from '../format';
import { Banner, Empty, Failure, Loading } from '../parts/states';
import { StatusBadge, statusOf } from '../parts/status';
import { post, urlOf, useAction, useResource, type Resource } from '../requests';
import { Causes, useFailures } from './causes';
import { DataflowTrace } from './dataflow-trace';
import { Notices } from './notices';
import { PipelineRun } from './pipeline-run';
import { RetryButton } from './retry';
import { TemporalLink } from './run-list';
import { RunModel, type Controls } from './run-model';

// The page polls, since a browser allows only six open streams to one server, over all its tabs.
const OPEN_REFRESH_MS = 500;
/** An ended run still changes when it is retried. */
const ENDED_REFRESH_MS = 5000;

interface RunPageProps extends Pick<Controls, 'onOpen' | 'text'> {
  id: string;
}

export function RunPage(props: RunPageProps): ReactNode {
  const run = useResource<RunView>(urlOf('run', { id: props.id }), (view) =>
    view?.report.status === 'running' ? OPEN_REFRESH_MS : ENDED_REFRESH_MS,
  );
  if (run.data) return <Run {...props} view={run.data} resource={run} />;
  return run.error ? <Failure error={run.error} onRetry={run.reload} /> : <Loading />;
}

function Run({
  id,
  onOpen,
  text,
  view,
  resource,
}: RunPageProps & { view: RunView; resource: Resource<RunView> }): ReactNode {
  const action = useAction();
  const { report } = view;
  const { error, answeredAt, reload } = resource;
  const isOpen = report.status === 'running';
  const status = error && isOpen ? 'unknown' : statusOf(report);
  // What failed for want of a server is no news once it is back.
  useEffect(() => void (!error && action.error?.code === 'CONNECTION' && action.dismiss()), [!error]);

  const tell: Controls['tell'] = (command, body) =>
    action.run(() => post(`run/${command}`, { id, ...body }).finally(reload));
  const controls: Controls = { status, heardAt: answeredAt!, action, tell, onOpen, text };
  const drawn = view.kind === 'pipeline' ? view.diagram : undefined;
  // A run's diagram never changes, though every answer brings a new copy of it.
  const diagram = useMemo(() => drawn, [drawn === undefined]);
  const failures = useFailures(view);
  const run =
    view.kind === 'pipeline' && diagram ? new RunModel(view, diagram, controls, failures) : undefined;

  return (
    <div className="screen">
      <header className="bar">
        <h1 title={id}>{id}</h1>
        <span role="status" aria-label="Run status">
          <StatusBadge status={status} />
        </span>
        {run?.report.dryRun && (
          <span className="badge pending" title="It makes the reads, and sends no write">
            Dry run
          </span>
        )}
        {run?.report.trial && (
          <span
            className="badge pending"
            title="It takes only the first items of each loop, and cannot be retried"
          >
            Trial
          </span>
        )}
        {view.kind === 'pipeline' && !report.noWorker && (
          <span className="muted nowrap" aria-label="Duration">
            {durationOf(view.report, answeredAt!)}
          </span>
        )}
        <span className="spacer" />
        <TemporalLink url={view.temporalUrl} />
        {isOpen && <Commands report={report} tell={tell} isOverBudget={!!run?.report.pausedBy} />}
        {run && <RetryButton run={run} />}
      </header>
      {error && <Banner tone="unknown">{error} This page shows what it last heard.</Banner>}
      {action.error && (
        <Banner actions={<button onClick={action.dismiss}>Dismiss</button>}>
          {action.error.code === 'CONNECTION'
            ? 'That was not done, since the server did not answer.'
            : action.error.message}
        </Banner>
      )}
      {status === 'stranded' && (
        <Banner tone="stranded">
          No worker serves this run, so it stands still. Its command may have been ended. Nothing is lost.
        </Banner>
      )}
      {run && <Notices run={run} />}
      {run && <Causes run={run} />}
      {run && <PipelineRun run={run} />}
      {view.kind === 'dataflow' && <DataflowTrace view={view} />}
      {view.kind === 'pipeline' && !run && isOpen && (
        <Loading>Waiting for a worker to take this run up…</Loading>
      )}
      {view.kind === 'pipeline' && !run && !isOpen && (
        <Empty title="This run never began">{report.error}</Empty>
      )}
    </div>
  );
}

interface CommandsProps {
  report: RunView['report'];
  tell: Controls['tell'];
  /** Only a higher budget ends such a pause. */
  isOverBudget: boolean;
}

function Commands({ report, tell, isOverBudget }: CommandsProps): ReactNode {
  const { paused, stopping, noWorker } = report;
  const isHeld = paused && !stopping;
  return (
    <>
      {((isHeld && !isOverBudget) || noWorker) && (
        <button onClick={() => tell(isHeld ? 'resume' : 'pick-up')}>Resume</button>
      )}
      {!isHeld && !noWorker && !stopping && <button onClick={() => tell('pause')}>Pause</button>}
      <button className="danger" disabled={stopping} onClick={() => tell('stop')}>
        Stop
      </button>
    </>
  );
}

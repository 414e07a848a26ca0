import { useEffect, useMemo, type ReactNode } from 'react';
import type { RunView } from '../../api';
import { durationOf } from '../format';
import { Banner, Empty, Failure, Loading } from '../parts/states';
import { StatusBadge, statusOf } from '../parts/status';
import { act, urlOf, useAction, useResource, type Resource } from '../requests';
import { show, useRoute } from '../route';
import { Causes, useFailures } from './causes';
import { DataflowTrace } from './dataflow-trace';
import { Notices } from './notices';
import { PipelineRun } from './pipeline-run';
import { Preview } from './preview';
import { RetryButton } from './retry';
import { TemporalLink } from './run-list';
import { RunModel, type Controls } from './run-model';

// The page polls, since a browser allows only six open streams to one server, over all its tabs.
const OPEN_REFRESH_MS = 500;
/** An ended run still changes when it is retried. */
const ENDED_REFRESH_MS = 5000;

interface RunPageProps extends Pick<Controls, 'onOpen' | 'text' | 'onSequel'> {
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
  onSequel,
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

  const tell: Controls['tell'] = (command, body, onDone) =>
    action.run(
      () =>
        act(`run/${command}`, { id, ...body })
          .then(onDone)
          .finally(reload),
      command,
    );
  const controls: Controls = { status, heardAt: answeredAt!, action, tell, onOpen, text, onSequel };
  const drawn = view.kind === 'pipeline' ? view.diagram : undefined;
  // A run's diagram never changes, though every answer brings a new copy of it.
  const diagram = useMemo(() => drawn, [drawn === undefined]);
  const failures = useFailures(view);
  const isRetry = view.kind === 'pipeline' && diagram && view.report.retryOf;
  const places = useResource<string[]>(isRetry ? urlOf('run/corrected', { id }) : undefined).data;
  const corrected = useMemo(() => new Set(places), [places]);
  const { node, item, details } = useRoute().params;
  const run =
    view.kind === 'pipeline' && diagram
      ? new RunModel(view, diagram, controls, failures, corrected)
      : undefined;
  const hasPreview = run?.report.dryRun && !isOpen;
  const isPreview = hasPreview && !(node ?? item ?? details);

  return (
    <div className="screen">
      <header className="bar">
        <h1 title={id}>{id}</h1>
        <span role="status" aria-label="Run status">
          <StatusBadge status={status} />
          {status === 'waiting' && report.paused && <StatusBadge status="paused" />}
        </span>
        {run?.report.dryRun && (
          <span className="badge pending" title="It makes the reads, and sends no write">
            Dry run
          </span>
        )}
        {run?.report.environment && (
          <span className="badge pending" title="Its environment">
            {run.report.environment}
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
        {hasPreview && (
          <div className="tabs" role="group" aria-label="View of the dry run">
            <button aria-pressed={isPreview} onClick={() => show({ node: '', item: '', details: '' })}>
              Requests
            </button>
            <button aria-pressed={!isPreview} onClick={() => show({ details: 'true' })}>
              Nodes and items
            </button>
          </div>
        )}
        {run && <RetryButton run={run} />}
        <Commands report={report} controls={controls} isOverBudget={!!run?.report.pausedBy} />
        <TemporalLink url={view.temporalUrl} />
      </header>
      {error && <Banner tone="unknown">{error} This page shows what it last heard.</Banner>}
      {action.error && (
        <Banner actions={<button onClick={action.dismiss}>Dismiss</button>}>{action.error.message}</Banner>
      )}
      {status === 'stranded' && (
        <Banner tone="stranded">
          No worker serves this run, so it stands still. Its command may have been ended or suspended. Nothing
          is lost.
        </Banner>
      )}
      {run && <Notices run={run} />}
      {run && <Causes run={run} />}
      {run && (isPreview ? <Preview run={run} /> : <PipelineRun run={run} />)}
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
  controls: Controls;
  /** Only a higher budget ends such a pause. */
  isOverBudget: boolean;
}

/** Each button keeps its place whatever the run does, so that none comes to stand under a pointer aimed at another. */
function Commands({ report, controls: { tell, action }, isOverBudget }: CommandsProps): ReactNode {
  const { status, paused, stopping, noWorker } = report;
  const goesOn = status === 'running' && !stopping;
  const isHeld = goesOn && paused;
  const button = (
    label: string,
    command: string,
    applies: boolean | undefined,
    className?: string,
  ): ReactNode => (
    <button className={className} {...action.button(command, !applies)} onClick={() => tell(command)}>
      {label}
    </button>
  );
  return (
    <span className="buttons">
      {button('Pause', 'pause', goesOn && !paused && !noWorker)}
      {button('Resume', isHeld ? 'resume' : 'pick-up', (isHeld && !isOverBudget) || noWorker)}
      {button('Stop', 'stop', goesOn, 'danger')}
    </span>
  );
}

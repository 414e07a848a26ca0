import type { ReactNode } from 'react';
import type { RunListing, RunStatus, RunSummary } from '../../api';
import { durationOf, formatTime } from '../format';
import { Choice } from '../parts/controls';
import { SearchBox } from '../parts/search-box';
import { Empty, Loaded } from '../parts/states';
import { CountsText, Meter, STATUSES, StatusBadge, changesOf, statusOf } from '../parts/status';
import { urlOf, useResource } from '../requests';
import { hrefOf, hrefOfPipeline, show, useRoute } from '../route';

const REFRESH_MS = 2000;
const ENDINGS: RunStatus[] = ['completed', 'completed_with_errors', 'failed', 'cancelled'];

export function RunList(): ReactNode {
  const { status, search, page = '1' } = useRoute().params;
  const listing = useResource<RunListing>(
    urlOf('runs', { status, search: search?.trim() || undefined, page }),
    () => REFRESH_MS,
  );
  const turn = (by: number): void => show({ page: String(Number(page) + by) });

  return (
    <div className="page">
      <header>
        <h1>Runs</h1>
        {listing.isStale && listing.data && <span className="spinner" role="status" aria-label="Searching" />}
        <SearchBox label="Search by id or pipeline" also={{ page: '' }} />
        <Choice
          label="Status"
          value={status}
          options={[
            ['', 'Any status'],
            ['running', 'Open'],
            ...ENDINGS.map((each): [string, string] => [each, STATUSES[each].label]),
          ]}
          onChoose={(chosen) => show({ status: chosen, page: '' })}
        />
      </header>
      <Loaded from={listing}>
        {({ runs, hasMore }) => (
          <>
            {runs.length > 0 && (
              <table className="list" aria-busy={listing.isStale}>
                <thead>
                  <tr>
                    <th>Run</th>
                    <th>Status</th>
                    <th>Items</th>
                    <th>Started</th>
                    <th className="optional">Duration</th>
                    <th className="optional">History</th>
                  </tr>
                </thead>
                <tbody>
                  {runs.map((run) => (
                    <Row
                      key={run.id + run.startedAt}
                      run={run}
                      heardAt={listing.answeredAt!}
                      isOutOfReach={!!listing.error}
                    />
                  ))}
                </tbody>
              </table>
            )}
            {!runs.length &&
              (status || search || page !== '1' ? <Empty title="No run matches" /> : <NoRuns />)}
            {(hasMore || page !== '1') && (
              <div className="buttons">
                <button data-repeats disabled={page === '1'} onClick={() => turn(-1)}>
                  Newer
                </button>
                <button data-repeats disabled={!hasMore} onClick={() => turn(1)}>
                  Older
                </button>
              </div>
            )}
          </>
        )}
      </Loaded>
    </div>
  );
}

function NoRuns(): ReactNode {
  return (
    <Empty title="No runs yet">
      Start one with <code>fanfold run pipeline.yaml</code>, or{' '}
      <a href={hrefOf('pipelines')}>open a pipeline</a> and test it.
    </Empty>
  );
}

function Row({
  run,
  heardAt,
  isOutOfReach,
}: {
  run: RunSummary;
  heardAt: number;
  isOutOfReach: boolean;
}): ReactNode {
  const { items, status } = run;
  const counts = items && { ...items, hasErrorsInside: status === 'completed_with_errors' && !items.failed };
  return (
    <tr>
      <td>
        <a href={hrefOf('runs', run.id)}>{run.id}</a>
        <small>
          {run.kind === 'pipeline' ? (
            <a className="muted" href={hrefOfPipeline(run.pipeline, run.environment)}>
              {run.pipeline}
            </a>
          ) : (
            run.pipeline
          )}
          {run.environment && ` · ${run.environment}`}
          {run.kind === 'dataflow' && ' · dataflow'}
        </small>
      </td>
      <td>
        <StatusBadge status={isOutOfReach && status === 'running' ? 'unknown' : statusOf(run)} />
        {statusOf(run) === 'waiting' && run.paused && <small>Paused</small>}
        {run.trial && <small>Trial</small>}
        {run.dryRun && <small>Dry run</small>}
        {run.pausedBy && <small>Its budget is spent</small>}
      </td>
      <td>
        {counts && <CountsText {...counts} />}
        {counts && <Meter {...counts} />}
        {counts && <small>{changesOf(counts)}</small>}
      </td>
      <td className="nowrap">{formatTime(run.startedAt)}</td>
      <td className="nowrap optional">{!run.noWorker && durationOf(run, heardAt)}</td>
      <td className="optional">
        <TemporalLink url={run.temporalUrl} />
      </td>
    </tr>
  );
}

export function TemporalLink({ url }: { url?: string }): ReactNode {
  if (!url) return null;
  return (
    <a className="nowrap" href={url} target="_blank" rel="noreferrer">
      Temporal ↗
    </a>
  );
}

import { useState, type ReactNode } from 'react';
import type { RunStatus, RunSummary } from '../../api';
import { durationOf, formatTime } from '../format';
import { Empty, Loaded } from '../parts/states';
import { CountsText, Meter, STATUSES, StatusBadge } from '../parts/status';
import { urlOf, useResource } from '../requests';
import { hrefOf } from '../route';

const REFRESH_MS = 2000;
const RUN_STATUSES: RunStatus[] = ['running', 'completed', 'completed_with_errors', 'failed', 'cancelled'];

export function RunList(): ReactNode {
  const [status, setStatus] = useState('');
  const [search, setSearch] = useState('');
  const runs = useResource<RunSummary[]>(urlOf('runs', { status: status || undefined }), () => REFRESH_MS);
  const matches = ({ id, pipeline }: RunSummary): boolean =>
    `${id}\n${pipeline}`.toLowerCase().includes(search.toLowerCase());

  return (
    <div className="page">
      <header>
        <h1>Runs</h1>
        <input
          type="search"
          aria-label="Filter by id or pipeline"
          placeholder="Filter by id or pipeline"
          value={search}
          onChange={(event) => setSearch(event.target.value)}
        />
        <select aria-label="Status" value={status} onChange={(event) => setStatus(event.target.value)}>
          <option value="">Any status</option>
          {RUN_STATUSES.map((each) => (
            <option key={each} value={each}>
              {STATUSES[each].label}
            </option>
          ))}
        </select>
      </header>
      <Loaded from={runs}>
        {(all) => {
          const shown = all.filter(matches);
          if (shown.length) return <RunTable runs={shown} />;
          if (status || search) return <Empty title="No run matches" />;
          return (
            <Empty title="No runs yet">
              Start one with <code>fanfold run pipeline.yaml</code>, or{' '}
              <a href={hrefOf('pipelines')}>open a pipeline</a> and test it.
            </Empty>
          );
        }}
      </Loaded>
    </div>
  );
}

function RunTable({ runs }: { runs: RunSummary[] }): ReactNode {
  return (
    <table className="list">
      <thead>
        <tr>
          {['Run', 'Status', 'Items', 'Started', 'Duration', 'History'].map((heading) => (
            <th key={heading}>{heading}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {runs.map((run) => (
          <tr key={run.id + run.startedAt}>
            <td>
              <a href={hrefOf('runs', run.id)}>{run.id}</a>
              <small>
                {run.pipeline}
                {run.kind === 'dataflow' && ' · dataflow'}
              </small>
            </td>
            <td>
              <StatusBadge status={run.status} />
            </td>
            <td>
              {run.items && <CountsText {...run.items} />}
              {run.items && <Meter {...run.items} />}
            </td>
            <td className="nowrap">{formatTime(run.startedAt)}</td>
            <td className="nowrap">{durationOf(run)}</td>
            <td>
              <TemporalLink url={run.temporalUrl} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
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

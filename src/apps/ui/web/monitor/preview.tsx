import type { ReactNode } from 'react';
import type { JsonObject } from '../../../../platform/values/value';
import type { NodeCalls } from '../../api';
import { plural } from '../format';
import { NO_FILTER } from '../items/filters';
import { Loaded } from '../parts/states';
import { changesOf } from '../parts/status';
import { ErrorText, Value } from '../parts/value';
import { urlOf, useResource } from '../requests';
import { show } from '../route';
import type { RunModel } from './run-model';

/** A dry run that has ended, as the requests that each node would send. */
export function Preview({ run }: { run: RunModel }): ReactNode {
  const { report } = run;
  const calls = useResource<NodeCalls[]>(urlOf('run/calls', { id: report.id }));
  return (
    <section className="trace" aria-label="Requests">
      <h2>This was a dry run: nothing was written</h2>
      <ErrorText {...report} />
      {report.status !== 'completed' && (
        <p className="note">
          A read does not see the writes that were held back, and may have failed for that.
        </p>
      )}
      {Object.entries(report.nodes).map(([name, { items, dryRun, count }]) => {
        const changes = items && changesOf(items);
        if (changes)
          return (
            <p key={name}>
              “{name}” would have {changes}
            </p>
          );
        if (!dryRun?.ended) return null;
        return (
          <p key={name} className="callout paused">
            {count === undefined ? 'The run' : plural(dryRun.ended, 'item')} ended at “{name}”:{' '}
            {dryRun.reason}. The real run goes on from there, and so may send more than is shown.
          </p>
        );
      })}
      <Loaded from={calls}>
        {(all) =>
          all.length ? (
            all.map((each) => <Calls key={each.node} run={run} calls={each} />)
          ) : (
            <p className="note">No node made a call, or would make one.</p>
          )
        }
      </Loaded>
    </section>
  );
}

function Calls({ run, calls }: { run: RunModel; calls: NodeCalls }): ReactNode {
  const { node, reads, held, isCommit, first } = calls;
  const tile = run.node(node);
  const parts = [
    held !== undefined &&
      (isCommit ? `would commit ${plural(held, 'row')}` : `would make ${plural(held, 'call')}`),
    reads && `made ${plural(reads, 'read')}`,
  ];
  return (
    <div className="card" role="group" aria-label={`Calls of ${node}`}>
      <header>
        <h2 className="grow">
          {node} <span className={held ? 'warn' : 'muted'}>{parts.filter(Boolean).join(', and ')}</span>
        </h2>
        {tile && !tile.undoes && run.loopsOf(tile).length > 0 && (
          <button className="link" onClick={() => show({ ...NO_FILTER, node })}>
            See each item’s
          </button>
        )}
      </header>
      {first && (held ?? reads) > 1 && <p className="note">The first:</p>}
      {first && <Request request={first} />}
    </div>
  );
}

function Request({ request: { sent, ...request } }: { request: JsonObject }): ReactNode {
  const { method, url, headers, body = null } = request;
  if (typeof method !== 'string' || typeof url !== 'string' || !headers)
    return <Value label="Request" value={request} />;
  return (
    <div className="request">
      <code>
        <strong>{method}</strong> {url}
      </code>
      {body !== null && <Value label="Body" value={body} />}
      <details>
        <summary>Headers</summary>
        <Value label="Headers" value={headers} />
      </details>
    </div>
  );
}

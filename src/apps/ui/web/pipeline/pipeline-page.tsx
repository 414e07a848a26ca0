import type { ReactNode } from 'react';
import type { PipelineRuns, PipelineState } from '../../api';
import { Choice } from '../parts/controls';
import { StateNow } from '../parts/kept-state';
import { Loaded } from '../parts/states';
import { urlOf, useResource } from '../requests';
import { hrefOf, show } from '../route';
import { Memory } from './memory';
import { RunChart } from './run-chart';

const REFRESH_MS = 5000;

/** One pipeline in one environment: how its runs went, and what it keeps between them. */
export function PipelinePage({ pipeline, env }: { pipeline: string; env?: string }): ReactNode {
  const history = useResource<PipelineRuns>(urlOf('pipeline/runs', { pipeline, env }), () => REFRESH_MS);
  // What is kept is read again when a run has ended.
  const latest = history.data?.runs.findLast(({ status }) => status !== 'running')?.id;
  const state = useResource<PipelineState>(urlOf('state', { pipeline, env, latest }));
  const environments = [...new Set([...(history.data?.environments ?? []), ...(env ? [env] : [])])];
  return (
    <div className="page">
      <header>
        <h1>{pipeline}</h1>
        <a href={hrefOf('runs', undefined, { search: pipeline })}>List its runs</a>
        {environments.length > 0 && (
          <Choice
            label="Environment"
            value={env}
            options={[
              ['', 'Default environment'],
              ...environments.map((each): [string, string] => [each, each]),
            ]}
            onChoose={(chosen) => show({ env: chosen })}
          />
        )}
      </header>
      <section className="card" aria-label="Runs over time">
        <h2>Runs over time</h2>
        <Loaded from={history}>
          {({ runs }) =>
            runs.length ? <RunChart runs={runs} /> : <p className="note">It has had no real run here.</p>
          }
        </Loaded>
      </section>
      <section className="card" aria-label="State">
        <h2>State</h2>
        <Loaded from={state}>
          {(kept) =>
            kept.carried || Object.keys(kept.values).length ? (
              <StateNow {...kept} />
            ) : (
              <p className="note">It has committed no state.</p>
            )
          }
        </Loaded>
      </section>
      <Memory {...{ pipeline, env, latest }} />
    </div>
  );
}

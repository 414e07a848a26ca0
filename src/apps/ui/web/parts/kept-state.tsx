import { useState, type ReactNode } from 'react';
import type { PipelineState } from '../../api';
import { plural } from '../format';
import { get, useAction } from '../requests';
import { ErrorText, Value } from './value';

export function StateNow({ values, carried }: PipelineState): ReactNode {
  return (
    <>
      <Value label="State now" value={values} />
      {carried > 0 && (
        <p className="note">{plural(carried, 'failed item')} will be carried into the next run.</p>
      )}
    </>
  );
}

/** What a pipeline has committed for its next run. Reading it takes a workflow, so it is read on request. */
export function KeptState({ pipeline, env }: { pipeline: string; env?: string }): ReactNode {
  const [state, setState] = useState<PipelineState>();
  const { run, error, button } = useAction();
  return (
    <div className="stack">
      {state && <StateNow {...state} />}
      <ErrorText error={error?.message} />
      <button {...button()} onClick={() => run(async () => setState(await get('state', { pipeline, env })))}>
        {state ? 'Read the state again' : 'Show the pipeline’s state'}
      </button>
    </div>
  );
}

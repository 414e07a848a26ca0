import { useState, type ReactNode } from 'react';
import type { PipelineState } from '../../api';
import { plural } from '../format';
import { get, useAction } from '../requests';
import { ErrorText, Value } from './value';

/** What a pipeline has committed for its next run. Reading it takes a workflow, so it is read on request. */
export function KeptState({ pipeline }: { pipeline: string }): ReactNode {
  const [state, setState] = useState<PipelineState>();
  const { run, error, button } = useAction();
  return (
    <div className="stack">
      {state && <Value label="State now" value={state.values} />}
      {!!state?.carried && (
        <p className="note">{plural(state.carried, 'failed item')} will be carried into the next run.</p>
      )}
      <ErrorText error={error?.message} />
      <button {...button()} onClick={() => run(async () => setState(await get('state', { pipeline })))}>
        {state ? 'Read the state again' : 'Show the pipeline’s state'}
      </button>
    </div>
  );
}

import type { ReactNode } from 'react';
import type { ItemView } from '../../api';
import { formatDuration } from '../format';
import { STATUSES, StatusSign, marksOf } from '../parts/status';
import { ErrorText, Value } from '../parts/value';
import { show } from '../route';
import { NO_FILTER } from './filters';

interface StepProps {
  step: ItemView['steps'][number];
  isLoop: boolean;
  /** The item's, if an inner loop is to lead to its own items. */
  path?: number[];
}

export function Step({ step, isLoop, path }: StepProps): ReactNode {
  const { node, status, branch, durationMs, output, request } = step;
  return (
    <div className="stack" role="group" aria-label={`Step ${node}`}>
      <div className="item-step">
        <StatusSign status={status} />
        <span className="grow">
          {node}
          {branch !== undefined && <span className="muted"> → {branch}</span>}
        </span>
        <span className="warn">{marksOf(step)}</span>
        {isLoop && path && status !== 'skipped' && (
          <button
            className="link"
            onClick={() => show({ ...NO_FILTER, node, within: path.join('.'), item: '' })}
          >
            Its items
          </button>
        )}
        <span className="muted">
          {status === 'skipped' ? STATUSES.skipped.label : formatDuration(durationMs ?? 0)}
        </span>
      </div>
      {step.reason && <p className="note">{step.reason}</p>}
      <ErrorText error={step.error} />
      {request && <Value label={`Request of ${node}`} value={request} />}
      {output !== undefined && !isLoop && <Value label={`Output of ${node}`} value={output} />}
    </div>
  );
}

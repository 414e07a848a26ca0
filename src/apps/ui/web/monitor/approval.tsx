import { useEffect, useState, type ReactNode } from 'react';
import type { RunReport } from '../../api';
import { valueOfText } from '../designer/field-text';
import { Banner } from '../parts/states';
import type { Controls } from './run-model';

/** A question cannot be answered before it could be read: the click was meant for what stood there before. */
const READING_MS = 1500;

export function Approval({
  waitingFor,
  controls,
}: Required<Pick<RunReport, 'waitingFor'>> & { controls: Controls }): ReactNode {
  const { node, show } = waitingFor;
  const [answer, setAnswer] = useState('');
  const { tell, action } = controls;
  const [isNew, setNew] = useState(true);
  useEffect(() => void setTimeout(() => setNew(false), READING_MS), []);
  const actions = (
    <>
      <input
        aria-label="Input or reason"
        placeholder="Input or reason"
        value={answer}
        onChange={({ target }) => setAnswer(target.value)}
      />
      <button
        {...action.button('approve', isNew)}
        onClick={() => tell('approve', { node, input: valueOfText(answer, false) })}
      >
        Approve
      </button>
      <button
        {...action.button('reject', isNew)}
        onClick={() => tell('reject', { node, reason: answer || undefined })}
      >
        Reject
      </button>
    </>
  );
  return (
    <Banner tone="waiting" actions={actions}>
      <strong>“{node}” waits for an answer.</strong>{' '}
      {typeof show === 'string' || show === null ? show : <code>{JSON.stringify(show)}</code>}
    </Banner>
  );
}

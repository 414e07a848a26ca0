import { useState, type ReactNode } from 'react';
import type { Conflict } from '../../api';
import { Banner } from '../parts/states';
import { go } from '../route';
import type { Session } from './session';

/** How many unchanged lines are shown on each side of a difference. */
const CONTEXT = 2;

/** What went wrong, each time with a way on that keeps the work. */
export function Notices({ session }: { session: Session }): ReactNode {
  const { refusal, caution, conflict, typed } = session.state;
  const stuck = [...typed.values()].filter(({ isStuck }) => isStuck).map(({ label }) => label);
  const dismiss = <button onClick={session.dismiss}>Dismiss</button>;
  return (
    <>
      {stuck.length > 0 && (
        <Banner
          actions={
            <>
              <button onClick={() => session.flush()}>Try again</button>
              <button onClick={() => session.discard(({ isStuck }) => isStuck)}>Discard what I typed</button>
            </>
          }
        >
          {refusal?.message} What you typed into “{stuck.join('” and “')}” is not in the pipeline yet.
        </Banner>
      )}
      {refusal && !stuck.length && (
        <Banner
          actions={
            <>
              {refusal.ofSave && refusal.code === 'NOT_FOUND' && (
                <button onClick={() => session.save(true)}>Create it again</button>
              )}
              {refusal.ofSave && refusal.code !== 'CONNECTION' && <SaveAs session={session} />}
              {dismiss}
            </>
          }
        >
          {refusal.message}
        </Banner>
      )}
      {caution && (
        <Banner tone="paused" actions={dismiss}>
          {caution}
        </Banner>
      )}
      {conflict && <ConflictView session={session} conflict={conflict} />}
    </>
  );
}

function SaveAs({ session }: { session: Session }): ReactNode {
  const [path, setPath] = useState(session.path.replace(/(?=\.\w+$)/, '-mine'));
  async function save(): Promise<void> {
    if (await session.saveAs(path)) go('pipelines', path);
  }
  return (
    <span className="buttons">
      <input aria-label="Name of the copy" value={path} onChange={(event) => setPath(event.target.value)} />
      <button onClick={() => void save()}>Save mine as a copy</button>
    </span>
  );
}

function ConflictView({ session, conflict }: { session: Session; conflict: Conflict }): ReactNode {
  const { lines, merged, disk } = conflict;
  const isShown = (at: number): boolean =>
    lines.slice(Math.max(0, at - CONTEXT), at + CONTEXT + 1).some(({ only }) => only);
  const choice = (label: string, text: string): ReactNode => (
    <button onClick={() => session.settleConflict(conflict, text)}>{label}</button>
  );
  return (
    <section className="conflict" role="alert" aria-label="Conflict">
      <p>
        <strong>{session.path} has changed on disk, so it was not saved.</strong> Whichever text you go on
        with, Undo leads to the other, and nothing is written until you save.
      </p>
      <pre tabIndex={0}>
        {lines.map(({ text, only }, at) =>
          isShown(at) ? (
            <div key={at} className={only}>
              <span>{only}</span>
              {text}
            </div>
          ) : (
            at > 0 && isShown(at - 1) && <div key={at}>⋯</div>
          ),
        )}
      </pre>
      <div className="buttons">
        {merged !== undefined && choice('Merge both', merged)}
        {choice('Go on with mine', session.state.design.text)}
        {choice('Load the file from disk', disk.text)}
        <SaveAs session={session} />
      </div>
    </section>
  );
}

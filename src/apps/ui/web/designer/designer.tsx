import { useEffect, useState, type ReactNode } from 'react';
import type { Finding } from '../../api';
import { plural } from '../format';
import { useObserved } from '../observable';
import { Banner, Failure, Loading } from '../parts/states';
import { useAction } from '../requests';
import { go, type Params } from '../route';
import { RunPage } from '../monitor/run-page';
import { Board } from './board';
import { Notices } from './notices';
import { sessionFor, type Session } from './session';
import { SourceView } from './source-view';
import { SessionContext } from './typing';

const WATCH_MS = 2000;

type Tab = 'Canvas' | 'Source' | 'Test run';

export function DesignerPage({ path }: { path: string }): ReactNode {
  const [session, setSession] = useState<Session>();
  const { error, run } = useAction();
  const open = (): void => run(async () => setSession(await sessionFor(path)));
  useEffect(open, [path]);
  if (error) return <Failure error={error.message} onRetry={open} />;
  if (!session) return <Loading />;
  return (
    <SessionContext value={session}>
      <Designer session={session} />
    </SessionContext>
  );
}

function Designer({ session }: { session: Session }): ReactNode {
  const { design, past, future, typed, test, isGone, asked } = useObserved(session);
  const [tab, setTab] = useState<Tab>(typed.has('source') ? 'Source' : 'Canvas');
  const [shown, setShown] = useState<Finding>();
  const [runId, setRunId] = useState<string>();
  const testing = useAction();
  useShortcuts(session);
  useWatching(session);

  function turnTo(next: Tab, finding?: Finding): void {
    session.flush();
    setShown(finding);
    setTab(next);
  }
  function showRun(id: string, params?: Params): void {
    go('pipelines', session.path, params);
    setRunId(id);
    setTab('Test run');
  }
  const start = (name: string, work: () => Promise<string | undefined>): void =>
    testing.run(async () => {
      const id = await work();
      if (id !== undefined) showRun(id);
    }, name);

  const tabs: Tab[] = runId ? ['Canvas', 'Source', 'Test run'] : ['Canvas', 'Source'];
  const whenEnabled = design.findings.length ? 'completed_with_errors' : 'completed';
  const extent = test.limit === undefined ? 'all items' : `the first ${String(test.limit)}`;
  return (
    <div className="screen">
      <header className="bar">
        <h1 title={session.path}>{session.path}</h1>
        <button
          className={`badge ${design.enabled ? whenEnabled : 'failed'}`}
          title="Show the findings"
          onClick={() => {
            session.select(undefined);
            turnTo(tab === 'Test run' ? 'Canvas' : tab);
          }}
        >
          {design.enabled ? 'Enabled' : 'Disabled'}
          {design.findings.length > 0 && ` · ${plural(design.findings.length, 'finding')}`}
        </button>
        <span className="muted nowrap" role="status">
          {session.isDirty ? 'Unsaved changes' : isGone ? 'Not on disk' : 'Saved'}
        </span>
        <span className="spacer" />
        <div className="tabs" role="group" aria-label="View">
          {tabs.map((each) => (
            <button key={each} aria-pressed={each === tab} onClick={() => turnTo(each)}>
              {each}
            </button>
          ))}
        </div>
        <button data-repeats disabled={!past.length} title="Ctrl+Z" onClick={() => session.undo()}>
          Undo
        </button>
        <button data-repeats disabled={!future.length} title="Ctrl+Shift+Z" onClick={() => session.redo()}>
          Redo
        </button>
        <button title="Ctrl+S" onClick={() => session.save()}>
          Save
        </button>
        <button
          className="primary"
          {...testing.button('preview')}
          title="Makes the reads, and shows the writes without sending them"
          onClick={() => start('preview', () => session.preview())}
        >
          Preview
        </button>
        <button
          {...testing.button('test')}
          title="Runs it for real, saved or not"
          onClick={() => start('test', () => session.startTest())}
        >
          Test {extent}
        </button>
      </header>
      {asked && (
        <Banner
          tone="paused"
          actions={
            <>
              <button
                className="danger"
                {...testing.button('send')}
                onClick={() => start('send', () => session.startTest(asked.sequel, design.text))}
              >
                Send for real
              </button>
              <button onClick={session.callOffTest}>Cancel</button>
            </>
          }
        >
          This test really sends. It runs {extent}
          {test.env && ` in “${test.env}”`}, with the writes of “{design.writers.join('”, “')}”.
          {asked.sequel === 'continue' && ' What the unfinished run has sent is left out.'}
          {asked.sequel === 'again' && ' What the unfinished run has sent is sent again.'}
        </Banner>
      )}
      <Notices session={session} />
      {tab === 'Canvas' && <Board session={session} onShow={(finding) => turnTo('Source', finding)} />}
      {tab === 'Source' && <SourceView session={session} shown={shown} />}
      {tab === 'Test run' && (
        <RunPage
          key={runId}
          id={runId!}
          onOpen={showRun}
          text={design.text}
          // While a start is under way, a click would be lost.
          onSequel={
            testing.button().disabled ? undefined : (sequel) => start('test', () => session.startTest(sequel))
          }
        />
      )}
    </div>
  );
}

function useWatching(session: Session): void {
  useEffect(() => {
    let isLooking = false;
    const timer = setInterval(() => {
      if (isLooking) return;
      isLooking = true;
      void session.watch().finally(() => (isLooking = false));
    }, WATCH_MS);
    return () => clearInterval(timer);
  }, [session]);
}

function useShortcuts(session: Session): void {
  useEffect(() => {
    function onKeyDown(event: KeyboardEvent): void {
      if (!event.ctrlKey && !event.metaKey) return;
      const key = event.key.toLowerCase();
      // A text field has an undo of its own.
      const isUndo = key === 'z' && !(event.target as Element).matches('input, textarea, .code-editor');
      if (key !== 's' && !isUndo) return;
      event.preventDefault();
      if (!isUndo) session.save();
      else if (event.shiftKey) session.redo();
      else session.undo();
    }
    addEventListener('keydown', onKeyDown);
    return () => removeEventListener('keydown', onKeyDown);
  }, [session]);
}

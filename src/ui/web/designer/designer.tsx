import { useEffect, useState, useSyncExternalStore, type ReactNode } from 'react';
import type { Json } from '../../../values/value';
import type { Catalog } from '../../api';
import { plural } from '../format';
import { Banner, Failure, Loading } from '../parts/states';
import { get, useAction } from '../requests';
import { RunPage } from '../runs/run-page';
import { Board } from './board';
import { FindingList } from './findings';
import { Form } from './form';
import { sessionFor, type Session } from './session';
import { TextInput, flushTyping } from './text-input';

type Tab = 'Canvas' | 'Source' | 'Test run';

const TEST_OPTIONS = {
  properties: {
    input: { description: 'What the pipeline reads as `$trigger.result`.' },
    limit: { type: 'integer', description: 'Tries only the first so many items of each outermost loop.' },
  },
} as const;

export function DesignerPage({ path }: { path: string }): ReactNode {
  const [opened, setOpened] = useState<[Session, Catalog]>();
  const { error, run } = useAction();
  const open = (): void =>
    run(async () => setOpened(await Promise.all([sessionFor(path), get<Catalog>('catalog')])));
  useEffect(open, [path]);
  if (error) return <Failure error={error.message} onRetry={open} />;
  return opened ? <Designer session={opened[0]} catalog={opened[1]} /> : <Loading />;
}

function Designer({ session, catalog }: { session: Session; catalog: Catalog }): ReactNode {
  const state = useSyncExternalStore(session.subscribe, () => session.state);
  const { design, past, future } = state;
  const [tab, setTab] = useState<Tab>('Canvas');
  const [runId, setRunId] = useState<string>();
  const [options, setOptions] = useState<Record<string, Json | undefined>>({});
  const action = useAction();
  const testing = useAction();
  /** Shows a refusal in the banner, and settles either way. */
  const attempt = (work: Promise<unknown>): Promise<unknown> => {
    action.run(() => work);
    return work.catch(() => {});
  };
  const test = (): void =>
    testing.run(() =>
      attempt(
        session.test(options).then((id) => {
          setRunId(id);
          setTab('Test run');
        }),
      ),
    );

  useEffect(() => {
    function onKeyDown(event: KeyboardEvent): void {
      if (!event.ctrlKey && !event.metaKey) return;
      const key = event.key.toLowerCase();
      // A text field has an undo of its own.
      const isUndo = key === 'z' && !(event.target as Element).matches('input, textarea');
      if (key !== 's' && !isUndo) return;
      event.preventDefault();
      flushTyping();
      if (isUndo) void attempt(event.shiftKey ? session.redo() : session.undo());
      else void attempt(session.save());
    }
    addEventListener('keydown', onKeyDown);
    return () => removeEventListener('keydown', onKeyDown);
  });

  const tabs: Tab[] = runId ? ['Canvas', 'Source', 'Test run'] : ['Canvas', 'Source'];
  const whenEnabled = design.findings.length ? 'completed_with_errors' : 'completed';
  const verdict = design.enabled ? whenEnabled : 'failed';
  return (
    <div className="screen">
      <header className="bar">
        <h1 title={session.path}>{session.path}</h1>
        <button
          className={`badge ${verdict}`}
          title="Show the findings"
          onClick={() => {
            session.select(undefined);
            if (tab === 'Test run') setTab('Canvas');
          }}
        >
          {design.enabled ? 'Enabled' : 'Disabled'}
          {design.findings.length > 0 && ` · ${plural(design.findings.length, 'finding')}`}
        </button>
        <span className="muted nowrap" role="status">
          {session.isDirty ? 'Unsaved changes' : 'Saved'}
        </span>
        <span className="spacer" />
        <div className="tabs" role="group" aria-label="View">
          {tabs.map((each) => (
            <button key={each} aria-pressed={each === tab} onClick={() => setTab(each)}>
              {each}
            </button>
          ))}
        </div>
        <button disabled={!past.length} title="Ctrl+Z" onClick={() => void attempt(session.undo())}>
          Undo
        </button>
        <button disabled={!future.length} title="Ctrl+Shift+Z" onClick={() => void attempt(session.redo())}>
          Redo
        </button>
        <button title="Ctrl+S" onClick={() => void attempt(session.save())}>
          Save
        </button>
        <button
          className="primary"
          disabled={testing.isBusy}
          title="Runs it for real, saved or not"
          onClick={test}
        >
          {testing.isBusy ? 'Starting…' : 'Test'}
        </button>
      </header>

      {action.error && (
        <Banner
          actions={
            <>
              {action.error.code === 'CONFLICT' && (
                <button title="Undo brings your text back" onClick={() => void attempt(session.reload())}>
                  Load the file from disk
                </button>
              )}
              <button onClick={action.dismiss}>Dismiss</button>
            </>
          }
        >
          {action.error.message}
        </Banner>
      )}

      {tab === 'Canvas' && (
        <Board
          state={state}
          catalog={catalog}
          onSelect={session.select}
          edit={(edits) => attempt(session.edit(edits))}
        >
          <details open>
            <summary>For “Test” (not saved)</summary>
            <Form
              schema={TEST_OPTIONS}
              value={options as Json}
              onSet={async ([key], value) => setOptions((old) => ({ ...old, [key]: value }))}
            />
          </details>
        </Board>
      )}
      {tab === 'Source' && (
        <div className="workspace">
          <TextInput
            className="source"
            aria-label="Source"
            isMultiline
            value={design.text}
            onCommit={(text) => attempt(session.replaceText(text))}
          />
          <aside className="panel" aria-label="Findings">
            <h2>Findings</h2>
            {!design.findings.length && <p className="note">There are none.</p>}
            <FindingList findings={design.findings} showPlace />
          </aside>
        </div>
      )}
      {tab === 'Test run' && <RunPage key={runId} id={runId!} onOpen={setRunId} text={design.text} />}
    </div>
  );
}

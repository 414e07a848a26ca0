import { useEffect, useRef, type ReactNode } from 'react';
import type { Finding } from '../../api';
import { CodeEditor } from './code-editor';
import { FindingList } from './findings';
import type { Session } from './session';
import { useTyping } from './typing';

/** The text itself, with its findings in place. It opens at `shown`. */
export function SourceView({ session, shown }: { session: Session; shown?: Finding }): ReactNode {
  const { design } = session.state;
  const typing = useTyping('source');
  const text = typing.typed?.text ?? design.text;
  const host = useRef<HTMLDivElement>(null);
  const editor = useRef<CodeEditor>(null);

  useEffect(() => {
    const opened = new CodeEditor(host.current!, text, session.catalog, (typed) =>
      typing.type({ text: typed, label: 'Source', apply: () => session.applyText(typed) }),
    );
    editor.current = opened;
    if (shown) opened.show(shown);
    return () => opened.destroy();
  }, [session]);
  useEffect(() => {
    // Not from this render's state, since a key may have been pressed after it.
    const { typed, design: latest } = session.state;
    if (typed.has('source')) return;
    editor.current!.setText(latest.text);
    editor.current!.setFindings(latest.findings);
  }, [session, design, typing.typed]);

  return (
    <div className="workspace">
      <div ref={host} className="code-editor" />
      <aside className="panel" aria-label="Findings">
        <h2>Findings</h2>
        {!design.findings.length && <p className="note">There are none.</p>}
        <FindingList findings={design.findings} onShow={(finding) => editor.current!.show(finding)} />
        <p className="note">Ctrl+Space lists what can be written at the caret.</p>
      </aside>
    </div>
  );
}

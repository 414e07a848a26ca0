import type { CompletionContext, CompletionResult } from '@codemirror/autocomplete';
import { yaml, yamlLanguage } from '@codemirror/lang-yaml';
import { HighlightStyle, syntaxHighlighting } from '@codemirror/language';
import { setDiagnostics } from '@codemirror/lint';
import { Annotation } from '@codemirror/state';
import { tags } from '@lezer/highlight';
import { EditorView, basicSetup } from 'codemirror';
import type { Catalog, Finding } from '../../api';
import { suggest } from './completion';

/** Marks a change that the user did not type. */
const FROM_OUTSIDE = Annotation.define<true>();

const COLOURS = HighlightStyle.define([
  { tag: tags.propertyName, color: 'var(--accent)' },
  { tag: tags.string, color: 'var(--good)' },
  { tag: tags.comment, color: 'var(--muted)', fontStyle: 'italic' },
  { tag: [tags.labelName, tags.typeName], color: 'var(--warn)' },
]);

// The stock underline is an image in a data URL, which the content security policy refuses.
const underline = (colour: string): Record<string, string> => ({
  backgroundImage: 'none',
  textDecoration: `underline wavy ${colour}`,
});
const tint = (share: number): string => `color-mix(in srgb, var(--accent) ${share}%, transparent)`;

const THEME = EditorView.theme({
  '&': { height: '100%', background: 'var(--surface)' },
  '&.cm-focused': { outline: 'none' },
  '.cm-scroller': { font: '12.5px/1.6 var(--mono)' },
  '.cm-cursor': { borderColor: 'var(--text)' },
  '.cm-gutters': { background: 'var(--page)', color: 'var(--muted)', borderColor: 'var(--line)' },
  '.cm-activeLine, .cm-activeLineGutter': { background: tint(6) },
  '.cm-selectionBackground': { background: `${tint(25)} !important` },
  '.cm-tooltip, .cm-panels': {
    background: 'var(--surface)',
    color: 'var(--text)',
    borderColor: 'var(--line)',
  },
  '.cm-button, .cm-textfield, .cm-foldPlaceholder': { background: 'var(--page)' },
  '.cm-lintRange-error': underline('var(--bad)'),
  '.cm-lintRange-warning': underline('var(--warn)'),
});

/** CodeMirror, set up for a pipeline's text. */
export class CodeEditor {
  private readonly view: EditorView;

  constructor(host: HTMLElement, text: string, catalog: Catalog, onType: (text: string) => void) {
    const complete = (context: CompletionContext): CompletionResult | null => {
      const { from, to } = context.matchBefore(/[\w$]*/)!;
      if (from === to && !context.explicit) return null;
      return {
        from,
        options: suggest(context.state.doc.toString(), from, to, catalog),
        validFor: /^[\w$]*$/,
      };
    };
    // Only in a shadow root does it add its styles without a `<style>`, which the policy refuses too.
    const root = host.shadowRoot ?? host.attachShadow({ mode: 'open' });
    this.view = new EditorView({
      root,
      parent: root,
      doc: text,
      extensions: [
        basicSetup,
        yaml(),
        yamlLanguage.data.of({ autocomplete: complete }),
        syntaxHighlighting(COLOURS),
        THEME,
        EditorView.contentAttributes.of({ 'aria-label': 'Source' }),
        EditorView.updateListener.of(({ docChanged, transactions, state }) => {
          if (docChanged && !transactions[0].annotation(FROM_OUTSIDE)) onType(state.doc.toString());
        }),
      ],
    });
  }

  setText(text: string): void {
    const { doc } = this.view.state;
    if (doc.toString() === text) return;
    this.view.dispatch({
      changes: { from: 0, to: doc.length, insert: text },
      annotations: FROM_OUTSIDE.of(true),
    });
  }

  setFindings(findings: Finding[]): void {
    const diagnostics = findings.map((finding) => ({
      ...this.rangeOf(finding),
      message: finding.message,
      severity: finding.severity === 'warning' ? ('warning' as const) : ('error' as const),
    }));
    this.view.dispatch(setDiagnostics(this.view.state, diagnostics));
  }

  show(finding: Finding): void {
    const { from } = this.rangeOf(finding);
    this.view.dispatch({
      selection: { anchor: from },
      effects: EditorView.scrollIntoView(from, { y: 'center' }),
    });
    this.view.focus();
  }

  destroy(): void {
    this.view.destroy();
  }

  /** A finding says only where its fault starts. */
  private rangeOf({ line = 1, column = 1 }: Finding): { from: number; to: number } {
    const { doc } = this.view.state;
    const { from, to } = doc.line(Math.min(line, doc.lines));
    const start = Math.min(from + column - 1, to);
    const [word] = /^(".*?"|'.*?'|.[^,:}\]#]*|)/.exec(doc.sliceString(start, to))!;
    return { from: start, to: start + word.trimEnd().length };
  }
}

import { useState, type ReactNode } from 'react';

interface FoldProps {
  title: string;
  /** It opens when this becomes true, and only the user closes it. */
  isInUse: boolean;
  children: ReactNode;
}

export function Fold({ title, isInUse, children }: FoldProps): ReactNode {
  const [wasInUse, setWasInUse] = useState(isInUse);
  if (isInUse && !wasInUse) setWasInUse(true);
  return (
    <details open={wasInUse}>
      <summary>{title}</summary>
      {children}
    </details>
  );
}

export function CloseButton({ onClose }: { onClose(): void }): ReactNode {
  return (
    <button className="quiet" aria-label="Close" onClick={onClose}>
      ✕
    </button>
  );
}

/** A description is Markdown for the manual, whose pages the app does not have. */
export function withoutLinks(text: string): string {
  return text.replace(/\[([^\]]+)\]\([^)\s]+\)/g, '$1');
}

/** Descriptions mark their code with backticks. */
export function Prose({ text = '' }: { text?: string }): ReactNode {
  return withoutLinks(text)
    .split('`')
    .map((part, at) => (at % 2 ? <code key={at}>{part}</code> : part));
}

interface ChoiceProps {
  label: string;
  value: string | undefined;
  /** By value. The empty one stands for none. */
  options: [value: string, text: string][];
  onChoose(value: string): void;
}

export function Choice({ label, value = '', options, onChoose }: ChoiceProps): ReactNode {
  return (
    <select aria-label={label} value={value} onChange={({ target }) => onChoose(target.value)}>
      {options.map(([each, text]) => (
        <option key={each} value={each}>
          {text}
        </option>
      ))}
    </select>
  );
}

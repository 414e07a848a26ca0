import { useState, type HTMLAttributes, type KeyboardEvent, type ReactNode } from 'react';
import { useTyping } from './typing';

interface TextInputProps extends HTMLAttributes<HTMLElement> {
  /** Tells it from all other fields of the document. */
  field: string;
  label: string;
  value: string;
  /** Puts a text into the document. */
  apply(text: string): Promise<void>;
  placeholder?: string;
  /** Enter makes a new line. Otherwise it applies the text, and Shift+Enter makes one. */
  isMultiline?: boolean;
  /** A pause in the typing does not apply such a text. Leaving the field does. */
  isUnfinished?(text: string): boolean;
}

/** It shows the text as it was typed for as long as it has the focus, so that the server's echo never moves the caret. */
export function TextInput({
  field,
  label,
  value,
  apply,
  isMultiline,
  isUnfinished,
  ...attributes
}: TextInputProps): ReactNode {
  const typing = useTyping(field);
  const [spelling, setSpelling] = useState<string>();

  function type(text: string): void {
    setSpelling(text);
    typing.type({ text, label, apply: () => apply(text) }, isUnfinished?.(text));
  }
  function finish(): void {
    typing.finish();
    setSpelling(undefined);
  }
  function onKeyDown(event: KeyboardEvent): void {
    if (event.nativeEvent.isComposing) return;
    if (event.key === 'Escape' && typing.typed?.isStuck) {
      typing.cancel();
      setSpelling(undefined);
    }
    if (event.key !== 'Enter' || isMultiline || event.shiftKey) return;
    event.preventDefault();
    finish();
  }

  return (
    <textarea
      {...attributes}
      rows={isMultiline ? 4 : 1}
      spellCheck={false}
      aria-invalid={typing.typed?.isStuck}
      value={typing.typed?.text ?? spelling ?? value}
      onChange={(event) => type(event.target.value)}
      onKeyDown={onKeyDown}
      onBlur={finish}
    />
  );
}

import { useEffect, useRef, useState, type HTMLAttributes, type KeyboardEvent, type ReactNode } from 'react';

const PAUSE_MS = 400;
const FLUSH = 'fanfold-flush';

/** Makes every field hand over what has been typed into it, now. */
export function flushTyping(): void {
  dispatchEvent(new Event(FLUSH));
}

interface TextInputProps extends HTMLAttributes<HTMLElement> {
  value: string;
  /** Settles once `value` has caught up. */
  onCommit(text: string): Promise<unknown>;
  placeholder?: string;
  /** Enter makes a new line. Otherwise it commits, and Shift+Enter makes one. */
  isMultiline?: boolean;
  /** A pause in the typing does not commit such a text. Leaving the field does. */
  isUnfinished?(text: string): boolean;
}

/** It shows what is being typed for as long as it has the focus, so that the server's echo never moves the caret. */
export function TextInput({
  value,
  onCommit,
  isMultiline,
  isUnfinished,
  ...attributes
}: TextInputProps): ReactNode {
  const [typed, setTyped] = useState<string>();
  const unsent = useRef<string>(undefined);
  const sending = useRef<Promise<unknown>>(Promise.resolve());
  const timer = useRef<number>(undefined);

  function send(): void {
    clearTimeout(timer.current);
    if (unsent.current !== undefined) sending.current = onCommit(unsent.current);
    unsent.current = undefined;
  }
  function finish(): void {
    send();
    void sending.current.then(() => setTyped((now) => (now === typed ? undefined : now)));
  }
  function type(text: string): void {
    setTyped(text);
    unsent.current = text;
    clearTimeout(timer.current);
    if (!isUnfinished?.(text)) timer.current = window.setTimeout(send, PAUSE_MS);
  }
  function onKeyDown(event: KeyboardEvent): void {
    if (event.key !== 'Enter' || isMultiline || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    finish();
  }
  // The canvas swallows the press that selects another node, so this field may go away without a blur.
  useEffect(() => {
    const onPress = (event: Event): void => void (event.target === document.activeElement || send());
    addEventListener(FLUSH, send);
    addEventListener('pointerdown', onPress, true);
    return () => {
      removeEventListener(FLUSH, send);
      removeEventListener('pointerdown', onPress, true);
    };
  });

  return (
    <textarea
      {...attributes}
      rows={isMultiline ? 4 : 1}
      spellCheck={false}
      value={typed ?? value}
      onChange={(event) => type(event.target.value)}
      onKeyDown={onKeyDown}
      onBlur={finish}
    />
  );
}

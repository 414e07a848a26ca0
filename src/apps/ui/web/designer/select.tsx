import type { ReactNode, SelectHTMLAttributes } from 'react';
import { useTyping } from './typing';

interface SelectProps extends SelectHTMLAttributes<HTMLSelectElement> {
  /** Tells it from all other fields of the document. */
  field: string;
  label: string;
  /** Puts a choice into the document. */
  apply(value: string): Promise<void>;
}

/** A choice is held like typing, until the server has put it into the text. */
export function Select({ field, label, value, apply, ...attributes }: SelectProps): ReactNode {
  const typing = useTyping(field);
  function choose(text: string): void {
    typing.type({ text, label, apply: () => apply(text) }, true);
    typing.finish();
  }
  return (
    <select
      {...attributes}
      aria-invalid={typing.typed?.isStuck}
      value={typing.typed?.text ?? value}
      onChange={({ target }) => choose(target.value)}
    />
  );
}

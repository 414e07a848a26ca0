import { useMemo, useState, type ReactNode } from 'react';
import { formatCount } from '../format';

const SHOWN_AT_FIRST = 10_000;

/** Any value, as JSON text. */
export function Value({ label, value }: { label: string; value: unknown }): ReactNode {
  const text = useMemo(() => JSON.stringify(value, null, 2), [value]);
  const [isWhole, setWhole] = useState(false);
  const isCut = !isWhole && text.length > SHOWN_AT_FIRST;
  return (
    <section className="value" aria-label={label}>
      <h3>{label}</h3>
      <pre tabIndex={0}>{isCut ? `${text.slice(0, SHOWN_AT_FIRST)}…` : text}</pre>
      {isCut && (
        <button onClick={() => setWhole(true)}>Show all {formatCount(text.length)} characters</button>
      )}
    </section>
  );
}

/** Labelled facts. Those with no value are left out. */
export function Facts({ of }: { of: Record<string, ReactNode> }): ReactNode {
  const facts = Object.entries(of).filter(([, value]) => value !== undefined && value !== false);
  return (
    <dl className="facts">
      {facts.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function ErrorText({ code, error }: { code?: string; error?: string }): ReactNode {
  if (error === undefined) return null;
  return (
    <p className="callout failed">
      {code && <code>{code}: </code>}
      {error}
    </p>
  );
}

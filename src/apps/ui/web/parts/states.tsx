import type { ReactNode } from 'react';
import type { Resource } from '../requests';

export function Loading({ children = 'Loading…' }: { children?: ReactNode }): ReactNode {
  return (
    <div className="state" role="status">
      <span className="spinner" />
      <p>{children}</p>
    </div>
  );
}

export function Empty({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="state">
      <h2>{title}</h2>
      {children && <p>{children}</p>}
    </div>
  );
}

export function Failure({ error, onRetry }: { error: string; onRetry(): void }): ReactNode {
  return (
    <div className="state" role="alert">
      <h2>This cannot be shown</h2>
      <p>{error}</p>
      <button onClick={onRetry}>Try again</button>
    </div>
  );
}

interface BannerProps {
  /** The status whose colour it gets. */
  tone?: string;
  children: ReactNode;
  actions?: ReactNode;
}

export function Banner({ tone = 'failed', children, actions }: BannerProps): ReactNode {
  return (
    <div className={`banner ${tone}`} role="alert">
      <p>{children}</p>
      {actions}
    </div>
  );
}

/** A resource in each of its states. What was loaded stays in view when a refresh fails. */
export function Loaded<T>({
  from,
  children,
}: {
  from: Resource<T>;
  children(data: T): ReactNode;
}): ReactNode {
  const { data, error, reload } = from;
  if (data === undefined) return error ? <Failure error={error} onRetry={reload} /> : <Loading />;
  return (
    <>
      {error && <Banner>{error}</Banner>}
      {children(data)}
    </>
  );
}

import { useState, type ReactNode } from 'react';
import type { ErrorGroup, Failures, RunView } from '../../api';
import { formatCount } from '../format';
import { NO_FILTER } from '../items/filters';
import { Banner } from '../parts/states';
import { urlOf, useResource, type Resource } from '../requests';
import { show, useRoute, type Params } from '../route';
import type { RunModel } from './run-model';

const REFRESH_MS = 3000;
const SHOWN_AT_FIRST = 3;

/** Grouping reads the run's journals, so it is asked for only where something has failed. */
export function useFailures(view: RunView): Resource<Failures> {
  const { id, status } = view.report;
  const isOpen = status === 'running';
  const hasAny =
    view.kind === 'pipeline' &&
    Object.values(view.report.nodes).some(
      ({ items, failedCount, error }) => items?.failed || items?.interrupted || failedCount || error,
    );
  // `isOpen` is in the URL so that they are read once more when the run ends.
  return useResource<Failures>(hasAny ? urlOf('run/failures', { id, isOpen }) : undefined, (failures) =>
    isOpen || !failures ? REFRESH_MS : undefined,
  );
}

/** The failures of a run's items by cause. Each leads to its items in the table. */
export function Causes({ run }: { run: RunModel }): ReactNode {
  const { params } = useRoute();
  const [isWhole, setWhole] = useState(false);
  const { data, error } = run.failures;
  if (error && !data && run.controls.status !== 'unknown')
    return <Banner>The failures cannot be grouped. {error}</Banner>;
  if (!data?.causes.length) return null;
  const { causes, causeCount } = data;

  function rowOf(group: ErrorGroup): ReactNode {
    const { node, code, message, count, example } = group;
    const isChosen = params.node === node && params.code === code && params.cause === message;
    return (
      <li key={JSON.stringify([node, code, message])}>
        <button
          aria-pressed={isChosen}
          title={example}
          onClick={() => show({ ...NO_FILTER, item: '', ...(!isChosen && filterFor(run, group)) })}
        >
          <span className="tally">{formatCount(count)}</span> <strong>{node}</strong>{' '}
          <code className="bad">{code}</code>{' '}
          <span className="grow">
            {count > 1 && <span className="muted">such as </span>}
            {example}
          </span>
        </button>
      </li>
    );
  }
  return (
    <section className="causes" aria-label="Failures by cause">
      <h3>Failures by cause</h3>
      <ul>{causes.slice(0, isWhole ? undefined : SHOWN_AT_FIRST).map(rowOf)}</ul>
      {causeCount > SHOWN_AT_FIRST && (
        <button className="link" onClick={() => setWhole(!isWhole)}>
          {isWhole ? 'Fewer' : `${formatCount(causes.length - SHOWN_AT_FIRST)} more`}
          {causeCount > causes.length && `, of ${formatCount(causeCount)}`}
        </button>
      )}
    </section>
  );
}

function filterFor(run: RunModel, { node, code, message, firstPath }: ErrorGroup): Params {
  // An inner loop that failed as a whole did so for an item of the loop around it.
  const isStep = (firstPath?.length ?? 1) < run.loopsOf(run.node(node)!).length;
  return { node, code, cause: message, asStep: isStep ? 'true' : '' };
}

import type { ReactNode } from 'react';
import type { Json } from '../../../../platform/values/value';
import type { DiagramNode, ItemRound, ItemView } from '../../api';
import { formatDuration } from '../format';
import { useObserved } from '../observable';
import { CloseButton } from '../parts/controls';
import { Loaded } from '../parts/states';
import { StatusBadge, itemStatusOf, marksOf } from '../parts/status';
import { ErrorText, Facts, Value } from '../parts/value';
import { urlOf, useResource } from '../requests';
import { show } from '../route';
import type { RunModel } from '../monitor/run-model';
import { Corrections, correctionsOf, tryJson } from './corrections';
import { ItemHistory } from './item-history';
import { Settle } from './settle';
import { Step } from './step';

const REFRESH_MS = 2000;

interface ItemPanelProps {
  run: RunModel;
  /** The item's own loop last. */
  loops: DiagramNode[];
  path: number[];
}

/** One item: what went in, and what each node of the body did with it. */
export function ItemPanel({ run, loops, path }: ItemPanelProps): ReactNode {
  const { isOpen, report, view } = run;
  const query = { id: report.id, node: loops.at(-1)!.id, path: path.join('.'), isOpen };
  const answer = useResource<ItemView>(urlOf('run/item', query), (item) =>
    isOpen && !item?.line ? REFRESH_MS : undefined,
  );
  const history = useResource<ItemRound[]>(
    (report.retryOf ?? report.retriedBy) ? urlOf('run/item/history', query) : undefined,
  );
  const rounds = history.data ?? [];
  const attempts = rounds.reduce((sum, { line }) => sum + line.attemptCount, 0);
  const place = Corrections.placeOf(query.node, path);
  return (
    <>
      <header>
        <h2>Item {path.join('.')}</h2>
        <CloseButton onClose={() => show({ item: '' })} />
      </header>
      <Loaded from={answer}>
        {({ line, steps }) => {
          if (!line)
            return (
              <p className="note">{isOpen ? 'It has not ended yet.' : 'It was not started in this run.'}</p>
            );
          const { item } = line;
          const canCorrect = run.canCorrect(line);
          return (
            <>
              <Facts
                of={{
                  Result: <StatusBadge status={itemStatusOf(line)} />,
                  Key: line.key,
                  Change: line.change,
                  Marks: marksOf(line, run.corrected.has(place)) || undefined,
                  Reason: line.reason,
                  Attempts: rounds.length > 1 ? `${attempts} in ${rounds.length} runs` : line.attemptCount,
                  Took: formatDuration(line.durationMs),
                }}
              />
              <ErrorText {...line} />
              {canCorrect && !line.failedInside && (
                <Settle run={run} code={line.code} loops={loops} path={path} />
              )}
              {line.undone && <p className="note">Its item failed later, and this step was undone.</p>}
              {line.afterStop && (
                <p className="note">
                  It ran after errors had stopped the loop, and adds nothing to the result.
                </p>
              )}
              {item !== undefined && !canCorrect && <Value label="Input" value={item} />}
              {item !== undefined && canCorrect && (
                <Correction corrections={correctionsOf(report.id)} place={place} item={item} />
              )}
              <section className="stack" aria-label="Steps">
                <h3>Steps</h3>
                {steps.map((step) => (
                  <Step
                    key={step.node}
                    step={step}
                    isLoop={run.node(step.node)?.kind === 'loop'}
                    path={path}
                  />
                ))}
              </section>
              {view.historyDetail !== 'full' && (
                <p className="note">
                  To keep each step’s output, set <code>historyDetail</code> to <code>full</code>.
                </p>
              )}
            </>
          );
        }}
      </Loaded>
      <ErrorText error={history.error} />
      {rounds.some((round) => round.run !== report.id) && <ItemHistory run={run} rounds={rounds} />}
    </>
  );
}

function Correction({
  corrections,
  place,
  item,
}: {
  corrections: Corrections;
  place: string;
  item: Json;
}): ReactNode {
  const original = JSON.stringify(item, null, 2);
  const text = useObserved(corrections).texts.get(place);
  return (
    <section className="value">
      <h3>Input, to correct for the retry</h3>
      <textarea
        aria-label="Input"
        spellCheck={false}
        value={text ?? original}
        onChange={({ target }) =>
          corrections.set(place, target.value === original ? undefined : target.value)
        }
      />
      {text !== undefined && (
        <div className="buttons">
          <span className="grow bad">{tryJson(text) === undefined && 'This is not JSON.'}</span>
          <button onClick={() => corrections.set(place, undefined)}>Take the correction back</button>
        </div>
      )}
    </section>
  );
}

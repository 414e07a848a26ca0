import { useMemo, type CSSProperties, type ReactNode } from 'react';
import type { DiagramNode } from '../../api';
import { Canvas } from '../canvas/canvas';
import { heightUnwrapped } from '../canvas/layout';
import type { Decoration } from '../canvas/tiles';
import { formatCount, formatDuration, formatTime } from '../format';
import { ItemPanel } from '../items/item-panel';
import { Items } from '../items/items';
import { pathOf } from '../items/paths';
import { KeptState } from '../parts/kept-state';
import { CountsText, Meter, STATUSES, StatusSign } from '../parts/status';
import { ErrorText, Facts } from '../parts/value';
import { hrefOfPipeline, show, useRoute } from '../route';
import { Inspector } from './inspector';
import type { NodeState, RunModel } from './run-model';

/** The canvas, a loop's items below it, and a panel for what is selected. The URL says what that is. */
export function PipelineRun({ run }: { run: RunModel }): ReactNode {
  const { params } = useRoute();
  const selected = run.node(params.node);
  const tabledFor = (node?: DiagramNode): DiagramNode | undefined => {
    if (!node || !run.loopsOf(node).length) return run.mostTelling(run.outermostLoops);
    return node.kind === 'end' || node.undoes ? run.node(node.parent) : node;
  };
  const tabled = tabledFor(selected);
  const loops = tabled ? run.loopsOf(tabled).slice(0, params.asStep ? -1 : undefined) : [];
  const wanted = useMemo(() => heightUnwrapped(run.diagram, innerWidth), [run.diagram]);
  const path = pathOf(params.item);

  function select(id: string | undefined): void {
    const next = tabledFor(run.node(id));
    const isSameLoop = next && run.loopsOf(next).at(-1) === loops.at(-1);
    // A cause is one node's.
    show({ node: id, item: '', asStep: '', cause: '', ...(!isSameLoop && { within: '' }) });
  }
  const decoration: Decoration = {
    tone: (node) => run.stateOf(node).status,
    mark: (node) => <StatusSign status={run.stateOf(node).status} />,
    detail: (node) => <Tally {...run.stateOf(node)} />,
    caption: (head) => {
      const { items } = run.stateOf(head);
      return (
        items && (
          <>
            <Meter {...items} />
            <CountsText {...items} />
          </>
        )
      );
    },
  };
  const canvas = (
    <Canvas
      diagram={run.diagram}
      decoration={decoration}
      selected={selected?.id}
      focus={run.mostTelling(run.nodes)?.id}
      onSelect={select}
    />
  );

  return (
    <>
      {tabled && (
        <div className="overhead" style={{ '--wanted-height': wanted && `${wanted}px` } as CSSProperties}>
          {canvas}
        </div>
      )}
      <div className="workspace">
        {tabled ? <Items key={run.loopsOf(tabled)[0].id} run={run} node={tabled} loops={loops} /> : canvas}
        <aside key={`${selected?.id} ${params.item}`} className="panel" aria-label="Inspector">
          {path && path.length === loops.length ? (
            <ItemPanel run={run} loops={loops} path={path} />
          ) : selected ? (
            <Inspector run={run} node={selected} onClose={() => select(undefined)} />
          ) : (
            <Overview run={run} onSelect={select} />
          )}
        </aside>
      </div>
    </>
  );
}

function Overview({ run, onSelect }: { run: RunModel; onSelect(id: string): void }): ReactNode {
  const { report, view, controls } = run;
  return (
    <>
      <h2>
        <a href={hrefOfPipeline(report.pipeline, report.environment)} title="Its runs, state and memory">
          {report.pipeline}
        </a>
      </h2>
      <ErrorText {...report} />
      {report.warnings?.map(({ node, message }, at) => (
        <p key={at} className="callout completed_with_errors">
          {node && <strong>{node}: </strong>}
          {message}
        </p>
      ))}
      <Facts
        of={{
          Started: formatTime(report.startedAt),
          History: view.historyDetail,
          'Its files are in': report.trialFolder,
          State:
            report.stateCommitted !== undefined && (report.stateCommitted ? 'Committed' : 'Not committed'),
          'Retry of': report.retryOf && (
            <button className="link" onClick={() => controls.onOpen(report.retryOf!)}>
              {report.retryOf}
            </button>
          ),
        }}
      />
      {report.stateCommitted !== undefined && (
        <KeptState pipeline={report.pipeline} env={report.environment} />
      )}
      <h3>Nodes</h3>
      <ul className="rows">
        {run.nodes
          .filter(({ generated }) => !generated)
          .map((node) => (
            <li key={node.id}>
              <button onClick={() => onSelect(node.id)}>
                <StatusSign status={run.stateOf(node).status} />
                <span className="grow">{node.name}</span>
                <Tally {...run.stateOf(node)} />
              </button>
            </li>
          ))}
      </ul>
    </>
  );
}

function Tally({ status, count, failedCount, durationMs }: NodeState): ReactNode {
  if (!count) {
    return (
      <span className="muted">
        {durationMs === undefined ? STATUSES[status].label : formatDuration(durationMs)}
      </span>
    );
  }
  return (
    <>
      <span className="tally">{count}x</span>
      {!!failedCount && <span className="bad">{formatCount(failedCount)} failed</span>}
    </>
  );
}

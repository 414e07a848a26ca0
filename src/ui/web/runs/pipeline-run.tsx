import { useEffect, useMemo, useState, type ReactNode } from 'react';
import type { Json } from '../../../values/value';
import type { DiagramNode, PipelineRunView } from '../../api';
import { Canvas } from '../canvas/canvas';
import type { Decoration } from '../canvas/tiles';
import { formatCount, formatDuration, formatTime } from '../format';
import { Empty, Loading } from '../parts/states';
import { CountsText, Meter, STATUSES, StatusSign } from '../parts/status';
import { ErrorText, Facts } from '../parts/value';
import { Inspector } from './inspector';
import { useLive } from './live';
import { stateOf, type NodeState } from './node-state';

interface PipelineRunProps {
  view: PipelineRunView;
  onOpen(id: string): void;
  /** The frames know of the end before the next report does. */
  onEnd(): void;
  /** Absent unless the run can be retried. */
  onRetry?(setItems: Record<string, Json>): void;
}

export function PipelineRun({ view, onOpen, onEnd, onRetry }: PipelineRunProps): ReactNode {
  const { report } = view;
  const live = useLive(report.id);
  const isBehind = live.hasEnded && report.status === 'running';
  useEffect(() => void (isBehind && onEnd()), [isBehind, onEnd]);
  const [selected, setSelected] = useState<string>();
  // A run's diagram never changes, though every answer brings a new copy of it.
  const diagram = useMemo(() => view.diagram, [view.diagram === undefined]);
  if (!diagram) {
    if (report.status === 'running') return <Loading>Waiting for a worker to take this run up…</Loading>;
    return <Empty title="This run never began">{report.error}</Empty>;
  }

  const state = (node: DiagramNode): NodeState => stateOf(view, live, node);
  const decoration: Decoration = {
    tone: (node) => state(node).status,
    mark: (node) => <StatusSign status={state(node).status} />,
    detail: (node) => <Tally {...state(node)} />,
    caption: (head) => {
      const { items } = state(head);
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
  const node = diagram.nodes.find(({ id }) => id === selected);

  return (
    <div className="workspace">
      <Canvas diagram={diagram} decoration={decoration} selected={selected} onSelect={setSelected} />
      <aside className="panel" aria-label="Inspector">
        {node ? (
          <Inspector
            key={node.id}
            view={view}
            node={node}
            state={state}
            onRetry={onRetry}
            onClose={() => setSelected(undefined)}
          />
        ) : (
          <>
            <h2>{report.pipeline}</h2>
            <ErrorText {...report} />
            <Facts
              of={{
                Started: formatTime(report.startedAt),
                History: view.historyDetail,
                'Retry of': report.retryOf && (
                  <button className="link" onClick={() => onOpen(report.retryOf!)}>
                    {report.retryOf}
                  </button>
                ),
              }}
            />
            <h3>Nodes</h3>
            <ul className="rows">
              {diagram.nodes
                .filter(({ generated }) => !generated)
                .map((each) => (
                  <li key={each.id}>
                    <button onClick={() => setSelected(each.id)}>
                      <StatusSign status={state(each).status} />
                      <span className="grow">{each.name}</span>
                      <Tally {...state(each)} />
                    </button>
                  </li>
                ))}
            </ul>
          </>
        )}
      </aside>
    </div>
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

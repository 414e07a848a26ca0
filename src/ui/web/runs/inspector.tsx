import { useState, type ReactNode } from 'react';
import type { Json, JsonObject } from '../../../values/value';
import type { DiagramNode, PipelineRunView } from '../../api';
import { formatCount, formatDuration } from '../format';
import { Loaded } from '../parts/states';
import { CountsText, StatusBadge } from '../parts/status';
import { ErrorText, Facts, Value } from '../parts/value';
import { urlOf, useResource } from '../requests';
import { Captures } from './captures';
import { History } from './history';
import { loopsOf, type NodeState } from './node-state';

interface InspectorProps {
  view: PipelineRunView;
  node: DiagramNode;
  state(node: DiagramNode): NodeState;
  onRetry?(setItems: Record<string, Json>): void;
  onClose(): void;
}

export function Inspector(props: InspectorProps): ReactNode {
  const { view, node, state, onClose } = props;
  const own = state(node);
  const { status, count, items, durationMs, dispatch } = own;
  const loops = loopsOf(view.diagram!.nodes, node);
  const hasRun = status !== 'pending' && status !== 'skipped';
  return (
    <>
      <header>
        <h2>{node.name}</h2>
        <button className="quiet" aria-label="Close" onClick={onClose}>
          ✕
        </button>
      </header>
      <Facts
        of={{
          Status: <StatusBadge status={status} />,
          Items: items && <CountsText {...items} />,
          Ran: count !== undefined && `${formatCount(count)}x`,
          Duration: durationMs !== undefined && formatDuration(durationMs),
          Dispatch: dispatch,
        }}
      />
      <ErrorText {...own} />
      {node.type === 'orphan' && <p className="note">It has no path to its loop’s End, so it never runs.</p>}
      {hasRun && loops.length > 0 && node.kind !== 'end' && <Iterations {...props} loops={loops} />}
      {hasRun && loops.length > 0 && node.kind === 'end' && (
        <p className="note">
          This ends once for each item of “{loops.at(-1)!.name}”. Its iterations are on “{node.parent}”.
        </p>
      )}
      {hasRun && status !== 'running' && node.kind !== 'loop' && !node.generated && (
        <Output
          id={view.report.id}
          node={node.id}
          label={loops.length ? 'Output after the loop' : 'Output'}
        />
      )}
    </>
  );
}

function Iterations({
  view,
  node,
  state,
  loops,
  onRetry,
}: InspectorProps & { loops: DiagramNode[] }): ReactNode {
  const { status, captures, count = 0 } = state(node);
  const [choice, setChoice] = useState<'live' | 'history'>();
  const isOpen = status === 'running';
  // The frames of a For-Each are about the loop as a whole, and not about its items.
  const hasLive = node.kind !== 'loop';
  const hasHistory = view.historyDetail !== 'minimal';
  const wanted = choice ?? (isOpen ? 'live' : 'history');
  const source = hasLive && (!hasHistory || wanted === 'live') ? 'live' : 'history';
  const scope = { depth: loops.length, total: state(loops[0]).items?.total };
  const onCorrect = (index: number, item: Json): void => onRetry?.({ [`${loops[0].name}:${index}`]: item });

  return (
    <section className="iterations" aria-label="Iterations">
      {hasLive && hasHistory && (
        <div className="tabs" role="group" aria-label="Source of iterations">
          <button aria-pressed={source === 'history'} onClick={() => setChoice('history')}>
            Every iteration
          </button>
          <button aria-pressed={source === 'live'} onClick={() => setChoice('live')}>
            Live captures
          </button>
        </div>
      )}
      {source === 'live' && (
        <Captures {...scope} captures={captures} count={count} onUse={() => setChoice('live')} />
      )}
      {source === 'history' && hasHistory && (
        <History
          {...scope}
          id={view.report.id}
          node={node.id}
          isOpen={isOpen}
          isFull={view.historyDetail === 'full'}
          captures={hasLive ? captures : []}
          onCorrect={onRetry && loops.length === 1 ? onCorrect : undefined}
        />
      )}
      {!hasHistory && (
        <p className="note">
          This run keeps no iterations, since its <code>historyDetail</code> is <code>minimal</code>.
        </p>
      )}
    </section>
  );
}

function Output({ id, node, label }: { id: string; node: string; label: string }): ReactNode {
  const answer = useResource<{ output?: Json }>(urlOf('run/output', { id, node }));
  return (
    <Loaded from={answer}>
      {({ output }) => {
        if (output === undefined) return null;
        const isCut = (value: Json | undefined): boolean =>
          ((value as JsonObject | null)?.reference as JsonObject | undefined)?.run === id;
        const hasMore = isCut(output) || isCut((output as JsonObject | null)?.results);
        return (
          <>
            {!isCut(output) && <Value label={label} value={output} />}
            {hasMore && <FirstRows id={id} node={node} />}
          </>
        );
      }}
    </Loaded>
  );
}

function FirstRows({ id, node }: { id: string; node: string }): ReactNode {
  const rows = useResource<Json[]>(urlOf('run/rows', { id, node }));
  return (
    <>
      <Loaded from={rows}>{(first) => <Value label="The start of its output" value={first} />}</Loaded>
      <p className="note">
        It is over 1 MiB. <code>fanfold results</code> gives all of it.
      </p>
    </>
  );
}

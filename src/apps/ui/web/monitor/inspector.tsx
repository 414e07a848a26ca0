import type { ReactNode } from 'react';
import type { Json, JsonObject } from '../../../../platform/values/value';
import type { DiagramNode } from '../../api';
import { formatCount, formatDuration } from '../format';
import { CloseButton } from '../parts/controls';
import { Loaded } from '../parts/states';
import { CountsText, StatusBadge, changesOf, marksOf } from '../parts/status';
import { ErrorText, Facts, Value } from '../parts/value';
import { urlOf, useResource } from '../requests';
import { Captures } from './captures';
import type { RunModel } from './run-model';
import { Tuning } from './tuning';

export function Inspector({
  run,
  node,
  onClose,
}: {
  run: RunModel;
  node: DiagramNode;
  onClose(): void;
}): ReactNode {
  const own = run.stateOf(node);
  const { status, count, items, durationMs, dispatch } = own;
  const request = run.report.nodes[node.id]?.request;
  const isInLoop = run.loopsOf(node).length > (node.kind === 'end' && !node.generated ? 1 : 0);
  const hasEnded = ['completed', 'completed_with_errors', 'failed'].includes(status);
  return (
    <>
      <header>
        <h2>{node.name}</h2>
        <CloseButton onClose={onClose} />
      </header>
      <Facts
        of={{
          Status: <StatusBadge status={status} />,
          Items: items && <CountsText {...items} />,
          Changes: items && changesOf(items),
          Marks: marksOf({ settled: own.settled, resent: own.resent, reused: own.reused }) || undefined,
          'Held back, since': own.reason,
          Ran: count !== undefined && `${formatCount(count)}x`,
          Duration: durationMs !== undefined && formatDuration(durationMs),
          Dispatch: dispatch,
          Spent: own.spent,
          Undoes: node.undoes,
        }}
      />
      <ErrorText {...own} />
      {node.type === 'orphan' && <p className="note">It has no path to its loop’s End, so it never runs.</p>}
      {own.items && run.report.nodes[node.id].status === 'running' && <Tuning run={run} loop={node.id} />}
      {request && <Value label="Request" value={request} />}
      {isInLoop && node.kind === 'step' && <Captures run={run} node={node.id} count={count ?? 0} />}
      {hasEnded && node.kind !== 'loop' && !node.generated && (
        <Output id={run.report.id} node={node.id} label={isInLoop ? 'Output after the loop' : 'Output'} />
      )}
    </>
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

import { useState, type ReactNode, type SubmitEvent } from 'react';
import type { DiagramNode } from '../../api';
import { formatCount } from '../format';
import { Choice } from '../parts/controls';
import { SearchBox } from '../parts/search-box';
import { STATUSES } from '../parts/status';
import { urlOf } from '../requests';
import { show, useRoute } from '../route';
import type { RunModel } from '../monitor/run-model';
import { SEARCH_KINDS, filterOf } from './filters';
import { pathOf } from './paths';
import { Upload } from './upload';

const ITEM_STATUSES = ['completed', 'failed', 'skipped', 'interrupted'] as const;

interface ToolbarProps {
  run: RunModel;
  node: DiagramNode;
  /** How many indexes an item has. */
  depth: number;
  /** The items of the outermost loop. Not known for a loop in a transaction. */
  total?: number;
}

export function Toolbar(props: ToolbarProps): ReactNode {
  const { run, node } = props;
  const { params } = useRoute();
  const { status, code, cause, resent, by } = params;
  const { id } = run.report;
  const codes = new Set([...(run.failures.data?.codes ?? []), ...(code ? [code] : [])]);
  const { items, status: fate, failedCount = 0 } = run.stateOf(node);
  const hasFailures = items
    ? items.failed > 0 || items.hasErrorsInside
    : run.failures.data && (fate === 'failed' || fate === 'completed_with_errors' || failedCount > 0);
  return (
    <div className="toolbar">
      <SearchBox label="Search items" placeholder={by === 'where' ? 'item.total > 100' : undefined} />
      <Choice
        label="Search by"
        value={by}
        options={SEARCH_KINDS}
        onChoose={(chosen) => show({ by: chosen })}
      />
      <Choice
        label="Item status"
        value={status}
        options={[
          ['', 'Any status'],
          ...ITEM_STATUSES.map((each): [string, string] => [each, STATUSES[each].label]),
        ]}
        onChoose={(chosen) => show({ status: chosen, ...(chosen !== 'failed' && { code: '', cause: '' }) })}
      />
      {codes.size > 0 && (
        <Choice
          label="Error code"
          value={code}
          options={[['', 'Any code'], ...[...codes].map((each): [string, string] => [each, each])]}
          onChoose={(chosen) => show({ code: chosen, cause: '', ...(chosen && { status: '' }) })}
        />
      )}
      {cause && (
        <button aria-label="Show other causes too" title={cause} onClick={() => show({ cause: '' })}>
          One cause ✕
        </button>
      )}
      {resent && (
        <button aria-label="Show those not resent too" onClick={() => show({ resent: '' })}>
          Resent ✕
        </button>
      )}
      <GoTo {...props} />
      <span className="spacer" />
      {hasFailures && (
        <a
          href={urlOf('run/failures.csv', { id, node: node.id, ...filterOf(params) })}
          download={`${id}-failures.csv`}
        >
          Download failures
        </a>
      )}
      {hasFailures && run.canRetry && <Upload run={run} />}
    </div>
  );
}

function GoTo({ depth, total = Infinity }: ToolbarProps): ReactNode {
  const [typed, setTyped] = useState('');
  const [fault, setFault] = useState<string>();
  function go(event: SubmitEvent): void {
    event.preventDefault();
    const path = pathOf(typed);
    if (path?.length !== depth)
      return setFault(`Give an item’s index, such as ${['8', '3', '0'].slice(0, depth).join('.')}.`);
    if (path[0] >= total) return setFault(`The last item is ${formatCount(total - 1)}.`);
    show({ item: path.join('.') });
    setTyped('');
  }
  return (
    <form className="go-to" onSubmit={go}>
      <input
        aria-label="Go to item"
        aria-invalid={fault !== undefined}
        placeholder="Go to item"
        value={typed}
        onChange={(event) => {
          setTyped(event.target.value);
          setFault(undefined);
        }}
      />
      {fault && (
        <span className="bad" role="alert">
          {fault}
        </span>
      )}
    </form>
  );
}

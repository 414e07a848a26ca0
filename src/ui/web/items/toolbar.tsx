import { useState, type ReactNode, type SubmitEvent } from 'react';
import type { DiagramNode } from '../../api';
import { formatCount } from '../format';
import { Choice } from '../parts/controls';
import { SearchBox } from '../parts/search-box';
import { STATUSES } from '../parts/status';
import { urlOf, type Query } from '../requests';
import { show, useRoute, type Params } from '../route';
import type { RunModel } from '../monitor/run-model';
import { pathOf } from './paths';

const ITEM_STATUSES = ['completed', 'failed', 'skipped', 'interrupted'] as const;

/** What the URL's filters ask of the server. */
export function filterOf({ status, search, within, asStep }: Params): Query {
  return { status, within, asStep, text: search };
}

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
  const { status } = useRoute().params;
  const { id } = run.report;
  return (
    <div className="toolbar">
      <SearchBox label="Search items" />
      <Choice
        label="Item status"
        value={status}
        options={[
          ['', 'Any status'],
          ...ITEM_STATUSES.map((each): [string, string] => [each, STATUSES[each].label]),
        ]}
        onChoose={(chosen) => show({ status: chosen })}
      />
      <GoTo {...props} />
      <span className="spacer" />
      {run.hasFailures && (
        <a
          href={urlOf('run/failures.csv', { id, node: run.loopsOf(node).at(-1)!.id })}
          download={`${id}-failures.csv`}
        >
          Download failures
        </a>
      )}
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

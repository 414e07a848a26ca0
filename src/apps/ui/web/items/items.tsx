import { useState, type ReactNode } from 'react';
import type { DiagramNode, ItemRow } from '../../api';
import { formatCount, plural } from '../format';
import { Loading } from '../parts/states';
import { changesOf } from '../parts/status';
import { ErrorText } from '../parts/value';
import type { Query } from '../requests';
import { show, useRoute } from '../route';
import type { RunModel } from '../monitor/run-model';
import { correctionsOf } from './corrections';
import { NO_FILTER, filterOf } from './filters';
import { ItemTable, type TableProps } from './item-table';
import { pathOf } from './paths';
import { useAllRows, useFoundRows } from './rows';
import { Throughput } from './throughput';
import { Toolbar } from './toolbar';

export interface ItemsProps {
  run: RunModel;
  /** A For-Each, or a node in one. */
  node: DiagramNode;
  /** The loops whose items the rows are, outermost first. */
  loops: DiagramNode[];
}

export function Items(props: ItemsProps): ReactNode {
  const { run, node, loops } = props;
  const { params } = useRoute();
  const { id } = run.report;
  const filter = filterOf(params);
  const query = { id, node: node.id, ...filter };
  const outermost = run.loopsOf(node)[0];
  const { items } = run.stateOf(outermost);
  const isWhole = items && loops.length === 1 && Object.values(filter).every((value) => value === undefined);
  const table = {
    query,
    isOpen: run.isOpen,
    loop: (loops.at(-1) ?? outermost).id,
    corrections: correctionsOf(id),
    canCorrect: (row: ItemRow) => run.canCorrect(row),
    corrected: run.corrected,
    selected: params.item,
  };

  return (
    <section className="items" aria-label="Items">
      <header>
        <Heading {...props} />
        <span className="grow muted">{items && changesOf(items)}</span>
        {items && run.report.nodes[outermost.id].status === 'running' && (
          <Throughput run={run} items={items} />
        )}
      </header>
      {run.view.historyDetail === 'minimal' ? (
        <p className="note">
          This run keeps no items, since its <code>historyDetail</code> is <code>minimal</code>.
        </p>
      ) : (
        <>
          <Toolbar run={run} node={node} depth={loops.length} total={items?.total} />
          <WholeFailures {...props} />
          {isWhole ? (
            <AllItems key={node.id} {...table} total={items.total} />
          ) : (
            <FoundItems key={JSON.stringify(query)} {...table} query={{ ...query, through: items?.total }} />
          )}
        </>
      )}
    </section>
  );
}

function Heading({ run, node }: ItemsProps): ReactNode {
  const { within } = useRoute().params;
  const loops = run.loopsOf(node);
  const outer = loops[(pathOf(within)?.length ?? 0) - 1] as DiagramNode | undefined;
  return (
    <h2>
      {outer && (
        <>
          <button className="link" onClick={() => show({ ...NO_FILTER, node: outer.id, item: within })}>
            {outer.name}, item {within}
          </button>
          {' › '}
        </>
      )}
      {node === loops.at(-1) ? node.name : `${loops.at(-1)!.name} › ${node.name}`}
    </h2>
  );
}

/** An inner loop can fail with no item of its own having failed, as when its source is missing. */
function WholeFailures({ run, node }: ItemsProps): ReactNode {
  const { asStep } = useRoute().params;
  const outer = run.loopsOf(node).at(-2);
  const { count = 0, failedCount } = run.stateOf(node);
  if (node.kind !== 'loop' || !outer || !(failedCount || asStep)) return null;
  const changes = { ...NO_FILTER, item: '', ...(!asStep && { asStep: 'true', status: 'failed' }) };
  return (
    <p className="callout failed">
      This loop as a whole failed for {formatCount(failedCount ?? 0)} of {plural(count, 'item')} of “
      {outer.name}”.{' '}
      <button className="link" onClick={() => show(changes)}>
        {asStep ? 'Show its own items' : 'Show which, and why'}
      </button>
    </p>
  );
}

interface SourceProps extends TableProps {
  query: Query;
}

function AllItems({ query, total, ...table }: SourceProps & { total: number }): ReactNode {
  const [top, setTop] = useState(0);
  const rows = useAllRows(query, total, top, table.isOpen);
  return (
    <>
      <ErrorText error={rows.error} />
      <ItemTable {...table} rows={rows} top={top} onScroll={setTop} revealed={pathOf(table.selected)?.[0]} />
      <footer role="status">{plural(total, 'item')}</footer>
    </>
  );
}

function FoundItems({ query, ...table }: SourceProps): ReactNode {
  const { isOpen } = table;
  const [top, setTop] = useState(0);
  const rows = useFoundRows(query, top, isOpen);
  const position = rows.loaded.findIndex(({ path }) => path.join('.') === table.selected);
  const found = `${plural(rows.count, 'item')} found`;
  if (!rows.count && rows.next?.[0] === 0) return <Loading>Searching…</Loading>;
  return (
    <>
      <ErrorText error={rows.error} />
      <ItemTable
        {...table}
        rows={rows}
        top={top}
        onScroll={setTop}
        revealed={position < 0 ? undefined : position}
      />
      <footer role="status">
        {found}
        {rows.error && ' before this error'}
        {!rows.error && (rows.next ? ` before item ${formatCount(rows.next[0])}…` : isOpen && ' so far')}
      </footer>
    </>
  );
}

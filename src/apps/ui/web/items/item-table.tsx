import { useState, type ReactNode } from 'react';
import type { Json, JsonObject } from '../../../../platform/values/value';
import type { ItemRow } from '../../api';
import { formatCount, formatDuration } from '../format';
import { useObserved } from '../observable';
import { STATUSES, StatusSign, itemStatusOf, marksOf } from '../parts/status';
import { show } from '../route';
import { Corrections, tryJson } from './corrections';
import type { Rows } from './rows';
import { Scroller } from './scroller';

const MOST_FIELDS = 20;
/** The column for an item that is not an object. No field can be told from it by name, so it has none. */
const WHOLE = null;

type Column = string | typeof WHOLE;

export interface TableProps {
  /** The items' own loop, by which a correction is placed. */
  loop: string;
  corrections: Corrections;
  /** The places of the corrections that have been sent. */
  corrected: ReadonlySet<string>;
  canCorrect(row: ItemRow): boolean;
  selected?: string;
  isOpen: boolean;
}

interface ItemTableProps extends TableProps {
  rows: Rows;
  top: number;
  onScroll(top: number): void;
  revealed?: number;
}

function isRecord(item: Json | undefined): item is JsonObject {
  return typeof item === 'object' && item !== null && !Array.isArray(item);
}

function columnsOf(rows: ItemRow[]): Column[] {
  const all = rows.flatMap(({ item, excerpt }): Column[] => {
    if (isRecord(item)) return Object.keys(item);
    return (item ?? excerpt) === undefined ? [] : [WHOLE];
  });
  return [...new Set(all)].slice(0, MOST_FIELDS);
}

function partOf(item: Json | undefined, column: Column): Json | undefined {
  if (column === WHOLE) return isRecord(item) ? undefined : item;
  return isRecord(item) && Object.hasOwn(item, column) ? item[column] : undefined;
}

function textOf(value: Json | undefined): string {
  return typeof value === 'string' ? value : (JSON.stringify(value) ?? '');
}

export function ItemTable({ rows, top, onScroll, revealed, ...props }: ItemTableProps): ReactNode {
  const { texts } = useObserved(props.corrections);
  const columns = columnsOf(rows.loaded);
  const textColumns = new Set(
    columns.filter((column) => rows.loaded.some(({ item }) => typeof partOf(item, column) === 'string')),
  );
  const hasKeys = rows.loaded.some(({ key }) => key !== undefined);
  const hasBranches = rows.loaded.some(({ branch }) => branch !== undefined);
  const hasChanges = rows.loaded.some(({ change }) => change);
  const marksIn = (row: ItemRow): string =>
    marksOf(row, props.corrected.has(Corrections.placeOf(props.loop, row.path)));
  const hasMarks = rows.loaded.some(marksIn);

  function step(by: number): void {
    const next = rows.at(revealed === undefined ? top : revealed + by);
    if (next) show({ item: next.path.join('.') }, true);
  }

  function rowAt(position: number): ReactNode {
    const row = rows.at(position);
    if (!row) {
      return (
        <tr key={position} className="muted">
          <td className="number">{formatCount(position)}</td>
          <td
            colSpan={columns.length + 4 + [hasChanges, hasMarks, hasKeys, hasBranches].filter(Boolean).length}
          >
            {row === null ? (props.isOpen ? 'It has not ended' : 'It was not started') : '…'}
          </td>
        </tr>
      );
    }
    const item = row.path.join('.');
    const place = Corrections.placeOf(props.loop, row.path);
    const correction = texts.get(place);
    const value = correction === undefined ? row.item : tryJson(correction);
    const correct = (corrected: Json): void => {
      const isSame = JSON.stringify(corrected) === JSON.stringify(row.item);
      props.corrections.set(place, isSame ? undefined : JSON.stringify(corrected, null, 2));
    };
    return (
      <tr key={item} aria-selected={item === props.selected} onClick={() => show({ item })}>
        <td className="number">
          <button className="link" aria-label={`Item ${item}`}>
            {row.path.length > 1 ? item : formatCount(row.index)}
          </button>
        </td>
        <td>
          <StatusSign status={itemStatusOf(row)} />{' '}
          {correction === undefined ? STATUSES[itemStatusOf(row)].label : 'Corrected'}
        </td>
        {hasChanges && <td>{row.change}</td>}
        {hasMarks && (
          <td className="warn" title={marksIn(row)}>
            {marksIn(row)}
          </td>
        )}
        {hasKeys && <td title={row.key}>{row.key}</td>}
        {columns.map((column) => (
          <Cell
            key={JSON.stringify(column)}
            {...{ row, column, value }}
            holdsText={textColumns.has(column)}
            onCorrect={props.canCorrect(row) ? correct : undefined}
          />
        ))}
        {hasBranches && <td>{row.branch}</td>}
        <td className="number">{row.attemptCount}</td>
        <td className="number">{formatDuration(row.durationMs)}</td>
        <td className={row.error === undefined ? 'muted' : 'bad'} title={row.error ?? row.reason}>
          {row.error ?? row.reason}
        </td>
      </tr>
    );
  }

  return (
    <Scroller count={rows.count} top={top} onScroll={onScroll} revealed={revealed} onStep={step}>
      {(positions) => (
        <table
          className={`item-table ${rows.loaded.some(({ error }) => error) ? 'has-errors' : ''}`}
          aria-rowcount={rows.count + 1}
        >
          <thead>
            <tr>
              <th className="number index">Item</th>
              <th className="status">Status</th>
              {hasChanges && <th>Change</th>}
              {hasMarks && <th>Marks</th>}
              {hasKeys && <th>Key</th>}
              {columns.map((column) => (
                <th key={JSON.stringify(column)} className="own" title={column ?? undefined}>
                  {column ?? 'value'}
                </th>
              ))}
              {hasBranches && <th>Branch</th>}
              <th className="number">Attempts</th>
              <th className="number">Time</th>
              <th className="error">Error</th>
            </tr>
          </thead>
          <tbody>{positions.map(rowAt)}</tbody>
        </table>
      )}
    </Scroller>
  );
}

interface CellProps {
  row: ItemRow;
  column: Column;
  /** The item, with its correction. */
  value: Json | undefined;
  /** Other items have text in this column. */
  holdsText: boolean;
  onCorrect?(item: Json): void;
}

/** What is typed over text, or into a gap in a column of text, stays text. Over anything else it is read as JSON, if it is that. */
function Cell({ row, column, value, holdsText, onCorrect }: CellProps): ReactNode {
  const [typed, setTyped] = useState<string>();
  const original = partOf(row.item, column);
  const isText = typeof original === 'string' || ((original ?? null) === null && holdsText);
  const text = column === WHOLE && row.excerpt ? `${row.excerpt}…` : textOf(partOf(value, column));
  // An input would drop the line breaks of a longer text.
  if (!onCorrect || value === undefined || isRecord(value) === (column === WHOLE) || text.includes('\n')) {
    return <td title={text}>{text}</td>;
  }
  function type(given: string): void {
    setTyped(given);
    const json = isText ? undefined : tryJson(given);
    let part: Json | undefined = json === undefined ? given : json;
    // An empty field is no text, unless text was there.
    if (!given && typeof original !== 'string') part = original === undefined ? undefined : null;
    onCorrect!(column === WHOLE ? part! : ({ ...(value as JsonObject), [column]: part } as JsonObject));
  }
  const isNull = partOf(value, column) === null;
  return (
    <td className={`editable ${text === textOf(original) ? '' : 'changed'}`}>
      <input
        aria-label={`${column ?? 'value'} of item ${row.path.join('.')}`}
        spellCheck={false}
        placeholder={isNull ? 'null' : undefined}
        value={typed ?? (isNull ? '' : text)}
        onChange={(event) => type(event.target.value)}
        onBlur={() => setTyped(undefined)}
      />
    </td>
  );
}

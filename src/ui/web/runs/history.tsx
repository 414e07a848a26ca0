import { useState, type ReactNode } from 'react';
import { comparePaths } from '../../../engine/live';
import { parseJson } from '../../../values/json';
import type { Json } from '../../../values/value';
import type { ItemLine, ItemPage } from '../../api';
import { formatDuration } from '../format';
import { Loaded } from '../parts/states';
import { StatusBadge, StatusSign } from '../parts/status';
import { ErrorText, Facts, Value } from '../parts/value';
import { urlOf, useResource } from '../requests';
import type { Capture } from './live';
import { Navigator, numberOf, type Scope } from './navigator';

const REFRESH_MS = 2000;

type Line = ItemPage['lines'][number];

interface HistoryProps extends Scope {
  id: string;
  node: string;
  isOpen: boolean;
  /** The run keeps every item and output. */
  isFull: boolean;
  captures: Capture[];
  onCorrect?(index: number, item: Json): void;
}

/** Reaches every iteration that the run has recorded, a page at a time. */
export function History(props: HistoryProps): ReactNode {
  const { id, node, depth, total, isOpen } = props;
  const [failedOnly, setFailedOnly] = useState(false);
  const [place, setPlace] = useState<{ from?: number[]; before?: number[] }>({});
  const [picked, setPicked] = useState<number[]>([0]);
  // `isOpen` is in the URL so that the page is read once more when the loop ends.
  const page = useResource<ItemPage>(
    urlOf('run/items', { id, node, total, failedOnly, isOpen, ...place }),
    () => (isOpen ? REFRESH_MS : undefined),
  );
  const [lastShown, setLastShown] = useState<Line>();
  const lines = page.data?.lines ?? [];
  const wanted = lines.find(({ path }) => comparePaths(path, picked) >= 0) ?? lines.at(-1);
  if (!page.isStale && wanted !== lastShown) setLastShown(wanted);
  const shown = page.isStale ? lastShown : wanted;
  const at = shown ? lines.indexOf(shown) : -1;

  function jump(path: number[]): void {
    setPlace({ from: path });
    setPicked(path);
  }
  function step(by: 1 | -1): void {
    const { path } = shown!;
    if (lines[at + by]) return setPicked(lines[at + by].path);
    if (by > 0) return jump(path.with(-1, path.at(-1)! + 1));
    setPlace({ before: path });
    setPicked(path);
  }

  return (
    <>
      <label className="check">
        <input
          type="checkbox"
          checked={failedOnly}
          onChange={(event) => {
            setFailedOnly(event.target.checked);
            jump(event.target.checked || !shown ? [0] : shown.path);
          }}
        />
        Failed only
      </label>
      <Loaded from={page}>
        {({ hasEarlier, hasLater }) =>
          shown ? (
            <>
              <Navigator
                depth={depth}
                total={total}
                path={shown.path}
                hasEarlier={hasEarlier || at > 0}
                hasLater={hasLater || at < lines.length - 1}
                onStep={step}
                onJump={jump}
              />
              <Detail {...props} line={shown} />
              <h3>{failedOnly ? 'Failed iterations' : 'Iterations'}</h3>
              <ul className="rows">
                {lines.map((line) => (
                  <li key={line.path.join()}>
                    <button aria-current={line === shown} onClick={() => setPicked(line.path)}>
                      <StatusSign status={line.status} />
                      <span className="tally">{numberOf(line.path)}</span>
                      <span className="grow muted">{line.error}</span>
                      <span className="muted">{formatDuration(line.durationMs)}</span>
                    </button>
                  </li>
                ))}
              </ul>
            </>
          ) : (
            <p className="note">
              No iteration {failedOnly ? 'has failed' : 'is recorded'}
              {isOpen && ' so far'}.
            </p>
          )
        }
      </Loaded>
    </>
  );
}

function Detail({ id, node, line, isFull, captures, onCorrect }: HistoryProps & { line: Line }): ReactNode {
  const { path, status } = line;
  const whole = useResource<ItemLine>(urlOf('run/item', { id, node, path }));
  const { item, output } = (!whole.isStale && whole.data) || {};
  const capture = captures.find((each) => comparePaths(each.path, path) === 0 && each.status !== 'failed');
  const shownOutput = isFull ? output : capture?.output;
  return (
    <>
      <Facts
        of={{
          Result: <StatusBadge status={status} />,
          Index: path.join(', '),
          Key: line.key,
          Attempts: line.attemptCount,
          Took: formatDuration(line.durationMs),
        }}
      />
      <ErrorText {...line} />
      <ErrorText error={whole.error} />
      {line.afterStop && (
        <p className="note">It ran after errors had stopped the loop, and adds nothing to the result.</p>
      )}
      {item !== undefined && <Value label="Item" value={item} />}
      {item !== undefined && status === 'failed' && onCorrect && (
        <Correction key={path.join()} item={item} onRetry={(value) => onCorrect(line.index, value)} />
      )}
      {shownOutput !== undefined && <Value label="Output" value={shownOutput} />}
      {!isFull && status !== 'failed' && status !== 'skipped' && (
        <p className="note">
          {capture && 'This output is a live capture. '}The run keeps only failed items, and no outputs. To
          keep them all, set <code>historyDetail</code> to <code>full</code>.
        </p>
      )}
    </>
  );
}

function Correction({ item, onRetry }: { item: Json; onRetry(item: Json): void }): ReactNode {
  const [text, setText] = useState<string>();
  const [error, setError] = useState<string>();
  if (text === undefined) {
    return <button onClick={() => setText(JSON.stringify(item, null, 2))}>Correct this item…</button>;
  }
  function retry(): void {
    try {
      onRetry(parseJson(text!));
    } catch (cause) {
      setError(`This is not JSON: ${(cause as Error).message}`);
    }
  }
  return (
    <>
      <textarea
        aria-label="Corrected item"
        autoFocus
        value={text}
        onChange={(event) => setText(event.target.value)}
      />
      <ErrorText error={error} />
      <div className="buttons">
        <button className="primary" onClick={retry}>
          Retry with this item
        </button>
        <button onClick={() => setText(undefined)}>Cancel</button>
      </div>
    </>
  );
}

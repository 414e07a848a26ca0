import { useState, type ReactNode } from 'react';
import type { MemoryPage, RememberedLine } from '../../api';
import { SearchBox } from '../parts/search-box';
import { Banner, Loaded } from '../parts/states';
import { ErrorText, Value } from '../parts/value';
import { act, urlOf, useAction, useResource } from '../requests';
import { useRoute } from '../route';

interface MemoryProps {
  pipeline: string;
  env?: string;
  /** The run that ended last. */
  latest?: string;
}

/** The keys that `remember` and `once` know. */
export function Memory({ pipeline, env, latest }: MemoryProps): ReactNode {
  const sought = useRoute().params.search?.trim() || undefined;
  const memory = useResource<MemoryPage>(urlOf('memory', { pipeline, env, key: sought, latest }));
  const [chosen, setChosen] = useState<RememberedLine>();
  const action = useAction();
  const forget = (key: string): void =>
    action.run(() =>
      act('memory/forget', { pipeline, env, key }).finally(() => {
        setChosen(undefined);
        memory.reload();
      }),
    );

  function rowOf(line: RememberedLine, at: number): ReactNode {
    const { loop, node, key, item, results, code } = line;
    const actions = (
      <>
        <button className="danger" {...action.button()} onClick={() => forget(key)}>
          Forget it
        </button>
        <button onClick={() => setChosen(undefined)}>Keep it</button>
      </>
    );
    return (
      <li key={`${at} ${key}`}>
        <details>
          <summary>
            {key} <span className="muted">· {loop ?? `once, in ${node}`}</span>{' '}
            {code && <code className="bad">{code}</code>}
          </summary>
          <ErrorText {...line} />
          {item !== undefined && <Value label="Item" value={item} />}
          <Value label="Results" value={results} />
        </details>
        <button aria-label={`Forget ${key}`} onClick={() => setChosen(line)}>
          Forget…
        </button>
        {line === chosen && (
          <Banner tone="paused" actions={actions}>
            Every loop and node of this pipeline will take “{key}” as new, so the next run sends its writes
            again. That cannot be undone.
          </Banner>
        )}
      </li>
    );
  }
  return (
    <section className="card" aria-label="Memory">
      <header>
        <h2 className="grow">Memory</h2>
        {memory.isStale && memory.data && <span className="spinner" role="status" aria-label="Searching" />}
        <SearchBox label="Find an exact key" />
      </header>
      {action.error && <Banner>{action.error.message}</Banner>}
      <Loaded from={memory}>
        {({ lines, hasMore }) => (
          <>
            <ul className="keys">{lines.map(rowOf)}</ul>
            {!lines.length && (
              <p className="note">{sought ? 'That key is not remembered.' : 'It remembers no key.'}</p>
            )}
            {hasMore && <p className="note">There are more. Search for a key to see it.</p>}
          </>
        )}
      </Loaded>
    </section>
  );
}

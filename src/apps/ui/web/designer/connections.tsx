import { useState, type ReactNode } from 'react';
import type { DesignNode, Diagram, DiagramEdge, Outcome } from '../../api';
import type { Edit } from '../../design/edits';
import { edgeKey } from '../../diagram';
import { RemoveButton } from '../parts/controls';

const OUTCOMES: [Outcome | '', string][] = [
  ['', 'as usual'],
  ['success', 'on success'],
  ['failure', 'on failure'],
  ['always', 'always'],
];

interface ConnectionsProps {
  node: DesignNode;
  diagram: Diagram<DesignNode>;
  edit(edit: Edit): void;
}

/** The way to connect nodes without a pointer, and to say when an edge leads. */
export function Connections({ node, diagram: { nodes, edges }, edit }: ConnectionsProps): ReactNode {
  const [chosen, setChosen] = useState('');
  const labelOf = ({ from, branch }: DiagramEdge): string => {
    const { name, type, generated, parent } = nodes.find(({ id }) => id === from)!;
    const source = generated && type === 'transaction' ? `Commit of ${parent}` : name;
    return branch === undefined ? source : `${source} → ${branch}`;
  };
  const incoming = edges.filter(({ to }) => to === node.id);
  const offered = nodes
    .filter(({ id, undoes }) => id !== node.id && !undoes)
    .flatMap(({ id, branches = [null] }) =>
      branches.map((branch) => ({ from: id, to: node.id, branch: branch ?? undefined })),
    )
    .filter((edge) => !incoming.some((each) => edgeKey(each) === edgeKey(edge)));
  const wanted = offered.find((edge) => labelOf(edge) === chosen);

  return (
    <div className="field" role="group" aria-label="Waits for">
      <span className="label">waits for</span>
      {incoming.map((edge, at) => (
        <div key={at} className="wait">
          <span className="grow">{labelOf(edge)}</span>
          {!edge.fixed && (
            <>
              <select
                aria-label={`When ${labelOf(edge)} leads here`}
                value={edge.on ?? ''}
                onChange={({ target }) =>
                  edit({ op: 'leadOn', ...edge, becomes: (target.value as Outcome) || undefined })
                }
              >
                {OUTCOMES.map(([on, label]) => (
                  <option key={on} value={on}>
                    {label}
                  </option>
                ))}
              </select>
              <RemoveButton
                className="quiet"
                aria-label={`Disconnect ${labelOf(edge)}`}
                onRemove={() => edit({ op: 'disconnect', ...edge })}
              >
                ✕
              </RemoveButton>
            </>
          )}
        </div>
      ))}
      <div className="buttons">
        <select
          className="grow"
          aria-label="Connect from"
          value={chosen}
          onChange={({ target }) => setChosen(target.value)}
        >
          <option value="">Choose a node…</option>
          {offered.map((edge, at) => (
            <option key={at} value={labelOf(edge)}>
              {labelOf(edge)}
            </option>
          ))}
        </select>
        <button aria-disabled={!wanted} onClick={() => wanted && edit({ op: 'connect', ...wanted })}>
          Connect
        </button>
      </div>
    </div>
  );
}

import { useState, type ReactNode } from 'react';
import type { DesignNode, DiagramEdge, Outcome } from '../../api';
import type { Edit } from '../../design/edits';
import { edgeKey } from '../../diagram';
import { Select } from './select';
import type { Session } from './session';

const OUTCOMES: [Outcome | '', string][] = [
  ['', 'as usual'],
  ['success', 'on success'],
  ['failure', 'on failure'],
  ['always', 'always'],
];

interface ConnectionsProps {
  node: DesignNode;
  session: Session;
}

/** The way to connect nodes without a pointer, and to say when an edge leads. */
export function Connections({ node, session }: ConnectionsProps): ReactNode {
  const { nodes, edges } = session.state.design.diagram;
  const edit = (one: Edit): void => void session.edit([one]);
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
              <Select
                field={`edge ${edgeKey(edge)}`}
                label="waits for"
                aria-label={`When ${labelOf(edge)} leads here`}
                value={edge.on ?? ''}
                apply={(on) =>
                  session.applyEdits([{ op: 'leadOn', ...edge, becomes: (on as Outcome) || undefined }])
                }
              >
                {OUTCOMES.map(([on, label]) => (
                  <option key={on} value={on}>
                    {label}
                  </option>
                ))}
              </Select>
              <button
                className="quiet"
                aria-label={`Disconnect ${labelOf(edge)}`}
                onClick={() => edit({ op: 'disconnect', ...edge })}
              >
                ✕
              </button>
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

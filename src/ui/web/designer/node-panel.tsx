import { useId, useState, type ReactNode } from 'react';
import type { Json, JsonObject } from '../../../values/value';
import type { Catalog, DesignNode, Diagram, DiagramEdge, Edit, Finding, JsonSchema, Path } from '../../api';
import { FindingList } from './findings';
import { Form, Prose, pick } from './form';
import { TextInput } from './text-input';

const THRESHOLDS = ['maxErrorCount', 'errorThresholdPercent', 'errorThresholdMinItems'];
/** The fields of a For-Each that most loops need. The rest are folded away. */
const LOOP_BASICS = [
  'sourceArray',
  'itemName',
  'concurrency',
  'errorMode',
  ...THRESHOLDS,
  'itemRetryConfig',
  'resultMode',
];

interface NodePanelProps {
  node: DesignNode;
  diagram: Diagram<DesignNode>;
  catalog: Catalog;
  findings: Finding[];
  edit(edit: Edit): Promise<unknown>;
  onClose(): void;
}

export function NodePanel(props: NodePanelProps): ReactNode {
  const { node, findings, edit, onClose } = props;
  return (
    <>
      <header>
        <h2>{node.name || 'No name'}</h2>
        {!node.generated && (
          <button className="danger" onClick={() => void edit({ op: 'remove', id: node.id })}>
            Remove
          </button>
        )}
        <button className="quiet" aria-label="Close" onClick={onClose}>
          ✕
        </button>
      </header>
      {node.generated ? (
        <p className="note">
          This closes the <code>body</code> of “{node.parent}”, and waits for every node in it. A node that is
          added now comes after it.
        </p>
      ) : (
        <Fields {...props} />
      )}
      {/* Last and sticky, so that the fields do not move under the pointer as findings come and go. */}
      <FindingList findings={findings} />
    </>
  );
}

function Fields(props: NodePanelProps): ReactNode {
  const { node, catalog, edit } = props;
  const nameId = useId();
  const type = catalog.types.find((each) => each.type === node.type);
  const config = (node.written.config ?? {}) as JsonObject;
  const [basics, others] = sectionsOf(node, type?.config ?? {}, config);
  const setIn =
    (...base: Path) =>
    (path: Path, value: Json | undefined) =>
      edit({ op: 'set', path: [...node.path, ...base, ...path], value });

  return (
    <>
      <p className="muted">
        <code>{node.type}</code> · <Prose text={type?.description} />
      </p>
      <div className="field">
        <label htmlFor={nameId}>name</label>
        <TextInput
          id={nameId}
          value={node.name}
          isUnfinished={() => true}
          onCommit={async (name) => name === node.name || edit({ op: 'rename', id: node.id, name })}
        />
      </div>
      <Form schema={basics} value={config} examples={type?.example} onSet={setIn('config')} />
      <Connections {...props} />
      {others && (
        <details>
          <summary>More loop options</summary>
          <Form schema={others} value={config} onSet={setIn('config')} />
        </details>
      )}
      {node.type !== 'endForEach' && (
        <details open={node.written.when === undefined ? undefined : true}>
          <summary>Condition, timeout and failures</summary>
          <Form
            schema={pick(catalog.node, ['when', 'description', 'settings'])}
            value={node.written}
            onSet={setIn()}
          />
        </details>
      )}
    </>
  );
}

/** A key that the type does not know gets a field too, so that it can be cleared. */
function sectionsOf({ kind }: DesignNode, known: JsonSchema, config: JsonObject): [JsonSchema, JsonSchema?] {
  const fields = Object.keys(known.properties ?? {});
  const strays = Object.keys(config).filter((field) => !fields.includes(field));
  const schema = {
    ...known,
    properties: { ...known.properties, ...Object.fromEntries(strays.map((key) => [key, {}])) },
  };
  if (kind !== 'loop') return [schema];

  const { errorMode = 'stopOnFirst' } = config;
  const isUsed = (field: string): boolean =>
    THRESHOLDS.includes(field)
      ? errorMode !== 'stopOnFirst'
      : field !== 'itemRetryConfig' || errorMode === 'continueWithRetry';
  const others = fields.filter((field) => !LOOP_BASICS.includes(field));
  return [pick(schema, [...LOOP_BASICS.filter(isUsed), ...strays]), pick(schema, others)];
}

/** The way to connect nodes without a pointer. */
function Connections({ node, diagram: { nodes, edges }, edit }: NodePanelProps): ReactNode {
  const [chosen, setChosen] = useState('');
  const labelOf = ({ from, branch }: DiagramEdge): string => {
    const { name, type, generated, parent } = nodes.find(({ id }) => id === from)!;
    const source = generated && type === 'transaction' ? `Commit of ${parent}` : name;
    return branch === undefined ? source : `${source} → ${branch}`;
  };
  const incoming = edges.filter(({ to }) => to === node.id);
  const offered = nodes
    .filter(({ id }) => id !== node.id)
    .flatMap(({ id, branches = [null] }) =>
      branches.map((branch) => ({ from: id, to: node.id, branch: branch ?? undefined })),
    )
    .filter((edge) => !incoming.some(({ from, branch }) => from === edge.from && branch === edge.branch));
  const wanted = offered.find((edge) => labelOf(edge) === chosen);

  return (
    <div className="field" role="group" aria-label="Waits for">
      <span className="label">waits for</span>
      <div className="chips">
        {incoming.map((edge, at) => (
          <span key={at} className="chip">
            {labelOf(edge)}
            {!edge.fixed && (
              <button
                aria-label={`Disconnect ${labelOf(edge)}`}
                onClick={() => void edit({ op: 'disconnect', ...edge })}
              >
                ✕
              </button>
            )}
          </span>
        ))}
      </div>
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
        <button aria-disabled={!wanted} onClick={() => void (wanted && edit({ op: 'connect', ...wanted }))}>
          Connect
        </button>
      </div>
    </div>
  );
}

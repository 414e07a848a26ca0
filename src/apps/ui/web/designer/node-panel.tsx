import { useId, type ReactNode } from 'react';
import type { JsonObject } from '../../../../platform/values/value';
import type { Catalog, DesignNode, JsonSchema } from '../../api';
import { CloseButton, Fold, Prose } from '../parts/controls';
import { AddStep } from './add-step';
import { Connections } from './connections';
import { Form, Strays } from './form';
import { asObject, asSchema, pick, straysOf } from './schemas';
import type { Session } from './session';
import { documentTarget } from './targets';
import { TextInput } from './text-input';

const THRESHOLDS = ['maxErrorCount', 'errorThresholdPercent', 'errorThresholdMinItems'];
/** The fields of a For-Each that most loops need. The rest are folded away. */
const LOOP_BASICS = [
  'sourceArray',
  'itemName',
  'itemKey',
  'remember',
  'concurrency',
  'errorMode',
  ...THRESHOLDS,
  'itemRetryConfig',
  'resultMode',
];
const SETTINGS = ['when', 'description', 'settings'];

interface NodePanelProps {
  session: Session;
  node: DesignNode;
}

export function NodePanel(props: NodePanelProps): ReactNode {
  const { session, node } = props;
  return (
    <>
      <header>
        <h2>{node.name || 'No name'}</h2>
        {!node.generated && (
          <button className="danger" onClick={() => void session.edit([{ op: 'remove', id: node.id }])}>
            Remove
          </button>
        )}
        <CloseButton onClose={() => session.select(undefined)} />
      </header>
      {node.generated ? (
        <p className="note">
          This closes the <code>body</code> of “{node.parent}”, and waits for every node in it. A node that is
          added now comes after it.
        </p>
      ) : (
        <Fields {...props} />
      )}
    </>
  );
}

/** Whatever is written has a field, also where it does not belong, so that each finding can be mended here. */
function Fields({ session, node }: NodePanelProps): ReactNode {
  const { catalog, state } = session;
  const { written, path } = node;
  const nameId = useId();
  const type = catalog.types.find((each) => each.type === node.type);
  const config = asObject(written.config) ?? {};
  const [basics, others] = sectionsOf(
    node,
    type ? withConnections(type, state.design.document!) : {},
    config,
  );
  const target = documentTarget(session);
  const own = { value: written, path, target };
  const ofConfig = { value: config, path: [...path, 'config'], target };
  const isWritten = (value: JsonObject, keys: string[]): boolean =>
    keys.some((key) => Object.hasOwn(value, key));

  const hasBody = state.design.diagram.nodes.some(({ parent, generated }) => generated && parent === node.id);

  const misplaced = Object.entries({
    body: type && !type.hasBody,
    config: written.config !== null && !asObject(written.config),
    position: !node.position,
    undo: true,
    onRemoved: true,
    after: node.undoes !== undefined,
  }).flatMap(([key, isWrong]) => (isWrong && Object.hasOwn(written, key) ? [key] : []));

  return (
    <>
      {type ? (
        <p className="muted">
          <code>{node.type}</code> · <Prose text={type.description} />
        </p>
      ) : (
        <Form schema={{ properties: { type: { enum: catalog.types.map((each) => each.type) } } }} {...own} />
      )}
      <div className="field">
        <label htmlFor={nameId}>name</label>
        <TextInput
          id={nameId}
          field={JSON.stringify([target.name, [...path, 'name']])}
          label="name"
          value={node.name}
          isUnfinished={() => true}
          apply={(name) => {
            const { nodes } = session.state.design.diagram;
            const { id } = nodes.find((each) => each.path.join() === path.join())!;
            return session.applyEdits([{ op: 'rename', id, name }]);
          }}
        />
      </div>
      <Form schema={basics} examples={type?.example} {...ofConfig} />
      {type && <Strays keys={straysOf(type.config, config)} {...ofConfig} />}
      <Strays keys={[...straysOf(catalog.node, written), ...misplaced]} {...own} />
      {node.undoes ? (
        <p className="note">This takes back “{node.undoes}” when its item has finally failed.</p>
      ) : (
        <Connections node={node} session={session} />
      )}
      {!node.undoes && node.kind !== 'end' && (
        <AddStep session={session} kind="catches" place={{ catches: node.id }} />
      )}
      {node.parent && node.kind === 'step' && !node.undoes && (
        <AddStep session={session} kind="undoes" place={{ undoes: node.id }} />
      )}
      {hasBody && node.kind === 'loop' && !!config.remember && (
        <AddStep session={session} kind="onRemoved" place={{ into: [...path, 'onRemoved'] }} />
      )}
      {node.hasLooseEdge && !node.undoes && <Form schema={pick(catalog.node, ['after'])} {...own} />}
      {others && (
        <Fold title="More loop options" isInUse={isWritten(config, Object.keys(others.properties!))}>
          <Form schema={others} {...ofConfig} />
        </Fold>
      )}
      {(node.type !== 'endForEach' || isWritten(written, SETTINGS)) && (
        <Fold title="Condition, timeout and failures" isInUse={isWritten(written, SETTINGS)}>
          <Form schema={pick(catalog.node, SETTINGS)} {...own} />
        </Fold>
      )}
    </>
  );
}

/** A type's config, with the document's connections as the choices for each field that names one. */
function withConnections(
  { config, connectionFields }: Catalog['types'][number],
  document: JsonObject,
): JsonSchema {
  const names = Object.keys(asObject(document.connections) ?? {});
  const properties = { ...config.properties };
  for (const field of connectionFields) properties[field] = { ...asSchema(properties[field]), enum: names };
  return { ...config, properties };
}

function sectionsOf({ kind }: DesignNode, schema: JsonSchema, config: JsonObject): [JsonSchema, JsonSchema?] {
  const fields = Object.keys(schema.properties ?? config);
  if (kind !== 'loop') return [pick(schema, fields)];

  const { errorMode = 'stopOnFirst' } = config;
  const hasEffect = (field: string): boolean =>
    THRESHOLDS.includes(field)
      ? errorMode !== 'stopOnFirst'
      : field !== 'itemRetryConfig' || errorMode === 'continueWithRetry';
  const basics = LOOP_BASICS.filter(
    (field) => fields.includes(field) && (hasEffect(field) || Object.hasOwn(config, field)),
  );
  return [
    pick(schema, basics),
    pick(
      schema,
      fields.filter((field) => !LOOP_BASICS.includes(field)),
    ),
  ];
}

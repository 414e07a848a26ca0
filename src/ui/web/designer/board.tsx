import type { ReactNode } from 'react';
import type { Json } from '../../../values/value';
import type { Catalog, DesignNode, DiagramNode, Edit, Finding } from '../../api';
import { Canvas, NODE_TYPE_DATA, type Editing } from '../canvas/canvas';
import type { Decoration } from '../canvas/tiles';
import { Empty } from '../parts/states';
import { FindingList, titleOf, toneOf } from './findings';
import { Form, pick } from './form';
import { NodePanel } from './node-panel';
import type { Session, SessionState } from './session';

interface BoardProps {
  state: SessionState;
  catalog: Catalog;
  onSelect(id: string | undefined): void;
  edit(edits: Parameters<Session['edit']>[0]): Promise<unknown>;
  /** Shown below the pipeline's own fields. */
  children: ReactNode;
}

/** The palette, the canvas, and the form for what is selected. */
export function Board({
  state: { design, selected },
  catalog,
  onSelect,
  edit,
  children,
}: BoardProps): ReactNode {
  const { diagram, findings, document } = design;
  const node = diagram.nodes.find(({ id }) => id === selected);
  const findingsOf = ({ name }: DiagramNode): Finding[] =>
    findings.filter((finding) => finding.node === name);
  const apply = (...edits: Edit[]): void => void edit(edits);
  const add = (type: string): void =>
    void edit((now) => [
      { op: 'add', type, after: now.design.diagram.nodes.find(({ id }) => id === now.selected)?.id },
    ]);

  const documentForm = (...keys: string[]): ReactNode =>
    document && (
      <Form
        schema={pick(catalog.document, keys)}
        value={document}
        onSet={(path, value) => edit([{ op: 'set', path, value }])}
      />
    );

  const decoration: Decoration = {
    tone: (each) => toneOf(findingsOf(each)),
    mark: (each) => {
      const own = findingsOf(each);
      const title = own.map(({ message }) => message).join('\n');
      return (
        own.length > 0 && (
          <span className={`sign ${toneOf(own)}`} title={title}>
            {own.length}
          </span>
        )
      );
    },
    detail: (each) => {
      const [first] = findingsOf(each);
      return (
        <span className={first ? 'toned' : 'muted'}>
          {first ? titleOf(first, each) : gistOf(each as DesignNode)}
        </span>
      );
    },
  };
  const editing: Editing = {
    onConnect: (edge) => apply({ op: 'connect', ...edge }),
    onDisconnect: (edge) => apply({ op: 'disconnect', ...edge }),
    onRemove: (id) => apply({ op: 'remove', id }),
    onMove: (positions) => edit([{ op: 'place', positions }]),
    onDrop: (type, at, positions) => apply({ op: 'place', positions }, { op: 'add', type, at }),
  };

  return (
    <div className="workspace">
      <aside className="palette" aria-label="Add a node">
        <h3>Add a node</h3>
        <p className="muted">{node ? `after “${node.name}”` : 'at the end'}</p>
        {catalog.types.map(({ type, description }) => (
          <button
            key={type}
            title={description}
            aria-label={`Add ${type}`}
            draggable
            onDragStart={({ dataTransfer }) => dataTransfer.setData(NODE_TYPE_DATA, type)}
            onClick={() => add(type)}
          >
            {type}
          </button>
        ))}
      </aside>

      <Canvas
        diagram={diagram}
        decoration={decoration}
        selected={selected}
        onSelect={onSelect}
        editing={editing}
      >
        {!document && <Empty title="The text cannot be read">Mend it under Source.</Empty>}
        {document && !diagram.nodes.length && (
          <Empty title="No nodes yet">
            Pick one on the left, or drag it here. A loop starts with forEach.
          </Empty>
        )}
        {diagram.nodes.some(({ position }) => position) && (
          <button className="tidy" onClick={() => apply({ op: 'place', positions: [] })}>
            Tidy up
          </button>
        )}
      </Canvas>

      <aside className="panel" aria-label="Inspector">
        {node ? (
          <NodePanel
            key={`${node.kind} ${node.path.join()}`}
            node={node}
            diagram={diagram}
            catalog={catalog}
            findings={findingsOf(node)}
            edit={(one) => edit([one])}
            onClose={() => onSelect(undefined)}
          />
        ) : (
          <>
            <h2>Pipeline</h2>
            <FindingList findings={findings} showPlace onSelect={onSelect} />
            {documentForm('name', 'description', 'vars')}
            <details>
              <summary>Timeout, history and failures</summary>
              {documentForm('settings')}
            </details>
            {children}
          </>
        )}
      </aside>
    </div>
  );
}

/** The first thing in a node's config, which is mostly what tells it from others of its type. */
function gistOf({ written: { config } }: DesignNode): string {
  const [first = ''] = Object.values(config ?? {}) as Json[];
  return typeof first === 'string' ? first : JSON.stringify(first);
}

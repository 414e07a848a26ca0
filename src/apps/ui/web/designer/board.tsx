import type { ReactNode } from 'react';
import type { Json } from '../../../../platform/values/value';
import type { DesignFinding, DesignNode, DiagramNode, Finding } from '../../api';
import type { Edit } from '../../design/edits';
import { Canvas, type Editing } from '../canvas/canvas';
import type { Decoration } from '../canvas/tiles';
import { Empty } from '../parts/states';
import { DocumentPanel } from './document-panel';
import { FindingList, titleOf, toneOf } from './findings';
import { NodePanel } from './node-panel';
import { Palette } from './palette';
import type { Session } from './session';

/** The palette, the canvas, and the form for what is selected. */
export function Board({ session, onShow }: { session: Session; onShow(finding: Finding): void }): ReactNode {
  const { design, selected } = session.state;
  const { diagram, findings, document } = design;
  const node = diagram.nodes.find(({ id }) => id === selected);
  const findingsOf = ({ id }: DiagramNode): DesignFinding[] => findings.filter(({ tile }) => tile === id);
  const apply = (...edits: Edit[]): void => void session.edit(edits);
  const add = (type: string): void =>
    void session.edit((now) => [
      { op: 'add', type, after: now.design.diagram.nodes.find(({ id }) => id === now.selected)?.id },
    ]);
  // The canvas swallows the press that selects another node, so a field may go away without a blur.
  function select(id: string | undefined): void {
    session.flush();
    session.select(id);
  }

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
    onMove: (positions) => session.edit([{ op: 'place', positions }]),
    onDrop: (type, at, positions) => apply({ op: 'place', positions }, { op: 'add', type, at }),
  };

  return (
    <div className="workspace">
      <Palette
        types={session.catalog.types}
        place={node ? `after “${node.name}”` : 'at the end'}
        onAdd={add}
      />

      <Canvas
        diagram={diagram}
        decoration={decoration}
        selected={selected}
        onSelect={select}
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

      {/* The key gives each node a panel of its own, scrolled to the top. */}
      <aside key={node && `${node.kind} ${node.path.join()}`} className="panel" aria-label="Inspector">
        {node ? (
          <>
            <NodePanel session={session} node={node} />
            {/* Last and sticky, so that the fields do not move under the pointer as findings come and go. */}
            <FindingList findings={findingsOf(node)} onShow={onShow} />
          </>
        ) : (
          <>
            <h2>Pipeline</h2>
            <FindingList findings={findings} onSelect={select} onShow={onShow} />
            {document && <DocumentPanel session={session} document={document} />}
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

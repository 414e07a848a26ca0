import type { ReactNode } from 'react';
import type { NodeTypeDescription } from '../../api';
import { NODE_TYPE_DATA } from '../canvas/canvas';
import { Prose, withoutLinks } from '../parts/controls';

const FLOW = ['forEach', 'endForEach', 'condition', 'switch', 'wait', 'approval', 'skip', 'fail'];
const DATA = ['readFile', 'writeFile', 'listFiles', 'moveFile', 'sql', 'bulkInsert', 'transaction'];

/** A type is in the first group that takes it, so a plugin's types find their place too. */
const GROUPS: [title: string, takes: (type: NodeTypeDescription) => boolean][] = [
  ['Flow', ({ type }) => FLOW.includes(type)],
  ['Files and SQL', ({ type }) => DATA.includes(type)],
  ['Calls', ({ callsOut }) => callsOut],
  ['Values', () => true],
];

interface PaletteProps {
  types: NodeTypeDescription[];
  /** Where a new node would go. */
  place: string;
  onAdd(type: string): void;
}

export function Palette({ types, place, onAdd }: PaletteProps): ReactNode {
  const groupOf = (type: NodeTypeDescription): string => GROUPS.find(([, takes]) => takes(type))![0];
  return (
    <aside className="palette" aria-label="Add a node">
      <h2>Add a node</h2>
      <p className="muted">{place}</p>
      {GROUPS.map(([title]) => (
        <section key={title} aria-label={title}>
          <h3>{title}</h3>
          {types
            .filter((each) => groupOf(each) === title)
            .map(({ type, description }) => (
              <div
                key={type}
                role="button"
                tabIndex={0}
                title={withoutLinks(description).replaceAll('`', '')}
                aria-label={`Add ${type}`}
                draggable
                onDragStart={({ dataTransfer }) => dataTransfer.setData(NODE_TYPE_DATA, type)}
                onClick={() => onAdd(type)}
                onKeyDown={({ key }) => (key === 'Enter' || key === ' ') && onAdd(type)}
              >
                <code>{type}</code>
                <small>
                  <Prose text={description.split(/(?<=\.) /)[0]} />
                </small>
              </div>
            ))}
        </section>
      ))}
    </aside>
  );
}

import { useState, type ReactNode } from 'react';
import type { Edit } from '../../design/edits';
import { Choice } from '../parts/controls';
import type { Session } from './session';

const KINDS = {
  catches: {
    title: 'on failure',
    noun: 'error branch',
    first: 'log',
    hint: 'It handles a failure of this node. End it with a fail node if that is still to count as one.',
  },
  undoes: {
    title: 'undo',
    noun: 'undo step',
    first: 'http',
    hint: 'It takes back this node’s effect if the item fails later.',
  },
  onRemoved: {
    title: 'onRemoved',
    noun: 'onRemoved step',
    first: 'http',
    hint: 'It runs for each remembered key that the source no longer has.',
  },
  finally: {
    title: 'finally',
    noun: 'ending step',
    first: 'log',
    hint: 'It runs when the run ends, however it ends, and reads $run.',
  },
};

interface AddStepProps {
  session: Session;
  kind: keyof typeof KINDS;
  place: Omit<Extract<Edit, { op: 'add' }>, 'op' | 'type'>;
}

/** Adds a node off the usual path, where the palette cannot put one. */
export function AddStep({ session, kind, place }: AddStepProps): ReactNode {
  const { title, noun, first, hint } = KINDS[kind];
  const [type, setType] = useState(first);
  const steps = session.catalog.types.filter((each) => !each.hasBody && each.type !== 'endForEach');
  return (
    <div className="field">
      <span className="label">{title}</span>
      <div className="buttons">
        <Choice
          label={`Type of the ${noun}`}
          value={type}
          options={steps.map((each) => [each.type, each.type])}
          onChoose={setType}
        />
        <button onClick={() => void session.edit([{ op: 'add', type, ...place }])}>Add an {noun}</button>
      </div>
      <small>{hint}</small>
    </div>
  );
}

import { useEffect, useState, type ReactNode } from 'react';
import { comparePaths } from '../../../../engine/loop/live';
import type { Iteration } from '../../api';
import { formatCount, plural } from '../format';
import { Choice } from '../parts/controls';
import { ErrorText, Value } from '../parts/value';
import { urlOf, useResource } from '../requests';
import type { RunModel } from './run-model';

const REFRESH_MS = 1000;
/** A tab may stay open for days. Past this many, every other capture is let go. */
const MOST_CAPTURES = 200;
const KEPT_FIRST = 5;

const placeOf = ({ path, index }: Iteration): number[] => path ?? [index];

function merged(old: Iteration[], fresh: Iteration[]): Iteration[] {
  const byPlace = new Map([...old, ...fresh].map((capture) => [placeOf(capture).join(), capture]));
  const all = [...byPlace.values()].sort((a, b) => comparePaths(placeOf(a), placeOf(b)));
  if (all.length <= MOST_CAPTURES) return all;
  return all.filter((_, at) => at < KEPT_FIRST || (all.length - at) % 2 === 1);
}

/** The outputs of a body node that the run has samples of. It follows the latest until the user picks one. */
export function Captures({ run, node, count }: { run: RunModel; node: string; count: number }): ReactNode {
  const { isOpen } = run;
  const { data } = useResource<Iteration[]>(urlOf('run/captures', { id: run.report.id, node, isOpen }), () =>
    isOpen ? REFRESH_MS : undefined,
  );
  const [captures, setCaptures] = useState<Iteration[]>([]);
  const [picked, setPicked] = useState('');
  useEffect(() => setCaptures((old) => merged(old, data ?? [])), [data]);
  if (!captures.length) return null;

  const labels = captures.map((capture) => placeOf(capture).join('.'));
  const shown = captures.at(labels.indexOf(picked))!;
  return (
    <section className="stack" aria-label="Live captures">
      <h3>Live captures</h3>
      <Choice
        label="Captured item"
        value={picked}
        options={[
          ['', `The latest: item ${labels.at(-1)}`],
          ...labels.map((label): [string, string] => [label, `Item ${label}`]),
        ]}
        onChoose={setPicked}
      />
      {captures.length < count && (
        <p className="note">
          Live view keeps {formatCount(captures.length)} of {plural(count, 'iteration')}.
        </p>
      )}
      <ErrorText error={shown.error} />
      {shown.error === undefined && <Value label="Output" value={shown.output} />}
    </section>
  );
}

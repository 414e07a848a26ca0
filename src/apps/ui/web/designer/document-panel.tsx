import type { ReactNode } from 'react';
import type { Json, JsonObject } from '../../../../platform/values/value';
import type { JsonSchema } from '../../api';
import { Fold } from '../parts/controls';
import { KeptState } from '../parts/kept-state';
import { Form, Strays } from './form';
import { asSchema, pick, straysOf } from './schemas';
import type { Session } from './session';
import { documentTarget, testTarget } from './targets';

const BASICS = ['name', 'description', 'vars'];
const ELSEWHERE = ['nodes', '$schema'];
const TITLES: Record<string, string> = {
  settings: 'Timeout, history and failures',
  input: 'The input that it takes',
  connections: 'Connections',
  state: 'State between runs',
  triggers: 'Schedules and webhooks',
  finally: 'Nodes that run when a run ends',
};

/** The pipeline's own keys: a fold for each that its schema has, and the form from which a test starts. */
export function DocumentPanel({ session, document }: { session: Session; document: JsonObject }): ReactNode {
  const schema = session.catalog.document;
  const place = { value: document, path: [], target: documentTarget(session) };
  const folded = Object.keys(schema.properties!).filter((key) => ![...BASICS, ...ELSEWHERE].includes(key));
  return (
    <>
      <Form schema={pick(schema, BASICS)} {...place} />
      <Strays keys={straysOf(schema, document)} {...place} />
      <Fold title="For “Test” (not saved)" isInUse>
        <Form
          schema={testSchema(asSchema(document.input))}
          value={session.state.test as Json}
          path={[]}
          target={testTarget(session)}
        />
      </Fold>
      {folded.map((key) => (
        <Fold key={key} title={TITLES[key] ?? key} isInUse={Object.hasOwn(document, key)}>
          <Form schema={pick(schema, [key])} {...place} />
          {key === 'state' && <KeptState pipeline={String(document.name)} />}
        </Fold>
      ))}
    </>
  );
}

function testSchema(input: JsonSchema): JsonSchema {
  return {
    properties: {
      input: { title: 'test input', description: 'What the pipeline reads as `$trigger.result`.', ...input },
      limit: { type: 'integer', description: 'Tries only the first so many items of each outermost loop.' },
      dryRun: { type: 'boolean', description: 'Makes the reads, and shows the writes without sending them.' },
    },
  };
}

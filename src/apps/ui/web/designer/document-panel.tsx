import type { ReactNode } from 'react';
import type { Json, JsonObject } from '../../../../platform/values/value';
import type { JsonSchema } from '../../api';
import { Fold } from '../parts/controls';
import { KeptState } from '../parts/kept-state';
import { hrefOfPipeline } from '../route';
import { AddStep } from './add-step';
import { Form, Strays } from './form';
import { asObject, asSchema, pick, straysOf } from './schemas';
import type { Session } from './session';
import { documentTarget, testTarget } from './targets';

const BASICS = ['name', 'description', 'vars'];
const ELSEWHERE = ['nodes', '$schema'];
const TITLES: Record<string, string> = {
  settings: 'Timeout, history and failures',
  input: 'The input that it takes',
  environments: 'Environments',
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
  const env = session.state.test.env;
  const environments = Object.keys(asObject(document.environments) ?? {});
  // Its nodes are on the canvas. Anything else that is written there gets a field, to be mended in.
  const isFinallyDrawn =
    document.finally === undefined ||
    session.state.design.diagram.nodes.some(({ part }) => part === 'finally');
  return (
    <>
      {typeof document.name === 'string' && (
        <a href={hrefOfPipeline(document.name, env)}>Its runs, state and memory</a>
      )}
      <Form schema={pick(schema, BASICS)} {...place} />
      <Strays keys={straysOf(schema, document)} {...place} />
      <Fold title="For “Preview” and “Test” (not saved)" isInUse>
        <Form
          schema={testSchema(asSchema(document.input), environments.length || env ? environments : undefined)}
          value={session.state.test as Json}
          path={[]}
          target={testTarget(session)}
        />
      </Fold>
      {folded.map((key) => (
        <Fold key={key} title={TITLES[key] ?? key} isInUse={Object.hasOwn(document, key)}>
          {key === 'finally' && isFinallyDrawn ? (
            <AddStep session={session} kind="finally" place={{ into: ['finally'] }} />
          ) : (
            <Form schema={pick(schema, [key])} {...place} />
          )}
          {key === 'state' && <KeptState pipeline={String(document.name)} env={env} />}
        </Fold>
      ))}
    </>
  );
}

function testSchema(input: JsonSchema, environments?: string[]): JsonSchema {
  return {
    properties: {
      input: { title: 'test input', description: 'What the pipeline reads as `$trigger.result`.', ...input },
      limit: { type: 'integer', description: 'Tries only the first so many items of each outermost loop.' },
      ...(environments && {
        env: {
          title: 'environment',
          enum: environments,
          description: 'Its vars, state and memory are used.',
        },
      }),
    },
  };
}

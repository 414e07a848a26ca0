import { compileTemplate, isTemplate } from '../../language/expressions/template';
import type { Plan } from '../plan';

/** The names of the secrets that a plan's nodes read, themselves or through their connections. */
export function secretsReadBy({ sources, connections = {} }: Plan): string[] {
  const nodes = Object.values(sources);
  // A template may name any connection.
  const isUsed = (name: string): boolean =>
    nodes.some(({ config }) => Object.values(config).includes(name) || isTemplate(config.connection ?? null));
  const { references } = compileTemplate([
    ...nodes.filter(({ uses }) => uses.includes('secret')).map(({ config }) => config),
    ...Object.keys(connections)
      .filter(isUsed)
      .map((name) => connections[name]),
  ]);
  const names = references.flatMap(
    ({ variable, bare, member }) => (variable === 'secret' && !bare && member) || [],
  );
  return [...new Set(names)].sort();
}

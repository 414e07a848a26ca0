import { allNodes } from '../../../src/engine/plan';
import { Registry } from '../../../src/nodes/registry';
import { compile, formatFinding } from '../../../src/language/pipeline';

export const registry = new Registry();

export const node = (name, type, config = {}, rest = {}) => ({ name, type, config, ...rest });
export const set = (name, value: any = 1, rest = {}) => node(name, 'set', { value }, rest);
export const open = (name, config = {}, rest = {}) =>
  node(name, 'forEach', { sourceArray: [1], ...config }, rest);
export const close = (name, rest = {}) => node(name, 'endForEach', {}, rest);
export const loop = (name, body, config = {}, rest = {}) => open(name, config, { body, ...rest });
export const transaction = (name, body) => node(name, 'transaction', { url: 'sqlite:a.db' }, { body });
export const call = (name, config = {}) => node(name, 'http', { url: 'http://127.0.0.1/', ...config });
export const read = (name) => `{{ $node["${name}"].result }}`;

export const compileNodes = (nodes, rest = {}) => compile({ name: 'test', nodes, ...rest }, registry);

/** Each finding as `CODE node: message`. */
export const findingsOf = (nodes, rest = {}) =>
  compileNodes(nodes, rest).findings.map(({ code, node, message }) => `${code} ${node}: ${message}`);

export function planOf(nodes, rest = {}) {
  const { plan, findings } = compileNodes(nodes, rest);
  if (!plan) throw new Error(findings.map((finding) => formatFinding(finding)).join('\n'));
  return plan;
}

/** The plan's nodes at every depth, by name. */
export function nodesOf(nodes, rest = {}): Record<string, any> {
  return Object.fromEntries(
    [...allNodes(planOf(nodes, rest).outline.graph)].map((each) => [each.name, each]),
  );
}

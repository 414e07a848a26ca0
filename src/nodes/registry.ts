import { FanfoldError } from '../platform/values/errors';
import { aggregatorNode } from './aggregator';
import { approvalNode } from './approval';
import { bufferNode } from './buffer';
import { buildArrayNode } from './build-array';
import { conditionNode } from './condition';
import type { ConsumerDefinition, NodeDefinition, StepDefinition } from './define';
import { failNode } from './fail';
import { listFilesNode } from './files/list-files';
import { moveFileNode } from './files/move-file';
import { readFileNode } from './files/read-file';
import { writeFileNode } from './files/write-file';
import { httpNode } from './http/http';
import { javascriptNode } from './javascript';
import { logNode } from './log';
import { mqttPublishNode } from './mqtt-publish';
import { setNode } from './set';
import { setStateNode } from './set-state';
import { skipNode } from './skip';
import { bulkInsertNode } from './sql/bulk-insert';
import { sqlNode } from './sql/sql';
import { switchNode } from './switch';
import { activityNode, workflowNode } from './temporal';
import { validateNode } from './validate';
import { waitNode } from './wait';

export const BUILT_IN = [
  setNode,
  javascriptNode,
  conditionNode,
  switchNode,
  failNode,
  skipNode,
  logNode,
  waitNode,
  httpNode,
  readFileNode,
  writeFileNode,
  listFilesNode,
  moveFileNode,
  buildArrayNode,
  sqlNode,
  bulkInsertNode,
  mqttPublishNode,
  bufferNode,
  aggregatorNode,
  activityNode,
  workflowNode,
  validateNode,
  approvalNode,
  setStateNode,
];

/** The types that shape a pipeline. The compiler knows them, so they have no definition. */
const STRUCTURAL = ['forEach', 'endForEach', 'transaction', 'functions.loop.foreach', 'functions.loop.end'];

/** The node types that a validator or a worker knows. */
export class Registry {
  private readonly byName = new Map<string, NodeDefinition>();

  constructor(pluginNodes: NodeDefinition[] = []) {
    // A plugin's code may take any time, which a local activity must not.
    const plugged = [...new Set(pluginNodes)].map((node) => ({
      ...checkDefinition(node),
      callsOut: node.callsOut ?? true,
      slow: true,
    }));
    for (const definition of [...BUILT_IN, ...plugged]) {
      for (const name of [definition.type, ...(definition.aliases ?? [])]) this.add(name, definition);
    }
  }

  get(typeOrAlias: string): NodeDefinition | undefined {
    return this.byName.get(typeOrAlias);
  }

  all(): NodeDefinition[] {
    return [...new Set(this.byName.values())];
  }

  private add(name: string, definition: NodeDefinition): void {
    const holder = this.byName.get(name);
    if (holder || STRUCTURAL.includes(name)) {
      const reason = holder && !BUILT_IN.includes(holder) ? 'is declared twice' : 'is built in';
      throw new FanfoldError(
        'PLUGIN',
        `the node type "${name}" ${reason}: give the plugin's node another name`,
      );
    }
    this.byName.set(name, definition);
  }
}

const isName = (value: unknown): boolean => typeof value === 'string' && value !== '';

/** Plugins may be plain JavaScript, and may bring their own copy of zod. */
function checkDefinition(definition: NodeDefinition): NodeDefinition {
  const { type, aliases, description, config, fields, kind, run, batch } = (definition ?? {}) as Partial<
    StepDefinition & ConsumerDefinition
  >;
  if (!isName(type)) throw new FanfoldError('PLUGIN', 'a plugin node has no "type": make it with defineNode');
  const refuse = (problem: string): never => {
    throw new FanfoldError('PLUGIN', `the plugin node "${type}" ${problem}`);
  };
  if (aliases !== undefined && !(Array.isArray(aliases) && aliases.every(isName))) {
    refuse('has "aliases" that are not a list of names');
  }
  if (typeof description !== 'string') refuse('needs a "description"');
  if (typeof config?.safeParse !== 'function' || !config.shape) refuse('needs a "config" made with z.object');
  if (batch ? run || typeof batch.commit !== 'function' : typeof run !== 'function') {
    refuse('needs either a "run" function or a "batch" with a "commit" function');
  }
  if (typeof kind === 'string' && !['read', 'overwrite', 'write'].includes(kind))
    refuse(`has the kind "${kind}", which is none of read, overwrite and write`);
  for (const field of [...Object.keys(fields ?? {}), ...(batch ? [batch.row] : [])]) {
    if (!Object.hasOwn(config!.shape, field)) refuse(`names the field "${field}", which its "config" lacks`);
  }
  return definition;
}

import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { isObject } from '../platform/values/collection';
import { FanfoldError, messageOf } from '../platform/values/errors';
import { setOwn } from '../platform/values/value';
import type { NodeDefinition } from './define';

/** What a plugin module exports. */
export interface Plugin {
  nodes?: NodeDefinition[];
  /** Custom functions for dataflow workflows, by name. */
  handlers?: Record<string, unknown>;
}

/** Merges plugins, each given as itself, as a path from the working folder, or as a package's name. */
export async function loadPlugins(plugins: (string | Plugin)[]): Promise<Required<Plugin>> {
  const merged: Required<Plugin> = { nodes: [], handlers: {} };
  for (const source of plugins) {
    const refuse = (problem: string): never => {
      const name = typeof source === 'string' ? `the plugin ${source}` : 'a plugin';
      throw new FanfoldError('PLUGIN', `${name} ${problem}`);
    };
    const plugin =
      typeof source === 'string'
        ? await importModule<Plugin>(source, 'plugin', ['nodes', 'handlers'])
        : source;
    if (!plugin?.nodes && !plugin?.handlers) refuse('exports neither "nodes" nor "handlers"');
    const { nodes = [], handlers = {} } = plugin;
    if (!Array.isArray(nodes)) refuse('must export "nodes" as an array');
    if (!isObject(handlers)) refuse('must export "handlers" as an object of functions by name');

    merged.nodes.push(...nodes.filter((node) => !merged.nodes.includes(node)));
    for (const [name, handler] of Object.entries(handlers)) {
      if (typeof handler !== 'function') refuse(`has a handler "${name}" that is not a function`);
      if (Object.hasOwn(merged.handlers, name) && merged.handlers[name] !== handler) {
        refuse(`has a handler "${name}", and so has an earlier plugin`);
      }
      setOwn(merged.handlers, name, handler);
    }
  }
  return merged;
}

type ModuleKind = 'plugin' | 'codec';

/** Some exports of a user's module, which is a path from the working folder or a package's name. */
export async function importModule<Exports>(
  source: string,
  kind: ModuleKind,
  names: (keyof Exports)[],
): Promise<Exports> {
  const specifier = locate(source, kind);
  try {
    const module = (await import(specifier)) as Exports & { default?: Exports };
    // Node finds only some of a CommonJS module's exports by name, but all of them are on `default`.
    return Object.fromEntries(names.map((name) => [name, module[name] ?? module.default?.[name]])) as Exports;
  } catch (cause) {
    const message = `the ${kind} ${source} could not be loaded: ${messageOf(cause)}`;
    throw new FanfoldError(kind.toUpperCase(), message, { cause });
  }
}

/** What to import, so that a name is looked up from the working folder rather than from this file. */
function locate(source: string, kind: ModuleKind): string {
  const require = createRequire(resolve('plugin.js'));
  try {
    return pathToFileURL(require.resolve(existsSync(source) ? resolve(source) : source)).href;
  } catch (cause) {
    // A package that exports only an `import` condition is there, but `require.resolve` cannot see into it.
    if ((cause as NodeJS.ErrnoException).code !== 'MODULE_NOT_FOUND') return source;
    throw new FanfoldError(
      kind.toUpperCase(),
      `the ${kind} ${source} is neither a file nor an installed package, seen from ${process.cwd()}`,
      { cause },
    );
  }
}

import { time } from '../../platform/system/time';
import type { NodeSource } from '../plan';
import { itemsOf, type Item, type Output, type Scope } from '../run';
import type { Reference, Variables } from '../../language/expressions/types';
import { RUN_VARIABLE } from '../../language/pipeline/finally';
import { GLOBAL_VARIABLES, LOOP_VARIABLES, STATE_VARIABLE } from '../../language/pipeline/placement';
import { StoredCollection } from '../../platform/store/stored-collection';
import {
  Collection,
  isList,
  mapList,
  materializeLists,
  type Collect,
} from '../../platform/values/collection';
import { FanfoldError } from '../../platform/values/errors';
import { LIMITS } from '../../platform/values/limits';
import {
  andThen,
  type Awaitable,
  type JsonObject,
  type Value,
  type ValueObject,
} from '../../platform/values/value';
import type { Job } from './job';
import { ORIGINAL } from './originals';
import type { Placeholders } from '../../platform/values/placeholders';

const NO_METADATA: ValueObject = Object.freeze({});

const NO_EXTRAS: ValueObject[] = [];

const loopViews = new WeakMap<Output, ValueObject>();

/** An output as expressions see it. */
function viewOf(output: Output): ValueObject {
  if (!output.loop)
    return { result: output.result, _metadata: output.metadata ?? NO_METADATA, [ORIGINAL]: output.original };
  let view = loopViews.get(output);
  if (!view) {
    const { results, ..._metadata } = output.result as ValueObject;
    const result = isList(results) ? mapList(results, wrapResults) : null;
    loopViews.set(output, (view = { results, result, _metadata, skippedCount: 0, ..._metadata }));
  }
  return view;
}

function viewWithError(output: Output): ValueObject {
  const { code, message, status, body = null } = output.error ?? {};
  const error: Value = output.error
    ? { code: code!, message: message!, ...(status !== undefined && { status, body }) }
    : null;
  return { ...viewOf(output), error };
}

function wrapResults(entry: Value): Value {
  const wrapped: ValueObject = {};
  for (const [name, result] of Object.entries(entry as ValueObject))
    wrapped[name] = name === '_loop' ? result : { result };
  return wrapped;
}

/** The least that a value's collections would take in memory. */
function pagedBytes(value: Value): number {
  if (typeof value !== 'object' || value === null) return 0;
  if (value instanceof Collection)
    return value instanceof StoredCollection ? value.reference.bytes : value.length * 8;
  return Object.values(value).reduce<number>((bytes, member) => bytes + pagedBytes(member), 0);
}

/** `$input`: the outputs that led here, or else the item, or else what led to the enclosing node. */
export function inputOf(job: Job, scope: Scope): ValueObject[] {
  const { input, item, total, parent } = scope;
  if (input) return input.map(viewOf);
  const outer = parent ? inputOf(job, parent) : [{ result: job.manifest.input, _metadata: NO_METADATA }];
  if (!item) return outer;
  return [
    {
      result: item.value,
      _metadata: { ...(outer[0]?._metadata as ValueObject), index: item.index, total: total! },
    },
  ];
}

/** What a node's variables take from the attempt that evaluates them. */
export interface VariableHost {
  readonly collect: Collect;
  /** A step keeps the time and the `$execution` that it first read, so that its request stays the same. */
  now?(): number;
  execution?(current: ValueObject): ValueObject;
}

/** The variables of one node in one scope. */
export class ScopeVariables implements Variables {
  constructor(
    private readonly job: Job,
    private readonly scope: Scope,
    private readonly source: Pick<NodeSource, 'variables'>,
    private readonly reads: string[],
    private readonly host: VariableHost,
    /** The first that has a name wins. */
    private readonly extras: ValueObject[] = NO_EXTRAS,
    private readonly secretOf?: (name: string) => string,
    private readonly isLive = false,
  ) {}

  get collect(): Collect {
    return this.host.collect;
  }

  get placeholders(): Placeholders | undefined {
    return this.job.transport?.placeholders;
  }

  now(): number {
    return this.isLive || !this.host.now ? time.now() : this.host.now();
  }

  /** The same, with a stand-in for each secret. */
  masked(secret: (name: string) => string = () => '***'): ScopeVariables {
    return this.with(undefined, secret);
  }

  /** The same and these too, with the time as it is now. */
  live(extra: ValueObject | undefined): ScopeVariables {
    return this.with(extra, this.secretOf, true);
  }

  /** The same, and these too. */
  with(extra: ValueObject | undefined, secretOf = this.secretOf, isLive = false): ScopeVariables {
    const { job, scope, source, reads, host, extras } = this;
    const all = extra ? [extra, ...extras] : extras;
    return new ScopeVariables(job, scope, source, reads, host, all, secretOf, isLive);
  }

  secret(name: string): string {
    return this.secretOf ? this.secretOf(name) : this.job.services.secrets.get(name);
  }

  get(name: string): Value {
    const { manifest, plan } = this.job;
    switch (name) {
      case 'item':
        return this.innermost()?.value ?? null;
      case 'index':
        return this.innermost()?.index ?? null;
      case 'key':
        return this.innermost()?.key ?? '';
      case 'vars':
        return plan.vars;
      case 'node':
        return this.outputs(this.reads);
      case 'input':
        return inputOf(this.job, this.scope);
      case 'trigger':
        return { result: manifest.input, _metadata: NO_METADATA };
      case 'execution': {
        const { id, startedAt, limit } = manifest;
        const current = {
          id,
          pipelineName: plan.outline.name,
          startedAt,
          trial: limit !== undefined,
          environment: plan.environment ?? null,
        };
        return this.host.execution?.(current) ?? current;
      }
      case '*':
        return Object.fromEntries(this.names().map((each) => [each, this.get(each)]));
    }
    for (const extra of this.extras) if (Object.hasOwn(extra, name)) return extra[name];
    if (name === RUN_VARIABLE && this.endedRun()) return this.endedRun()!;
    if (!Object.hasOwn(this.source.variables, name))
      return (name === STATE_VARIABLE && manifest.state?.values) || null;
    const { depth, of } = this.source.variables[name];
    const item = itemsOf(this.scope)[depth];
    return of === 'index' ? item.index : of === 'item' ? item.value : (item.previous ?? null);
  }

  /** For a script: the variables that it names, and of `$node` the outputs that it names, in memory. */
  named(references: Reference[]): Awaitable<JsonObject> {
    const known = this.names();
    const variables: ValueObject = {};
    for (const { variable, bare } of references) {
      if (!known.includes(variable) || (bare && GLOBAL_VARIABLES.includes(variable))) continue;
      if (!Object.hasOwn(variables, variable)) variables[variable] = this.get(variable);
    }
    if (pagedBytes(variables) > LIMITS.scriptMemoryBytes) {
      const limit = `${LIMITS.scriptMemoryBytes / 2 ** 20} MiB`;
      throw new FanfoldError(
        'LIMIT',
        `the lists that the script names are larger than its ${limit}. Loop over them instead`,
      );
    }
    return andThen(materializeLists(variables), (whole) => {
      this.placeholders?.refuse(whole);
      return whole as JsonObject;
    });
  }

  private names(): string[] {
    const inLoop = this.innermost() ? LOOP_VARIABLES : [];
    return [
      ...GLOBAL_VARIABLES,
      ...(this.job.manifest.state ? [STATE_VARIABLE] : []),
      ...(this.endedRun() ? [RUN_VARIABLE] : []),
      ...inLoop,
      ...Object.keys(this.source.variables),
      ...this.extras.flatMap((extra) => Object.keys(extra)),
    ];
  }

  private endedRun(): ValueObject | undefined {
    return this.scope.run ?? this.scope.parent?.run;
  }

  private innermost(): Item | undefined {
    let scope: Scope | undefined = this.scope;
    while (scope && !scope.item) scope = scope.parent;
    return scope?.item;
  }

  private outputs(names: string[]): ValueObject {
    const outputs: ValueObject = {};
    for (const name of names) {
      let scope: Scope | undefined = this.scope;
      while (scope && !scope.outputs[name]) scope = scope.parent;
      outputs[name] = scope ? viewWithError(scope.outputs[name]) : null;
    }
    return outputs;
  }
}

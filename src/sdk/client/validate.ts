import {
  compileDataflow,
  isDataflow,
  parseSettings,
  type GivenSettings,
  type Provisions,
} from '../../formats/dataflow';
import type { Plan } from '../../engine/plan';
import type { Plugin } from '../../nodes/plugins';
import { Registry } from '../../nodes/registry';
import { compile, formatFinding, parseText, type Finding } from '../../language/pipeline';
import { FanfoldError } from '../../platform/values/errors';
import { declaredSchedules } from './declared-schedules';
import { textOf, type SourceText } from './source';
import type { PipelineSource } from '../runs/types';
import type { CompileOptions } from '../../language/pipeline/compile';

export { loadPlugins } from '../../nodes/plugins';

export interface Validation {
  enabled: boolean;
  findings: Finding[];
}

export interface ValidateOptions extends Pick<GivenSettings, 'operator_families'> {
  /** Modules that are loaded already. */
  plugins?: Plugin[];
}

export function registryOf(plugins: Plugin[] = []): Registry {
  return new Registry(plugins.flatMap(({ nodes }) => nodes ?? []));
}

/** What a worker in this process would give dataflow workflows. */
export function localProvisions(plugins: Plugin[] = [], secrets: Record<string, string> = {}): Provisions {
  return {
    handlers: plugins.flatMap(({ handlers }) => Object.keys(handlers ?? {})),
    hasSecret: (name) => Object.hasOwn(secrets, name) || `FANFOLD_SECRET_${name}` in process.env,
  };
}

/** Whether it holds dataflow-rs workflows, rather than a pipeline. */
export function holdsDataflow(source: PipelineSource): boolean {
  return isDataflow(typeof source === 'string' ? parseText(textOf(source).text).value : source);
}

/** Checks a pipeline, or dataflow workflows, without running it. It needs no server. */
export function validate(
  pipeline: PipelineSource,
  { plugins, operator_families }: ValidateOptions = {},
): Validation {
  if (holdsDataflow(pipeline)) {
    const families = parseSettings({ operator_families }).operator_families;
    const { program, findings } = compileDataflow(textOf(pipeline).text, {
      ...localProvisions(plugins),
      families,
    });
    return { enabled: program !== undefined, findings };
  }
  const { text } = textOf(pipeline);
  const { enabled, findings, document } = compile(text, registryOf(plugins), {
    environment: defaultEnvironment(),
  });
  const unservable = document ? declaredSchedules(text, document).findings : [];
  return { enabled: enabled && !unservable.length, findings: [...findings, ...unservable] };
}

/** Nothing was started, because of these findings. */
export class NotEnabledError extends FanfoldError {
  constructor(
    readonly findings: Finding[],
    file?: string,
  ) {
    const lines = findings.map((finding) => formatFinding(finding, file));
    super(
      'INVALID',
      [...lines, `${file ?? 'The pipeline'} is not enabled, so nothing was started.`].join('\n'),
    );
  }
}

export function planOf({ text, file }: SourceText, registry: Registry, defaults?: CompileOptions): Plan {
  const { plan, findings } = compile(text, registry, defaults);
  if (!plan) throw new NotEnabledError(findings, file);
  return plan;
}

export function defaultEnvironment(): string | undefined {
  return process.env.FANFOLD_ENV || undefined;
}

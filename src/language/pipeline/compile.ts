import type { Plan } from '../../engine/plan';
import type { Registry } from '../../nodes/registry';
import { asJson as copyAsJson } from '../../platform/values/check';
import type { Json, JsonObject } from '../../platform/values/value';
import { stagingOf } from './batches';
import { checkBulk } from './bulk';
import { checkConnections } from './connections';
import type { Draft } from './draft';
import { emitPlan, type Analysis } from './emit';
import { checkFinally } from './finally';
import { refuseFutile } from './futile';
import { Findings, finding, type Finding } from './findings';
import { refuseMistypedInput, warnOfIdleSchemas } from './idle-schemas';
import { placeEdges, readLinks } from './links';
import { checkLoopConfig } from './loop-config';
import { checkMemory } from './memory';
import { pairLoops } from './pairing';
import { checkPlacement } from './placement';
import { readDocument } from './read';
import type { PipelineDocument } from './schema';
import { exceededLimit } from './size';
import { checkSteps } from './steps';
import { parseWithPositions } from './text';
import { warnOfTraps } from './traps';
import { checkTriggers } from './triggers';
import { UsageReader } from './usage';

export type CompileOptions = Pick<Plan, 'defaultRepeat' | 'environment'>;

export interface Compilation {
  /** It has no findings other than warnings. */
  enabled: boolean;
  findings: Finding[];
  /** Set if it is enabled, as is the document. */
  plan?: Plan;
  document?: PipelineDocument;
}

/** Compiles YAML or JSON text, or a document. What is wrong with it is in the findings, and is never thrown. */
export function compile(
  source: string | Json | PipelineDocument,
  registry: Registry,
  { defaultRepeat = 'auto', environment }: CompileOptions = {},
): Compilation {
  const parsed = typeof source === 'string' ? parseWithPositions(source, 'jsonNumber') : asJson(source);
  if (parsed.value === undefined) return { enabled: false, findings: parsed.findings };

  // A run that an earlier release began goes on as it was, also where today's would be refused.
  const isFromBefore = defaultRepeat !== 'auto';
  const found = new Findings(parsed.locate);
  const drafts = readDocument(parsed.value, registry, found);
  const links = readLinks(drafts, found);
  pairLoops(drafts, links, found);
  placeEdges(links, found);
  checkConnections(parsed.value, drafts.all, found);
  checkTriggers(parsed.value, found);
  const known = Object.keys((parsed.value as JsonObject | null)?.environments ?? {});
  if (environment !== undefined && !known.includes(environment)) {
    const has = known.length ? `It has: ${known.join(', ')}.` : 'Declare it under "environments".';
    found.add(
      'INVALID',
      { path: known.length ? ['environments'] : [] },
      `The pipeline has no environment "${environment}". ${has}`,
    );
  }
  warnOfIdleSchemas(parsed.value, drafts, found);
  if (!isFromBefore) refuseMistypedInput(parsed.value, found);

  const usageReader = new UsageReader(drafts, found);
  const analyses = new Map<Draft, Analysis>();
  for (const draft of drafts.all) {
    checkPlacement(draft, found);
    checkFinally(draft, found);
    checkBulk(draft, drafts, found);
    const usages = usageReader.read(draft);
    const staging = stagingOf(draft, usages, found);
    checkSteps(draft, staging !== undefined, found);
    checkMemory(draft, staging !== undefined, found);
    if (draft.kind === 'loop') checkLoopConfig(draft, found);
    if (!isFromBefore) refuseFutile(draft, usages, drafts, found);
    analyses.set(draft, { usages, staging });
  }

  const findings = (): Finding[] => [...parsed.findings, ...found.list()];
  if (findings().some(({ severity }) => severity !== 'warning'))
    return { enabled: false, findings: findings() };
  const document = parsed.value as unknown as PipelineDocument;
  const plan = emitPlan(document, drafts, analyses, defaultRepeat);
  if (environment !== undefined)
    Object.assign(plan, {
      environment,
      vars: { ...plan.vars, ...document.environments![environment]?.vars },
    });
  warnOfTraps(plan.outline, drafts, found);
  return { enabled: true, findings: findings(), plan, document };
}

/** A program's document may hold what JSON cannot, such as a key that is undefined. */
function asJson(source: unknown): ReturnType<typeof parseWithPositions> {
  const exceeded = exceededLimit(source);
  if (exceeded) return { findings: [finding('INVALID', `The document is ${exceeded}.`)] };
  return { value: (copyAsJson(source, [], 'The document') ?? null) as Json, findings: [] };
}

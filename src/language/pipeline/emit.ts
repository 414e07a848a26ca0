import {
  PLAN_VERSION,
  changesState,
  type Graph,
  type NodeSource,
  type Plan,
  type PlanNode,
  type Repeat,
} from '../../engine/plan';
import { hasTemplate } from '../expressions/template';
import { parseDuration } from '../../platform/values/duration';
import type { Staging } from './batches';
import { bulkPlanOf } from './bulk';
import { ancestorsOf, isLeftOut, type Draft, type Drafts } from './draft';
import { STATE_VARIABLE, variablesOf } from './placement';
import { perItemTemplates, standIn, writtenLimits } from './loop-config';
import { callOf, loopPolicyOf, settingsOf } from './policy';
import { Reporting } from './reporting';
import type { PipelineDocument } from './schema';
import { sourceConfigSchema } from './structural-types';
import type { Usage } from './usage';

export interface Analysis {
  usages: Usage[];
  staging?: Staging;
}

/** The plan of a document that has no findings other than warnings. */
export function emitPlan(
  document: PipelineDocument,
  drafts: Drafts,
  analyses: Map<Draft, Analysis>,
  defaultRepeat: Repeat,
): Plan {
  const { name, vars = {}, connections, settings } = document;
  const emitter = new Emitter(document, analyses, defaultRepeat);
  const timeoutMs = parseDuration(settings?.timeout);
  const outputs = drafts.top.map((draft) => draft.end ?? draft);
  const outline: Plan['outline'] = {
    name,
    ...(timeoutMs !== undefined && { timeoutMs }),
    historyDetail: settings?.historyDetail ?? 'standard',
    graph: emitter.graph(drafts.top),
    ...(drafts.finally.length > 0 && { finally: emitter.graph(drafts.finally) }),
    names: drafts.all.map((draft) => draft.name!),
    output: outputs.reduce((last, draft) => (draft.index > last.index ? draft : last)).name!,
  };
  const readsState = Object.values(emitter.sources).some(({ uses }) => uses.includes(STATE_VARIABLE));
  if (document.state || readsState || outline.graph.some(changesState)) outline.hasState = true;
  if (outline.graph.some(changesState) && defaultRepeat === 'auto') outline.isOneJob = true;
  return {
    version: PLAN_VERSION,
    defaultRepeat,
    outline,
    vars,
    inputSchema: document.input,
    firstState: document.state,
    ...(connections && { connections }),
    sources: emitter.sources,
  };
}

/** Sets of nodes, by node. */
class Relation {
  private readonly sets = new Map<Draft, Set<Draft>>();

  add(key: Draft, member: Draft): void {
    (this.sets.get(key) ?? this.sets.set(key, new Set()).get(key)!).add(member);
  }

  /** In the order of the document. */
  of(key: Draft): Draft[] {
    return [...(this.sets.get(key) ?? [])].sort((a, b) => a.index - b.index);
  }

  namesOf(key: Draft): string[] {
    return this.of(key).map(({ name }) => name!);
  }
}

class Emitter {
  readonly sources: Plan['sources'] = {};
  private readonly reads = new Relation();
  private readonly exports = new Relation();
  private readonly commits = new Relation();
  private readonly handled = new Set<Draft>();
  /** Absent for a run that an earlier release began, whose loops hold nothing back. */
  private readonly reporting?: Reporting;

  constructor(
    private readonly document: PipelineDocument,
    private readonly analyses: Map<Draft, Analysis>,
    private readonly defaultRepeat: Repeat,
  ) {
    if (defaultRepeat === 'auto') this.reporting = new Reporting((draft) => analyses.get(draft)!.usages);
    for (const [draft, { usages, staging }] of analyses) {
      if (isLeftOut(draft)) continue;
      if (staging) this.commits.add(staging.owner, draft);
      for (const { nodes, reader = draft } of usages) for (const target of nodes) this.route(target, reader);
      for (const { from, on } of draft.edges) {
        if (on === 'failure' && from.kind !== 'loop') this.handled.add(from);
      }
    }
  }

  graph(list: Draft[]): Graph {
    const members = list.filter(({ orphan }) => !orphan);
    const positions = new Map(members.map((draft, position) => [draft, position]));
    return members.map((draft) => this.node(draft, positions));
  }

  /** An output is exported by each loop that it leaves, and read by each node that it enters. */
  private route(target: Draft, reader: Draft): void {
    if (isLeftOut(target)) return;
    const left = ancestorsOf(target.kind === 'end' ? target.parent! : target);
    const entered = [...ancestorsOf(reader), reader];
    for (const outer of left) if (!entered.includes(outer)) this.exports.add(outer, target);
    for (const outer of entered) {
      // What an undo reads is noted when the node that it undoes has run.
      const noter = outer.kind === 'undo' ? outer.edges[0].from : outer;
      if (!left.includes(outer)) this.reads.add(noter, target);
    }
  }

  private loopTemplates(loop: Draft, usages: Usage[]): Pick<NodeSource, 'limits' | 'perItem'> {
    const [limits, perItem] = [writtenLimits(loop), perItemTemplates(loop)];
    const reads = [...new Set(usages.flatMap(({ reader, nodes }) => (reader ? [...nodes] : [])))];
    const seen = {
      reads: reads.map(({ name }) => name!),
      variables: variablesOf(standIn(loop, '')),
    };
    return {
      ...(hasTemplate(limits) && { limits }),
      ...(Object.keys(perItem).length > 0 && { perItem: { ...perItem, ...seen } }),
    };
  }

  private node(draft: Draft, positions: Map<Draft, number>): PlanNode {
    const { type, role, foreign, callsOut = false, slow = false } = draft.type!;
    const { usages, staging } = this.analyses.get(draft)!;
    this.sources[draft.name!] = {
      ...sourceOf(draft, usages),

      ...(draft.kind === 'loop' && this.loopTemplates(draft, usages)),
    };
    const base = {
      name: draft.name!,
      type,
      after: draft.edges.map(({ from, ...edge }) => ({ from: positions.get(from)!, ...edge })),
      ...settingsOf(draft, this.document.settings),
      ...callOf(draft, this.document, this.defaultRepeat),
      ...this.reporting?.of(draft),
      ...(draft.onRemoval && { onRemoval: true as const }),
      reads: this.reads.namesOf(draft),
      ...bulkPlanOf(draft),
      ...(this.handled.has(draft) && { handled: true as const }),
      ...(draft.undo && { undo: this.graph(draft.undo.body) }),
    };
    if (draft.kind === 'transaction')
      return { kind: 'transaction', ...base, callsOut, body: this.graph(draft.body) };
    if (draft.kind === 'loop') {
      const body = this.graph(draft.body);
      return {
        kind: 'loop',
        ...base,
        callsOut:
          body.some((node) => node.callsOut || node.undo) ||
          this.commits.of(draft).some((each) => each.type!.callsOut),
        end: draft.end!.name!,
        ...(this.reporting && { spelling: draft.end!.type ? 'paired' : 'body' }),
        body,
        policy: loopPolicyOf(draft, body),
        exports: this.exports.namesOf(draft),
        commits: this.commits.namesOf(draft),
      };
    }
    if (!staging)
      return {
        kind: 'step',
        ...base,
        callsOut,
        ...(role && { role }),
        ...(foreign && { foreign }),
        ...(draft.type!.longestHoldMs?.(draft.config) !== undefined && { waits: true }),
        quick: !callsOut && !slow,
      };
    const batch = { owner: staging.owner.name!, staged: staging.staged };
    return { kind: 'step', ...base, repeat: undefined, callsOut: false, quick: true, batch };
  }
}

function sourceOf(draft: Draft, usages: Usage[]): NodeSource {
  const { kind, config, when, type } = draft;
  const uses = new Set(usages.flatMap(({ variables }) => [...variables]));
  if (type!.usesInput) uses.add('input');
  return {
    config:
      kind === 'loop'
        ? Object.fromEntries(Object.entries(config).filter(([field]) => field in sourceConfigSchema.shape))
        : config,
    ...(when !== undefined && { when }),
    ...(draft.settings?.once && { onceKey: draft.settings.once.key }),
    variables: variablesOf(draft),
    uses: [...uses].sort(),
  };
}

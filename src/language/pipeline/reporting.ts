import type { PlanNode } from '../../engine/plan';
import { loopsAround, type Draft } from './draft';
import { endReadIn, keptBy, outputsRead, type OutputRead } from './end-reads';
import type { Usage } from './usage';

/** The loops of which something reads how they went, and those of which it reads what they made. */
interface Reads {
  outcome: Set<Draft>;
  results: Set<Draft>;
}

const OUTCOME_FIELDS = [
  'count',
  'successCount',
  'errorCount',
  'skippedCount',
  'errors',
  'stopReason',
  '_metadata',
];

function together(parts: Reads[]): Reads {
  return {
    outcome: new Set(parts.flatMap(({ outcome }) => [...outcome])),
    results: new Set(parts.flatMap(({ results }) => [...results])),
  };
}

const NOTHING = together([]);

/** Finds the nodes that only tell how a loop went: they read its counts, errors or stop reason, and none of its results. */
export class Reporting {
  private readonly given = new Map<Draft, Reads>();
  private readonly gates = new Map<Draft, Reads>();

  constructor(private readonly usagesOf: (draft: Draft) => Usage[]) {}

  of(draft: Draft): Pick<PlanNode, 'reports' | 'reportsIfFailed'> {
    if (draft.kind !== 'loop' && !draft.type!.callsOut) return {};
    const request = this.request(draft);
    const gate = this.gate(draft);
    const { results } = together([this.whole(draft), gate]);
    const namesOf = (loops: Iterable<Draft>): string[] =>
      [...loops]
        .filter((loop) => !results.has(loop) && loopsAround(loop).at(-1) === loopsAround(draft).at(-1))
        .map(({ name }) => name!);
    const reports = namesOf(request);
    const reportsIfFailed = namesOf(gate.outcome).filter((name) => !reports.includes(name));
    return { ...(reports.length > 0 && { reports }), ...(reportsIfFailed.length > 0 && { reportsIfFailed }) };
  }

  /** The loops whose outcome goes into what it sends. For a transaction, into all that it writes. */
  private request(draft: Draft): Set<Draft> {
    if (draft.kind !== 'transaction') return this.config(draft).outcome;
    const [first = new Set<Draft>(), ...others] = draft.body
      .filter(({ kind, type }) => kind === 'loop' || type!.callsOut)
      .map((inner) => this.request(inner));
    return new Set([...first].filter((loop) => others.every((other) => other.has(loop))));
  }

  private config(draft: Draft): Reads {
    return this.readBy(draft, ({ field }) => field !== undefined);
  }

  private whole(draft: Draft): Reads {
    return together([this.readBy(draft, () => true), ...draft.body.map((inner) => this.whole(inner))]);
  }

  /** What decides whether it runs: its `when`, and the routing nodes whose branches lead to it. */
  private gate(draft: Draft): Reads {
    return together([this.readBy(draft, ({ field }) => field === undefined), this.branchesTo(draft)]);
  }

  private branchesTo(draft: Draft): Reads {
    if (!this.gates.has(draft)) {
      const parts = draft.edges
        .filter(({ from }) => from.kind === 'step' && !from.type!.callsOut)
        .flatMap(({ from, branch }) => [
          this.branchesTo(from),
          branch === undefined ? NOTHING : this.config(from),
        ]);
      this.gates.set(draft, together(parts));
    }
    return this.gates.get(draft)!;
  }

  private readBy(draft: Draft, isWanted: (usage: Usage) => boolean): Reads {
    const reads = this.usagesOf(draft)
      .filter(isWanted)
      .flatMap((usage) => outputsRead(draft, usage));
    return together(reads.map((read) => this.through(read)));
  }

  private through(read: OutputRead): Reads {
    const { loop, field } = endReadIn(read) ?? {};
    // The output of a node in a loop is one of that loop's results, and so is a batch.
    const around = { outcome: NOTHING.outcome, results: new Set(loopsAround(loop ?? read.target)) };
    if (!loop) return together([around, this.givenBy(read.target)]);
    const readsOutcome = field === undefined || OUTCOME_FIELDS.includes(field);
    const readsResults = field === undefined ? keptBy(loop).keepsResults : /^results?$/.test(field);
    return {
      outcome: new Set(readsOutcome ? [loop] : []),
      results: readsResults ? around.results.add(loop) : around.results,
    };
  }

  /** What may be in a node's output. An outcome passes only through nodes that make no call. */
  private givenBy(draft: Draft): Reads {
    if (!this.given.has(draft)) {
      const passed = draft.type!.usesInput ? draft.edges.filter(({ orderOnly }) => !orderOnly) : [];
      const reads = together([
        this.whole(draft),
        ...passed.map(({ from }) => this.through({ target: from.end ?? from, fields: [] })),
      ]);
      this.given.set(draft, draft.type!.callsOut ? { ...reads, outcome: NOTHING.outcome } : reads);
    }
    return this.given.get(draft)!;
  }
}

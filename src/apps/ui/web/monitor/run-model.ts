import type { Diagram, DiagramNode, Failures, ItemLine, NodeReport, PipelineRunView } from '../../api';
import { ALREADY_DONE } from '../../../../platform/values/errors';
import type { Sequel } from '../designer/session';
import { statusOf, type Counts, type Status } from '../parts/status';
import type { Action, Resource } from '../requests';
import type { Params } from '../route';

/** What all the parts of a run's page share. */
export interface Controls {
  /** What the run is doing, as far as the page knows. */
  status: Status;
  /** When the server last told of it. */
  heardAt: number;
  action: Action;
  /** Sends a command about this run, and shows its effect. */
  tell(command: string, body?: object, onDone?: () => void): void;
  /** Shows another run, such as a retry. */
  onOpen(id: string, params?: Params): void;
  /** A pipeline that a retry is to use, in the place of the run's own. */
  text?: string;
  /** Starts the designer's pipeline once more, after it was refused. */
  onSequel?(sequel: Sequel): void;
}

export interface NodeState extends Omit<NodeReport, 'status'> {
  status: Status;
  items?: Counts;
}

/** A pipeline's run that a worker has taken up, and the questions that the page asks of it. */
export class RunModel {
  readonly report: PipelineRunView['report'];
  readonly nodes: DiagramNode[];

  constructor(
    readonly view: PipelineRunView,
    readonly diagram: Diagram,
    readonly controls: Controls,
    readonly failures: Resource<Failures>,
    /** The places of the items that this run, or one that it repairs, has corrected. */
    readonly corrected: ReadonlySet<string>,
  ) {
    this.report = view.report;
    this.nodes = diagram.nodes;
  }

  get isOpen(): boolean {
    return this.report.status === 'running';
  }

  get canRetry(): boolean {
    const { status, trial, dryRun, retriedBy } = this.report;
    return status !== 'running' && status !== 'completed' && !trial && !dryRun && !retriedBy && !this.refusal;
  }

  /** The report of a loop that sent nothing, since an unfinished run had sent some of its items. */
  get refusal(): NodeReport | undefined {
    return this.outermostLoops
      .map(({ id }) => this.report.nodes[id])
      .find((loop) => loop?.code === ALREADY_DONE && !loop.items?.failed);
  }

  /** Whether a step outside the loops has failed with one of these codes. */
  hasStepWith(...codes: string[]): boolean {
    return this.nodes.some(
      (node) =>
        node.kind === 'step' &&
        !node.parent &&
        node.part !== 'finally' &&
        codes.includes(this.stateOf(node).code ?? ''),
    );
  }

  canCorrect({ status }: Pick<ItemLine, 'status'>): boolean {
    return this.canRetry && (status === 'failed' || status === 'interrupted');
  }

  node(id: string | undefined): DiagramNode | undefined {
    return this.nodes.find((node) => node.id === id);
  }

  stateOf(node: DiagramNode): NodeState {
    // A transaction's last tile is no node, and shares the fate of its head.
    const own = this.report.nodes[node.generated ? node.parent! : node.id] ?? { status: 'pending' };
    // What is under way goes on only as far as the run does.
    let status = own.status === 'running' ? this.controls.status : own.status;
    if (status === 'waiting' && node.id !== this.report.waitingFor?.node)
      status = statusOf({ ...this.report, waitingFor: undefined });
    if (!own.items) return { ...own, status };
    const hasErrorsInside =
      !own.items.failed &&
      this.nodes.some((each) => this.report.nodes[each.id]?.failedCount && this.loopsOf(each)[0] === node);
    return { ...own, status, items: { ...own.items, hasErrorsInside } };
  }

  /** The For-Eaches whose items a node stands for, outermost first. A For-Each and its End count their own. */
  loopsOf(node: DiagramNode): DiagramNode[] {
    const loops: DiagramNode[] = [];
    for (let at: DiagramNode | undefined = node; at; at = this.node(at.parent)) {
      if (at.kind === 'loop') loops.unshift(at);
    }
    return loops;
  }

  get outermostLoops(): DiagramNode[] {
    return this.nodes.filter((node) => node.kind === 'loop' && this.loopsOf(node).length === 1);
  }

  /** Of these, the node that a newcomer to the page most likely wants to see. */
  mostTelling(nodes: DiagramNode[]): DiagramNode | undefined {
    const having = (...statuses: string[]): DiagramNode | undefined =>
      nodes.find(({ id }) => statuses.includes(this.report.nodes[id]?.status));
    return having('running') ?? having('failed', 'completed_with_errors') ?? having('completed') ?? nodes[0];
  }
}

import { tmpdir } from 'node:os';
import type { NodeContext } from '../../define';
import { fileError } from '../errors';
import { isS3, resolveInRoot } from '../paths';
import { commitFile } from './commit';
import type { Destination } from './destination';
import type { Format } from './layouts';
import { Ledger } from './ledger';
import { Spool } from './spool';
import { Target } from './target';
import { standInFor } from '../trial';

export interface Output {
  target: Target;
  destination: Destination;
}

/** The files of one commit. */
export class Outputs {
  readonly spool = new Spool(() => this.ledger?.folder ?? tmpdir());
  private readonly byPath = new Map<string, Target>();
  /** Several paths may lead to one file. */
  private readonly byPlace = new Map<string, Output>();
  /** Opened for the first local file, so that a worker that writes only to S3 needs no root to write in. */
  private ledger?: Ledger;

  constructor(
    private readonly lineage: string,
    private readonly context: NodeContext,
  ) {}

  get all(): Output[] {
    return [...this.byPlace.values()];
  }

  known(path: string): Target | undefined {
    return this.byPath.get(path);
  }

  async open(path: string, format: Format, escapeFormulas: boolean): Promise<Target> {
    const [place, destination] =
      isS3(path) && !this.context.trialFolder ? await this.inBucket(path) : await this.onDisk(path);
    if (!this.byPlace.has(place)) {
      this.byPlace.set(place, { target: new Target(path, format, escapeFormulas, this.spool), destination });
    }
    const { target } = this.byPlace.get(place)!;
    this.byPath.set(path, target);
    return target;
  }

  private async inBucket(path: string): Promise<[string, Destination]> {
    const { S3Destination } = await import('./s3-commit.js');
    return [path.replace(/^S/, 's'), await S3Destination.at(path, this.lineage, this.context)];
  }

  private async onDisk(path: string): Promise<[string, Destination]> {
    const { trialFolder } = this.context;
    const root = trialFolder ?? this.context.environment.root;
    const ledger = (this.ledger ??= await Ledger.open(root, this.lineage));
    const file = await (trialFolder ? standInFor(path, this.context) : resolveInRoot(root, path));
    if (ledger.reserves(file))
      throw fileError(path, "that folder holds Fanfold's own state. Write elsewhere.");
    return [file, { notes: ledger, commit: (target) => commitFile(file, target, ledger, this.context) }];
  }
}

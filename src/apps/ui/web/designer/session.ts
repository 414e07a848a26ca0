import { toFailure, type Failure } from '../../../../platform/values/errors';
import type { Json } from '../../../../platform/values/value';
import type { Catalog, Conflict, Design, PipelineFile } from '../../api';
import type { Edit, Edited } from '../../design/edits';
import { Observable } from '../observable';
import { act, get, post } from '../requests';
import { askBeforeLeaving } from '../unsaved';

const MOST_UNDOS = 100;

export interface TestOptions {
  input?: Json;
  limit?: Json;
  env?: string;
}

/** How a real run treats the unfinished one before it. By default it refuses to repeat that. */
export type Sequel = 'continue' | 'again';

/** What has been typed into a field, and is not in the text yet. */
export interface Typed {
  text: string;
  /** Puts it there. It runs in its turn. */
  apply(): Promise<void>;
  /** The field's name, for saying what is held up. */
  label: string;
  /** The last try to apply it failed. */
  isStuck?: boolean;
}

export interface SessionState {
  design: Design;
  /** The file as it was read, or last saved. */
  saved: PipelineFile;
  /** The file has been deleted since. */
  isGone?: boolean;
  /** By field. */
  typed: ReadonlyMap<string, Typed>;
  /** How many changes wait for the server. */
  underWay: number;
  selected?: string;
  past: string[];
  future: string[];
  test: TestOptions;
  /** Why the last thing that was asked for was not done. */
  refusal?: Failure & { ofSave?: boolean };
  caution?: string;
  conflict?: Conflict;
  /** A test that would write, and waits for the user's yes. */
  asked?: { sequel?: Sequel };
}

/**
 * One open file. All that the user types is held here from the first key on, so that it counts as unsaved,
 * outlives its field, and goes in ahead of whatever is done next. Changes take turns, so that each is made to
 * the text that the one before it gave.
 */
export class Session extends Observable<SessionState> {
  private turn: Promise<unknown> = Promise.resolve();
  private shelf: Edited['shelf'] = [];
  /** The text of a save that got no answer, and may be on disk. */
  private unanswered?: string;

  private constructor(
    readonly path: string,
    readonly catalog: Catalog,
    state: SessionState,
  ) {
    super(state);
  }

  static async open(path: string): Promise<Session> {
    const [saved, catalog] = await Promise.all([
      get<PipelineFile>('file', { path }),
      get<Catalog>('catalog'),
    ]);
    const test = JSON.parse(sessionStorage.getItem(`test ${path}`) ?? '{}') as TestOptions;
    const design = await designOf(saved.text);
    return new Session(path, catalog, {
      saved,
      design,
      test,
      typed: new Map(),
      underWay: 0,
      past: [],
      future: [],
    });
  }

  get isDirty(): boolean {
    const { design, saved, typed, underWay } = this.state;
    return design.text !== saved.text || typed.size > 0 || underWay > 0;
  }

  select = (selected: string | undefined): void => this.update({ selected });

  dismiss = (): void => this.update({ refusal: undefined, caution: undefined, conflict: undefined });

  type(field: string, typed: Typed): void {
    this.update({ typed: new Map(this.state.typed).set(field, typed) });
  }

  /** Puts what has been typed into the text: into one field, or into any. */
  flush(field?: string): void {
    const fields = [...this.state.typed.keys()].filter((each) => each === (field ?? each));
    if (fields.length) void this.inTurn(async () => {}, fields);
  }

  discard(isMeant: (typed: Typed, field: string) => boolean | undefined): void {
    const typed = new Map([...this.state.typed].filter(([field, each]) => !isMeant(each, field)));
    const isHeldUp = [...typed.values()].some(({ isStuck }) => isStuck);
    this.update({ typed, ...(!isHeldUp && { refusal: undefined }) });
  }

  /** A function gives the edits when their turn has come, so that it sees the nodes that earlier ones added. */
  async edit(edits: Edit[] | ((state: SessionState) => Edit[])): Promise<void> {
    this.update({ underWay: this.state.underWay + 1 });
    await this.inTurn(() => this.applyEdits(typeof edits === 'function' ? edits(this.state) : edits));
    this.update({ underWay: this.state.underWay - 1 });
  }

  /** For `Typed.apply`, which has its turn already. */
  async applyEdits(edits: Edit[]): Promise<void> {
    const { shelf, added, caution, ...design } = await post<Design & Edited>('design', {
      text: this.state.design.text,
      shelf: this.shelf,
      edits,
    });
    this.shelf = shelf;
    const { selected, design: old } = this.state;
    // A node keeps its place when its name changes, and with that its id.
    const place = old.diagram.nodes.findIndex(({ id }) => id === selected);
    const isRenamed = edits.some(({ op }) => op === 'rename');
    this.accept(design);
    this.update({ selected: added ?? (isRenamed ? design.diagram.nodes[place]?.id : selected) });
    if (caution) this.update({ caution });
  }

  /** For `Typed.apply`, which has its turn already. */
  async applyText(text: string): Promise<void> {
    this.accept(await designOf(text));
  }

  setTest(test: TestOptions): void {
    this.update({ test });
    sessionStorage.setItem(`test ${this.path}`, JSON.stringify(this.state.test));
  }

  undo(): void {
    this.travel('past', 'future');
  }

  redo(): void {
    this.travel('future', 'past');
  }

  /** `anew` makes the file again, after it was deleted. */
  save(anew = false): void {
    void this.inTurn(async () => {
      if (this.unanswered !== undefined) await this.catchUp();
      const { path } = this;
      const { design, saved } = this.state;
      const { text } = design;
      try {
        this.update({
          saved: await act('file', { path, text, version: anew ? undefined : saved.version }),
          isGone: false,
        });
      } catch (error) {
        const refusal = { ...toFailure(error), ofSave: true };
        if (refusal.code === 'CONNECTION') this.unanswered = text;
        if (refusal.code !== 'CONFLICT') return this.update({ refusal });
        this.update({ conflict: await post('file/conflict', { path, text, base: saved.text }) });
      }
    });
  }

  /** Writes the text to a new file, and lets go of it here. True if that was done. */
  async saveAs(path: string): Promise<boolean> {
    const isDone = await this.inTurn(async () => {
      await act('file', { path, text: this.state.design.text });
      sessionStorage.setItem(`test ${path}`, JSON.stringify(this.state.test));
      return sessions.delete(this.path);
    });
    return isDone !== undefined;
  }

  /** Goes on from the file on disk, with this text. Undo leads to the others. */
  settleConflict({ disk }: Conflict, text: string): void {
    void this.inTurn(async () => {
      if (!this.state.conflict) return;
      const [onDisk, chosen] = await Promise.all([designOf(disk.text), designOf(text)]);
      this.accept(onDisk);
      this.accept(chosen);
      this.update({ saved: disk, conflict: undefined });
    });
  }

  /** Starts a dry run of the text as it is, saved or not, and gives its id. */
  preview(): Promise<string | undefined> {
    return this.inTurn(async () => {
      await this.catchUp();
      return this.start({ dryRun: true });
    });
  }

  /** The same for a real run. One that would write is only asked about, unless the user has agreed to this very text. */
  startTest(sequel?: Sequel, agreedTo?: string): Promise<string | undefined> {
    return this.inTurn(async () => {
      await this.catchUp();
      const { writers, text } = this.state.design;
      if (!writers.length || text === agreedTo) return this.start(sequel ? { [sequel]: true } : {});
      this.update({ asked: { sequel } });
    });
  }

  callOffTest = (): void => this.update({ asked: undefined });

  private async start(options: object): Promise<string> {
    const { text } = this.state.design;
    const { input, limit, env } = this.state.test;
    return (
      await act<{ id: string }>('runs', { text, input, limit, env, ...options }).finally(this.callOffTest)
    ).id;
  }

  /** Looks at the file on disk, between two changes. A server that is away is no news until something is asked of it. */
  async watch(): Promise<void> {
    const { saved, isGone } = this.state;
    const disk = await get<PipelineFile>('file', { path: this.path }).catch(() => undefined);
    if (disk?.version === saved.version && !isGone && this.unanswered === undefined) return;
    await (this.turn = this.turn.then(() => this.catchUp().catch(() => {})));
  }

  /** Takes over a file that has changed, unless there is unsaved work: that meets the change when it is saved. */
  private async catchUp(): Promise<void> {
    const disk = await get<PipelineFile>('file', { path: this.path }).catch((error: Failure & Error) =>
      error.code === 'CONNECTION' ? Promise.reject(error) : undefined,
    );
    const { unanswered } = this;
    this.unanswered = undefined;
    this.update({ isGone: !disk });
    if (unanswered !== undefined && this.state.refusal?.ofSave) this.update({ refusal: undefined });
    if (!disk || disk.version === this.state.saved.version) return;
    if ([unanswered, this.state.design.text].includes(disk.text)) return this.update({ saved: disk });
    if (this.isDirty) return;
    const design = await designOf(disk.text);
    if (this.isDirty) return;
    this.accept(design);
    this.update({ saved: disk, caution: `${this.path} has changed on disk, and is shown as it is now.` });
  }

  private travel(from: 'past' | 'future', to: 'past' | 'future'): void {
    void this.inTurn(async () => {
      const { design, [from]: texts, [to]: others } = this.state;
      if (!texts.length) return;
      this.update({
        design: await designOf(texts.at(-1)!),
        [from]: texts.slice(0, -1),
        [to]: [...others, design.text],
        conflict: undefined,
      });
    });
  }

  private accept(design: Design): void {
    const { design: old, past } = this.state;
    if (design.text === old.text) return;
    // A comparison with the file is of the text before.
    this.update({ design, past: [...past, old.text].slice(-MOST_UNDOS), future: [], conflict: undefined });
  }

  private async applyTyped(fields: string[]): Promise<void> {
    if (!fields.length) this.update({ refusal: undefined });
    for (const field of fields) {
      const typed = this.state.typed.get(field);
      // An earlier turn has applied it, and what that turn then refused must stay in view.
      if (!typed) continue;
      // More may be typed into the field while the server answers.
      const isLatest = (): boolean => this.state.typed.get(field) === typed;
      try {
        await typed.apply();
      } catch (error) {
        if (isLatest()) this.type(field, { ...typed, isStuck: true });
        throw error;
      }
      this.discard((each) => each === typed);
    }
  }

  /** Gives undefined if the work, or the typing before it, was refused. */
  private inTurn<T>(work: () => Promise<T>, fields = [...this.state.typed.keys()]): Promise<T | undefined> {
    const done = this.turn.then(async () => {
      try {
        await this.applyTyped(fields);
        return await work();
      } catch (error) {
        this.update({ refusal: toFailure(error) });
      }
    });
    this.turn = done;
    return done;
  }
}

function designOf(text: string): Promise<Design> {
  return post('design', { text });
}

const sessions = new Map<string, Session>();

export function hasUnsavedWork(path: string): boolean {
  return sessions.get(path)?.isDirty ?? false;
}

/** A file with unsaved changes stays as it was left while the user looks at other pages. */
export async function sessionFor(path: string): Promise<Session> {
  if (!hasUnsavedWork(path)) sessions.set(path, await Session.open(path));
  return sessions.get(path)!;
}

askBeforeLeaving(() => [...sessions.keys()].some(hasUnsavedWork));

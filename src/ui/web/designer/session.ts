import type { Design, Edit, PipelineFile } from '../../api';
import { get, post } from '../requests';

const MOST_UNDOS = 100;

export interface SessionState {
  design: Design;
  /** The file as it was read, or last saved. */
  saved: PipelineFile;
  selected?: string;
  past: string[];
  future: string[];
}

/** One open file. Changes take turns, so that each is made to the text that the one before it gave. */
export class Session {
  private turn: Promise<unknown> = Promise.resolve();
  private readonly listeners = new Set<() => void>();

  private constructor(
    readonly path: string,
    public state: SessionState,
  ) {}

  static async open(path: string): Promise<Session> {
    return new Session(path, await read(path));
  }

  get isDirty(): boolean {
    return this.state.design.text !== this.state.saved.text;
  }

  subscribe = (listener: () => void): (() => void) => {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  };

  select = (selected: string | undefined): void => this.update({ selected });

  /** A function gives the edits when their turn has come, so that it sees the nodes that earlier ones added. */
  edit(edits: Edit[] | ((state: SessionState) => Edit[])): Promise<void> {
    return this.inTurn(async () => {
      const given = typeof edits === 'function' ? edits(this.state) : edits;
      const design = await post<Design>('design', { text: this.state.design.text, edits: given });
      const { selected } = this.state;
      const renaming = given.find((edit) => edit.op === 'rename');
      this.accept(design, design.added ?? (renaming && renaming.id === selected ? renaming.name : selected));
    });
  }

  replaceText(text: string): Promise<void> {
    return this.inTurn(async () => this.accept(await designOf(text), this.state.selected));
  }

  undo(): Promise<void> {
    return this.travel('past', 'future');
  }

  redo(): Promise<void> {
    return this.travel('future', 'past');
  }

  save(): Promise<void> {
    return this.inTurn(async () => {
      const { design, saved } = this.state;
      this.update({
        saved: await post('file', { path: this.path, text: design.text, version: saved.version }),
      });
    });
  }

  /** Takes the file as it is on disk. Undo brings the unsaved text back. */
  reload(): Promise<void> {
    return this.inTurn(async () => {
      const { design, saved } = await read(this.path);
      this.update({ saved });
      this.accept(design, this.state.selected);
    });
  }

  /** Starts a run of the text as it is, saved or not, and gives its id. */
  test(options: { input?: unknown; limit?: number }): Promise<string> {
    return this.inTurn(
      async () => (await post<{ id: string }>('runs', { text: this.state.design.text, ...options })).id,
    );
  }

  private travel(from: 'past' | 'future', to: 'past' | 'future'): Promise<void> {
    return this.inTurn(async () => {
      const { design, [from]: texts, [to]: others } = this.state;
      if (!texts.length) return;
      this.update({
        design: await designOf(texts.at(-1)!),
        [from]: texts.slice(0, -1),
        [to]: [...others, design.text],
      });
    });
  }

  private accept(design: Design, selected: string | undefined): void {
    const { design: old, past } = this.state;
    const isChange = design.text !== old.text;
    this.update({
      design,
      selected,
      ...(isChange && { past: [...past, old.text].slice(-MOST_UNDOS), future: [] }),
    });
  }

  private update(changes: Partial<SessionState>): void {
    this.state = { ...this.state, ...changes };
    for (const listener of this.listeners) listener();
  }

  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    const done = this.turn.then(work);
    this.turn = done.catch(() => {});
    return done;
  }
}

function designOf(text: string): Promise<Design> {
  return post('design', { text });
}

async function read(path: string): Promise<SessionState> {
  const saved = await get<PipelineFile>('file', { path });
  return { saved, design: await designOf(saved.text), past: [], future: [] };
}

const sessions = new Map<string, Session>();

/** A file with unsaved changes stays as it was left while the user looks at other pages. */
export async function sessionFor(path: string): Promise<Session> {
  if (!sessions.get(path)?.isDirty) sessions.set(path, await Session.open(path));
  return sessions.get(path)!;
}

addEventListener('beforeunload', (event) => {
  if ([...sessions.values()].some((session) => session.isDirty)) event.preventDefault();
});

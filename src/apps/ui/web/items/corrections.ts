import type { Settlement } from '../../../../engine/run';
import { messageOf } from '../../../../platform/values/errors';
import { parseJson } from '../../../../platform/values/json';
import type { Json } from '../../../../platform/values/value';
import { Observable } from '../observable';
import { askBeforeLeaving } from '../unsaved';

interface State extends Settlement {
  /** By place, as JSON text that may be half typed. */
  texts: ReadonlyMap<string, string>;
  /** The last file that was uploaded. */
  file?: {
    name: string;
    /** The places whose text is still the file's. */
    places: ReadonlySet<string>;
    /** How many of its corrections gave way to what had been typed. */
    passedOver: number;
  };
}

/** The corrected items of one run, until a retry sends them. */
export class Corrections extends Observable<State> {
  /** An item's place is `<its loop>:<path>`, as a retry takes it. */
  static placeOf(loop: string, path: number[]): string {
    return `${loop}:${path.join('.')}`;
  }

  /** Undefined takes the correction back. */
  set(place: string, text: string | undefined): void {
    const texts = new Map(this.state.texts);
    if (text === undefined) texts.delete(place);
    else texts.set(place, text);
    const { file } = this.state;
    this.update({
      texts,
      file: file && { ...file, places: new Set([...file.places].filter((at) => at !== place)) },
    });
  }

  /** A file takes the place of the one before it, but never of what was typed. */
  takeFile(name: string, items: Record<string, Json>): void {
    this.dropFile();
    const texts = new Map(this.state.texts);
    const places = new Set(Object.keys(items).filter((place) => !texts.has(place)));
    for (const place of places) texts.set(place, JSON.stringify(items[place], null, 2));
    this.update({ texts, file: { name, places, passedOver: Object.keys(items).length - places.size } });
  }

  dropFile(): void {
    const { texts, file } = this.state;
    this.update({
      texts: new Map([...texts].filter(([place]) => !file?.places.has(place))),
      file: undefined,
    });
  }

  /** What to do with all the steps that need someone's word. */
  settle(settlement: Settlement): void {
    this.update(settlement);
  }

  /** After a retry of one item, the corrections of the others wait for the next. */
  moveTo(next: Corrections): void {
    next.update({ texts: this.state.texts, file: this.state.file });
    this.clear();
  }

  clear(): void {
    this.update({ texts: new Map(), file: undefined, unknown: undefined, changed: undefined });
  }

  /** It throws if one is not JSON, since to leave that one out would send its old value. */
  values(only?: string): Record<string, Json> {
    const entries = [...this.state.texts]
      .filter(([place]) => place === (only ?? place))
      .map(([place, text]): [string, Json] => {
        try {
          return [place, parseJson(text)];
        } catch (cause) {
          const item = place.slice(place.lastIndexOf(':') + 1);
          throw new Error(
            `Nothing was sent, since the correction of item ${item} is not JSON: ${messageOf(cause)}`,
            { cause },
          );
        }
      });
    return Object.fromEntries(entries);
  }
}

const byRun = new Map<string, Corrections>();

export function correctionsOf(id: string): Corrections {
  if (!byRun.has(id)) byRun.set(id, new Corrections({ texts: new Map() }));
  return byRun.get(id)!;
}

/** The value of a correction, unless it is half typed. */
export function tryJson(text: string): Json | undefined {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

askBeforeLeaving(() => [...byRun.values()].some(({ state }) => state.texts.size > 0));

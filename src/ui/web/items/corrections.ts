import { messageOf } from '../../../values/errors';
import { parseJson } from '../../../values/json';
import type { Json } from '../../../values/value';
import { Observable } from '../observable';
import { askBeforeLeaving } from '../unsaved';

/** The corrected items of one run, as JSON text that may be half typed, until a retry sends them. */
export class Corrections extends Observable<{ texts: ReadonlyMap<string, string> }> {
  /** An item's place is `<its loop>:<path>`, as a retry takes it. */
  static placeOf(loop: string, path: number[]): string {
    return `${loop}:${path.join('.')}`;
  }

  /** Undefined takes the correction back. */
  set(place: string, text: string | undefined): void {
    const texts = new Map(this.state.texts);
    if (text === undefined) texts.delete(place);
    else texts.set(place, text);
    this.update({ texts });
  }

  clear(): void {
    this.update({ texts: new Map() });
  }

  /** It throws if one is not JSON, since to leave that one out would send its old value. */
  values(): Record<string, Json> {
    const entries = [...this.state.texts].map(([place, text]): [string, Json] => {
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

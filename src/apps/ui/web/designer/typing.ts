import { createContext, useContext, useRef } from 'react';
import { useObserved } from '../observable';
import type { Session, Typed } from './session';

const PAUSE_MS = 400;

export const SessionContext = createContext<Session>(undefined as never);

export interface Typing {
  /** What has been typed and is not in the text yet, if anything. */
  typed?: Typed;
  /** After a pause the session applies it, unless it `isUnfinished`. */
  type(typed: Typed, isUnfinished?: boolean): void;
  finish(): void;
  cancel(): void;
}

/** Connects a field to the session. `field` tells it from all others in the document. */
export function useTyping(field: string): Typing {
  const session = useContext(SessionContext);
  const timer = useRef<number>(undefined);
  return {
    typed: useObserved(session).typed.get(field),
    type(typed, isUnfinished) {
      session.type(field, typed);
      clearTimeout(timer.current);
      if (!isUnfinished) timer.current = window.setTimeout(() => session.flush(field), PAUSE_MS);
    },
    finish: () => session.flush(field),
    cancel: () => session.discard((_, each) => each === field),
  };
}

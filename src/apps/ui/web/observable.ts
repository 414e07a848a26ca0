import { useSyncExternalStore } from 'react';

/** State that outlives the components which show it. */
export class Observable<State> {
  private readonly listeners = new Set<() => void>();

  constructor(public state: State) {}

  subscribe = (listener: () => void): (() => void) => {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  };

  protected update(changes: Partial<State>): void {
    this.state = { ...this.state, ...changes };
    for (const listener of this.listeners) listener();
  }
}

export function useObserved<State>(observable: Observable<State>): State {
  return useSyncExternalStore(observable.subscribe, () => observable.state);
}

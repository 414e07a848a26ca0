/** Calls the listener when the signal is aborted, or now if it has been. Gives a function that stops the listening. */
export function listenTo(signal: AbortSignal, listener: (reason: unknown) => void): () => void {
  const onAbort = (): void => listener(signal.reason);
  if (signal.aborted) onAbort();
  else signal.addEventListener('abort', onAbort, { once: true });
  return () => signal.removeEventListener('abort', onAbort);
}

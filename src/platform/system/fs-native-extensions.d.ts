// Version 1.5 ships no types, and 1.6, which does, crashes Node 20 as it loads.
declare module 'fs-native-extensions' {
  export function tryLock(fd: number, options?: { shared?: boolean }): boolean;
  export function unlock(fd: number): void;
}

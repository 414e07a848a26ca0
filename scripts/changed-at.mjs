import fs from 'node:fs';

/** 0 for a file that is missing. */
export const changedAt = (file) => fs.statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

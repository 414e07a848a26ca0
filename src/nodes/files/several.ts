/** Enough to overlap the waits for the disk, and a bound on open descriptors. */
const FILES_AT_ONCE = 8;

/** Works on a few at a time. After a failure no further one is begun, and those under way are waited for. */
export async function forEachFile<File>(files: File[], work: (file: File) => Promise<void>): Promise<void> {
  const waiting = files.values();
  const errors: unknown[] = [];
  const lane = async (): Promise<void> => {
    for (const file of waiting) {
      if (errors.length) return;
      await work(file).catch((error: unknown) => errors.push(error));
    }
  };
  await Promise.all(Array.from({ length: FILES_AT_ONCE }, lane));
  if (errors.length) throw errors[0];
}

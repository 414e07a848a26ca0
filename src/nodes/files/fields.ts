import { z } from 'zod';

/** A name may be a number, since YAML reads `2024` as one. */
export const columnNames = z
  .array(z.union([z.string(), z.number()]))
  .min(1)
  .refine((names) => new Set(names.map(String)).size === names.length, 'expected names that do not repeat');

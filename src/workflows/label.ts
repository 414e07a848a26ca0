import { SearchAttributeType, defineSearchAttributeKey } from '@temporalio/common';
import { upsertMemo, upsertSearchAttributes } from '@temporalio/workflow';
import { SEARCH_ATTRIBUTES, type RunMemo } from '../protocol/pipeline';

/** A Keyword may hold 2 KiB, and SQL visibility fewer than that. */
const LONGEST_KEYWORD = 200;

/** Says what a run is and how it ended, in the places that runs are listed from. */
export function label(memo: RunMemo, searchable = false): void {
  const { pipeline = '', ...rest } = memo;
  const labels = pipeline ? { ...rest, pipeline: [...pipeline].slice(0, LONGEST_KEYWORD).join('') } : memo;
  upsertMemo({ ...labels });
  if (!searchable) return;
  upsertSearchAttributes(
    (['pipeline', 'status'] as const).flatMap((field) => {
      const key = defineSearchAttributeKey(SEARCH_ATTRIBUTES[field], SearchAttributeType.KEYWORD);
      return labels[field] ? [{ key, value: labels[field] }] : [];
    }),
  );
}

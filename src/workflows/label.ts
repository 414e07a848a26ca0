import { SearchAttributeType, defineSearchAttributeKey } from '@temporalio/common';
import { upsertMemo, upsertSearchAttributes } from '@temporalio/workflow';
import { summaryOf } from '../protocol/ids';
import { SEARCH_ATTRIBUTES, type RunMemo } from '../protocol/pipeline';

/** Says what a run is and how it ended, in the places that runs are listed from. */
export function label(memo: RunMemo, searchable = false): void {
  const { pipeline = '', ...rest } = memo;
  const labels = pipeline ? { ...rest, pipeline: summaryOf(pipeline) } : memo;
  upsertMemo({ ...labels });
  if (!searchable) return;
  upsertSearchAttributes(
    (['pipeline', 'status'] as const).flatMap((field) => {
      const key = defineSearchAttributeKey(SEARCH_ATTRIBUTES[field], SearchAttributeType.KEYWORD);
      return labels[field] ? [{ key, value: labels[field] }] : [];
    }),
  );
}

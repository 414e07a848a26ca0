// How a run's items are asked for, and shown.

import type { Change } from '../../engine/loop/loop-record';
import type { Json, JsonObject } from '../../platform/values/value';
import type { NodeStatus } from './types';

export interface ItemFilter {
  /** Items that a Stop or a timeout interrupted are listed only when they are asked for. */
  status?: NodeStatus | 'interrupted';
  /** An index in the node's own loop. */
  index?: number;
  /** The lowest index of the outermost loop to read from. Nothing before it is read. */
  from?: number;
  /** The highest index of the outermost loop to read. */
  through?: number;
  /** Of an inner For-Each: how it fared as a whole for each item of the loop around it, in place of its own items. */
  asStep?: boolean;
  /** Only the items with this key. Their lines have `item`. */
  key?: string;
  /** An expression over `item`, `index` and `key`: only the items that satisfy it. Their lines have `item`. */
  where?: string;
  /** Only the items with this text, in any letter case, in their key, error or values. Their lines have `item`. */
  text?: string;
  /** Only the failures with this code. */
  code?: string;
  /** Only the failures of one group of `errors`: its `message`. */
  cause?: string;
  /** Only those with a write that was sent again although it may have taken effect. */
  resent?: boolean;
  /** Of a For-Each: an item in which an inner item failed has that one's `error` and `code`, and counts as a failure for `status` and `code`. */
  inside?: boolean;
  /** Gives every line its `item`, from the stored source. */
  withItems?: boolean;
}

/** The failures that have one cause. */
export interface ErrorGroup {
  node: string;
  code: string;
  /** With its numbers and quoted parts blanked. */
  message: string;
  count: number;
  /** The first item that failed so, by its index in its own loop. */
  firstIndex: number;
  /** In nested loops: that item's indexes from the outermost loop in. */
  firstPath?: number[];
  /** That item's whole message. */
  example: string;
}

/** What happened to one item, in a loop or in one node of its body. */
export interface ItemLine {
  index: number;
  /** In nested loops: the indexes from the outermost loop in, this one included. */
  path?: number[];
  status: NodeStatus | 'interrupted';
  /** Why it was skipped. */
  reason?: string;
  durationMs: number;
  attemptCount: number;
  error?: string;
  code?: string;
  /** Under the filter's `inside`: how many of its inner items failed, if it did not fail itself. */
  failedInside?: number;
  /** It ran past the item at which errors stopped the loop, and adds nothing to the result. */
  afterStop?: true;
  /** The node completed, and its `undo` then took that back. */
  undone?: true;
  /** A write was sent again although it may have taken effect. */
  resent?: true;
  /** A write got no answer, and a retry was told to take it as done. */
  settled?: true;
  /** In a loop that remembers. */
  change?: Change;
  /** Its result is that of an earlier call: its own, or another's with its key of `once`. */
  reused?: true;
  /** The branch that a `condition` or a `switch` took. */
  branch?: string;
  key?: string;
  /** For a failed item: names it and its run, so that `retry --items` corrects no other. */
  itemRef?: string;
  /** For a failed item, under `historyDetail: full`, and where the filter asks for it. */
  item?: Json;
  /** Under `historyDetail: full`. */
  output?: Json;
  /** What a step sent, if it failed or under `historyDetail: full`. A dry run adds `sent: false` to what it held back. */
  request?: JsonObject;
}

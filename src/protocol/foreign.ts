// A user's own activities and workflows may take and give anything, and have any name. So they are marked
// where Temporal records their start, and readers of a history look at nothing else to tell them from Fanfold's.

/** How the id of a user's activity begins. */
export const FOREIGN_ACTIVITY_ID = 'node:';

/** A memo field of a user's child workflow. It holds the name of the node that started it. */
export const FOREIGN_MEMO = 'fanfoldNode';

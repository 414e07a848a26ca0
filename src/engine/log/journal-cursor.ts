import type { JournalState } from '../loop/loop-record';
import type { Store } from '../../platform/store/store';
import { readJournal } from './journal';
import type { ItemRecord } from './records';

/** Further than this, reading on costs more than finding the page anew. */
const LONGEST_SKIP = 5000;

/** Finds a journal's records by index, unfinished ones too. It reads each page once if they are asked for in order. */
export class JournalCursor {
  private pages?: AsyncGenerator<ItemRecord[]>;
  /** Undefined once the journal is spent. */
  private page: ItemRecord[] | undefined;
  private position = 0;
  private asked = 0;

  constructor(
    private readonly store: Store,
    private readonly journal: JournalState,
  ) {}

  async at(index: number): Promise<ItemRecord | undefined> {
    if (!this.pages || index < this.asked || index > this.asked + LONGEST_SKIP) {
      this.pages = readJournal(this.store, this.journal, { from: index, unfinished: true });
      [this.page, this.position] = [[], 0];
    }
    this.asked = index;
    while (this.page) {
      while (this.page[this.position]?.index < index) this.position++;
      const record = this.page.at(this.position);
      if (record) return record.index === index ? record : undefined;
      [this.page, this.position] = [(await this.pages.next()).value as ItemRecord[] | undefined, 0];
    }
  }
}

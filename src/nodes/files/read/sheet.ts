import { LIMITS } from '../../../platform/values/limits';
import { isBlank } from '../../../platform/values/value';
import { fileError, quote, tooLarge } from '../errors';
import { columnOf, type Merges } from './merges';
import { numberReader } from './number-formats';
import type { Cell, Row, Source } from './source';
import { TextVisitor, isTrue, type Workbook } from './workbook';
import type { Attributes, Visitor } from './xml-parts';

const MOST_COLUMNS = 16_384;
/** What a run of text costs beyond its characters, so that a row of very many is too large as well. */
const RUN_LENGTH = 8;

/** Turns the XML of a worksheet into rows of cells. */
export class SheetVisitor implements Visitor {
  /** The rows that have ended, and are not empty. */
  readonly rows: Row[] = [];
  private readonly readers = new Map<string | number, (stored: string) => Cell>();
  private readonly value = new TextVisitor('v');
  private readonly inline = new TextVisitor('t');
  private inData = false;
  private row: Row = { line: 0, cells: [] };
  private rowLength = 0;
  private cell: Attributes = {};
  private column = -1;
  private isFormula = false;
  private isHidden = false;

  constructor(
    private readonly source: Source,
    private readonly workbook: Workbook,
    private readonly merges: Merges,
    private readonly place: (line: number) => string,
  ) {}

  open(name: string, attributes: Attributes): void {
    if (!(this.inData ||= name === 'sheetData')) return;
    this.value.open(name);
    this.inline.open(name);
    // A row or a cell without a position follows the one before it.
    const { r: position } = attributes;
    if (name === 'row') {
      this.row = { line: position ? Number(position) : this.row.line + 1, cells: [] };
      if (!(this.row.line > 0)) throw new Error(`a row is numbered ${quote(position!)}`);
      [this.column, this.rowLength] = [-1, 0];
      this.isHidden = isTrue(attributes.hidden);
      this.merges.enterRow(this.row.line);
    } else if (name === 'c') {
      [this.cell, this.isFormula] = [attributes, false];
      this.column = position ? columnOf(position) : this.column + 1;
      if (this.column < 0 || this.column >= MOST_COLUMNS)
        throw new Error(`row ${this.row.line} has a cell outside the sheet`);
    } else if (name === 'f') {
      this.isFormula = true;
    }
  }

  text(text: string): void {
    if (!this.inData) return;
    if ((this.rowLength += text.length + RUN_LENGTH) > LIMITS.valueBytes) {
      throw tooLarge(this.place(this.row.line), 'the row', 'Shorten its cells.');
    }
    this.value.text(text);
    this.inline.text(text);
  }

  close(name: string): void {
    if (!(this.inData &&= name !== 'sheetData')) return;
    this.value.close(name);
    this.inline.close(name);
    const { row } = this;
    const { skipRows = 0, hiddenRows } = this.source;
    if (name === 'c') {
      const isWanted =
        row.line > skipRows &&
        !(this.isHidden && hiddenRows === 'skip') &&
        !this.merges.covers(row.line, this.column);
      const [value, inline] = [this.value.take(), this.inline.take()];
      // Some writers repeat an inline string as the cell's value.
      const cell = !isWanted
        ? null
        : inline && (this.cell.t === 'inlineStr' || !value)
          ? inline
          : this.cellOf(value);
      if (cell !== null) row.cells[this.column] = cell;
    } else if (name === 'row' && !row.cells.every(isBlank)) {
      if (this.isHidden && !hiddenRows) {
        const advice = 'Set `hiddenRows: skip` to leave out such rows, or `hiddenRows: read` to read them.';
        throw fileError(this.place(row.line), `the row is hidden, by hand or by a filter. ${advice}`);
      }
      this.rows.push(row);
      this.row = { line: row.line, cells: [] };
    }
  }

  private cellOf(value: string): Cell {
    const { t: type = 'n', s: style = 0 } = this.cell;
    const isText = type === 'str' || type === 'inlineStr';
    const stored = isText ? value : value.trim();
    if (this.isFormula) this.checkCalculated(stored, type);
    if (!stored) return null;
    if (type === 'b') return isTrue(stored);
    if (type === 'n') return this.readerOf(this.workbook.formats[Number(style)] ?? 0)(stored);
    if (type !== 's') return stored;
    const shared = this.workbook.strings[Number(stored)] as string | undefined;
    if (shared === undefined) throw new Error(`row ${this.row.line} refers to a text that is missing`);
    return shared || null;
  }

  /** A program that cannot calculate saves nothing for a formula, or else 0. */
  private checkCalculated(stored: string, type: string): void {
    const isStandIn = this.workbook.awaitsCalculation && type !== 'b' && type !== 's' && Number(stored) === 0;
    if (stored ? !isStandIn : type === 'str') return;
    const problem = stored
      ? 'is saved as 0, in a workbook that is marked as not calculated'
      : 'has no saved result';
    const advice = 'Open the file in a spreadsheet and save it, so that it is calculated.';
    throw fileError(
      this.place(this.row.line),
      `the formula in column ${this.column + 1} ${problem}. ${advice}`,
    );
  }

  private readerOf(format: string | number): (stored: string) => Cell {
    let reader = this.readers.get(format);
    if (!reader)
      this.readers.set(
        format,
        (reader = numberReader(format, this.workbook.countsFrom1904, this.source.numbers)),
      );
    return reader;
  }
}

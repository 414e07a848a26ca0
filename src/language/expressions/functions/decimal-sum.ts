import Big from 'big.js';
import { finite } from '../expect';

/** A constructor of its own, so that this setting is nobody else's. */
const Decimal = Big();
Decimal.DP = 40;

const MILLION = 1e6;
/** A double holds any decimal of 15 digits, and the sum of two such integers. */
const MOST_MILLIONTHS = 1e15;

/** Adds numbers by their decimal digits, and rounds once, at the end. */
export class DecimalSum {
  /** Counts and prices are whole millionths, which add a hundred times faster than a Big. */
  private millionths = 0;
  private rest?: Big;

  /** Gives the number of digits that it took, beyond the quick way. */
  add(term: number): number {
    const scaled = Math.round(term * MILLION);
    const total = this.millionths + scaled;
    const isQuick = scaled / MILLION === term && Math.abs(scaled) < MOST_MILLIONTHS;
    if (isQuick && Math.abs(total) < MOST_MILLIONTHS) {
      this.millionths = total;
      return 0;
    }
    return this.addSlowly(term);
  }

  /** A double's exponent is bounded, and that bounds the digits of the sum. */
  addDigits(digits: string): number {
    const rough = finite(Number(digits));
    return this.addSlowly(rough === 0 ? 0 : digits);
  }

  private addSlowly(term: number | string): number {
    this.rest = this.exact().plus(term);
    this.millionths = 0;
    return this.rest.c.length;
  }

  total(): number {
    return this.rest ? this.exact().toNumber() : this.millionths / MILLION;
  }

  dividedBy(count: number): number {
    // Division keeps so many decimal places, so the point is moved out of its way.
    const sum = this.exact();
    return sum.times(`1e${-sum.e}`).div(count).times(`1e${sum.e}`).toNumber();
  }

  private exact(): Big {
    const { millionths, rest } = this;
    return rest && !millionths ? rest : new Decimal(`${millionths}e-6`).plus(rest ?? 0);
  }
}

import type { Path } from '../expressions/types';

const SEVERITIES = {
  INVALID: 'error',
  BAD_EXPRESSION: 'error',
  UNPAIRED_LOOP: 'error',
  NESTING_TOO_DEEP: 'disables',
  BLOCKING_NODE_IN_LOOP: 'disables',
  ORPHAN_IN_LOOP: 'warning',
  NO_EFFECT: 'warning',
  RUNS_AFTER_FAILED_LOOP: 'warning',
} as const;

export type FindingCode = keyof typeof SEVERITIES;

export interface Finding {
  /** For a pipeline, a `FindingCode`. Dataflow workflows have codes of their own. */
  code: string;
  severity: 'error' | 'disables' | 'warning';
  message: string;
  node?: string;
  /** Counted from 1, as is the column. Both are set whenever the source is text. */
  line?: number;
  column?: number;
}

export interface Position {
  line: number;
  column: number;
}

/** A place in the document. */
export interface Place {
  path: Path;
  node?: string;
  /** It is the key that is wrong, not its value. */
  atKey?: boolean;
}

export type Locate = (place: Place) => Position;

export function finding(code: FindingCode, message: string, position?: Position, node?: string): Finding {
  return { code, severity: SEVERITIES[code], message, ...(node !== undefined && { node }), ...position };
}

/** Gathers what the passes of the compiler find. */
export class Findings {
  private readonly found = new Map<string, Finding>();

  constructor(private readonly locate?: Locate) {}

  add(code: FindingCode, place: Place, message: string): void {
    const key = JSON.stringify([code, place.path, message]);
    this.found.set(key, finding(code, message, this.locate?.(place), place.node));
  }

  /** In the order of the text, if there is one. */
  list(): Finding[] {
    return [...this.found.values()].sort(
      (a, b) => (a.line ?? 0) - (b.line ?? 0) || (a.column ?? 0) - (b.column ?? 0),
    );
  }
}

/** `orders.yaml:7:5: error INVALID in "Each order": …`, on one line. */
export function formatFinding(
  { code, severity, message, node, line, column }: Finding,
  file?: string,
): string {
  const place = [file, line, column].filter((part) => part !== undefined).join(':');
  const where = node === undefined ? '' : ` in ${JSON.stringify(node)}`;
  const text = `${place && `${place}: `}${severity} ${code}${where}: ${message}`;
  return text.replace(/\p{Cc}+/gu, ' ');
}

/** `config.headers["x-id"]` */
export function formatPath(path: Path): string {
  const steps = path.map((step) =>
    typeof step === 'string' && /^[\w$]+$/.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`,
  );
  return steps.join('').replace(/^\./, '');
}

/** A heading and the first findings, short enough for a failure in Temporal. */
export function summarizeFindings(heading: string, findings: Finding[]): string {
  return [heading, ...findings.slice(0, 20).map((finding) => formatFinding(finding))].join('\n');
}

import { AccumulatorLog } from './accumulator-log';
import type { Kept } from './kept';
import { PipelineState } from './pipeline-state';
import { Permits } from './permits';
import { TokenVault } from './token-vault';

/** Every kind of thing that is kept between runs. The names are in histories, and must stay. */
export const KINDS = {
  accumulator: AccumulatorLog,
  state: PipelineState,
  permits: Permits,
  tokens: TokenVault,
} satisfies Record<string, new (state?: never) => Kept>;

export type Kind = keyof typeof KINDS;
type Of<K extends Kind> = InstanceType<(typeof KINDS)[K]>;
export type RequestTo<K extends Kind> = Parameters<Of<K>['apply']>[0];
export type AnswerFrom<K extends Kind> = ReturnType<Of<K>['apply']>;
export type QuestionTo<K extends Kind> = Of<K> extends { answer(question: infer Q): unknown } ? Q : never;
export type ViewOf<K extends Kind> = Of<K> extends { answer(question: never): infer V } ? V : never;

/** One kept thing, which all workers and clients of a deployment share. */
export interface Keeper<K extends Kind> {
  /** The first request brings the thing into being. One whose signal is aborted before it goes is not sent. */
  send(request: RequestTo<K>, signal?: AbortSignal): Promise<AnswerFrom<K>>;
  /** Undefined if nothing was ever sent to it. */
  ask(question: QuestionTo<K>, signal?: AbortSignal): Promise<ViewOf<K> | undefined>;
}

export interface Keepers {
  get<K extends Kind>(kind: K, ...name: string[]): Keeper<K>;
}

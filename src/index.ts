import type { PipelineSource } from './sdk/runs/types';
import type { ServeOptions, Server } from './apps/serve/options';
import type { Worker, WorkerOptions } from './worker';

export { z } from 'zod';
export { NotEnabledError, connect, validate } from './sdk/client';
export { aesGcmCodec, type AesGcmOptions } from './platform/codecs/aes-gcm';
export type {
  CarriedLine,
  Client,
  ConnectOptions,
  Finding,
  PipelineState,
  PruneOptions,
  PruneResult,
  RememberedLine,
  Run,
  ScheduleSummary,
  StateChange,
  Validation,
} from './sdk/client';
export type * from './sdk/runs/types';
export type * from './sdk/runs/frames';
export type * from './sdk/runs/item-lines';
export type {
  AuditEntry,
  Change,
  ConnectorsConfig,
  ErrorInfo,
  ExecutionStep,
  ExecutionTrace,
  Handler,
  HandlerContext,
  Message,
  TraceOptions,
} from './formats/dataflow';
export type { DataflowOptions, DataflowRun } from './sdk/client/dataflow';
export type { ForEachOptions } from './sdk/client/for-each';
export type { AsJson, ItemContext, ItemFunction } from './sdk/client/function-node';
export type { Pipeline, PipelineNode } from './sdk/client/pipeline-type';
export { simulate } from './sdk/simulation/simulate';
export type * from './sdk/simulation/types';
export { evaluateLogic } from './language/expressions/logic';
export { defineNode } from './nodes/define';
export type { Batch, NodeContext, NodeDefinition } from './nodes/define';
export type { Connection } from './nodes/connection';
export { sendRequest } from './nodes/http/request';
export type { HttpRequest, HttpResponse } from './nodes/http/request';
export type { Plugin } from './nodes/plugins';
export type { DataflowReport } from './formats/dataflow/protocol';
export type { ServeOptions, Server } from './apps/serve/options';
export { FanfoldError } from './platform/values/errors';
export type { Json } from './platform/values/value';
export type { ExecutionOptions, Worker, WorkerOptions } from './worker';

/** A worker for deployment. Temporal's worker package is slow to load, so only this call loads it. */
export async function createWorker(options?: WorkerOptions): Promise<Worker> {
  return (await import('./worker.js')).createWorker(options);
}

/** Creates or updates these pipelines' schedules, and serves their webhooks. On the embedded server it is their worker too. */
export async function serve(pipelines: PipelineSource[], options: ServeOptions = {}): Promise<Server> {
  return (await import('./apps/serve/index.js')).serve(pipelines, options);
}

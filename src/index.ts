import type { PipelineSource } from './runs/types';
import type { ServeOptions, Server } from './serve/options';
import type { Worker, WorkerOptions } from './worker';

export { z } from 'zod';
export { NotEnabledError, connect, validate } from './client';
export { aesGcmCodec, type AesGcmOptions } from './codecs/aes-gcm';
export type { Client, ConnectOptions, Finding, Run, Validation } from './client';
export type * from './runs/types';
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
} from './dataflow';
export type { DataflowOptions, DataflowRun } from './client/dataflow';
export type { ForEachOptions } from './client/for-each';
export type { ItemContext, ItemFunction } from './client/function-node';
export { evaluateLogic } from './expressions/logic';
export { defineNode } from './nodes/define';
export type { Batch, NodeContext, NodeDefinition } from './nodes/define';
export type { Connection } from './nodes/connection';
export { sendRequest } from './nodes/http/request';
export type { HttpRequest, HttpResponse } from './nodes/http/request';
export type { Plugin } from './nodes/plugins';
export type { DataflowReport } from './dataflow/protocol';
export type { ServeOptions, Server } from './serve/options';
export { FanfoldError } from './values/errors';
export type { Json } from './values/value';
export type { ExecutionOptions, Worker, WorkerOptions } from './worker';

/** A worker for deployment. Temporal's worker package is slow to load, so only this call loads it. */
export async function createWorker(options?: WorkerOptions): Promise<Worker> {
  return (await import('./worker.js')).createWorker(options);
}

/** Creates or updates these pipelines' schedules, and serves their webhooks. On the embedded server it is their worker too. */
export async function serve(pipelines: PipelineSource[], options: ServeOptions = {}): Promise<Server> {
  return (await import('./serve/index.js')).serve(pipelines, options);
}

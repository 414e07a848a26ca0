import { compileDataflow, parseSettings } from '../formats/dataflow';
import { Machine, type MachineHost } from '../formats/dataflow/machine';
import { assembleMessage, omittedFrom, traceOf } from '../formats/dataflow/recorder';
import { uuidV7 } from '../formats/dataflow/settings';
import { calloutAt, firstState, type Callout } from '../formats/dataflow/state';
import type { NodeRun } from '../engine/run';
import { summarizeFindings } from '../language/pipeline';
import type {
  DataflowInput,
  DataflowRecorded,
  DataflowRequest,
  Loaded,
  PackedReport,
  Saved,
  Turn,
} from '../formats/dataflow/protocol';
import type { Manifest } from '../protocol/pipeline';
import { materialize } from '../platform/values/collection';
import { FanfoldError, toFailure, type Failure } from '../platform/values/errors';
import type { Value } from '../platform/values/value';
import type { DataflowServices } from '../formats/dataflow/durable/services';
import type { Archive, LoadedRun } from '../formats/dataflow/durable/archive';
import { planFor } from '../formats/dataflow/durable/plan';
import { takeResults } from '../formats/dataflow/durable/results';

export { Archive } from '../formats/dataflow/durable/archive';
export { DataflowRegistry } from '../formats/dataflow/durable/nodes';

/** Built-ins hold the worker's thread, and no Stop is seen meanwhile. So a long run of them is done in slices. */
const SLICE_MS = 500;
const REPORT_INLINE_BYTES = 32 * 1024;

const LONGEST_TEXT = 2000;
const STOPPED: Failure = { code: 'STOPPED', message: 'The run was stopped.' };

/** The local activities of `runDataflow`. The calls between them are run by the engine's own activities. */
export function dataflowActivities(services: DataflowServices, archive: Archive) {
  const { store, secrets } = services;

  function hostFor({ id }: LoadedRun): MachineHost {
    return {
      secret: (name) => secrets.get(name),
      log: (level, line, place) =>
        services.log(level === 'trace' ? 'debug' : level, secrets.hideText(line), { run: id, ...place }),
      hide: (text) => secrets.hideText(text),
    };
  }

  async function jobFor(
    run: LoadedRun,
    callout: Callout,
    saved: Saved,
    place: string,
  ): Promise<Turn['next']> {
    const plan = planFor(callout, saved);
    const input = await store.page(callout.elements ?? null);
    // Idempotency keys are made from these, so each callout of a run gets keys of its own.
    const execution = `${run.execution}/${place}`;
    const manifest: Manifest = {
      id: run.id,
      execution,
      lineage: execution,
      startedAt: run.startedAt,
      pipeline: null,
      plan,
      input,
    };
    return { job: await store.write(manifest), node: plan.outline.graph[0] };
  }

  async function packedReport(id: string, saved: Saved, broken?: Failure): Promise<PackedReport> {
    const [run, state] = [await archive.run(saved.run), await archive.state(saved.state)];
    const records = await archive.records(saved.state);
    const failure = broken ?? state.failure;
    const cause = failure ?? (state.cursor.workflow < run.program.length ? STOPPED : undefined);
    const ended = records.errors.length ? 'completed_with_errors' : 'completed';
    const paged = async (list: unknown[]): Promise<Value> => store.collect([list as Value[]]);
    const message = assembleMessage(run, state.context, records);
    const trace = run.trace && traceOf(run, records, state.totals);
    const pack = <T>(value: object) => store.pack(value as T, REPORT_INLINE_BYTES);
    return {
      id,
      status: failure ? 'failed' : cause ? 'cancelled' : ended,
      error: cause?.message.slice(0, LONGEST_TEXT),
      code: cause?.code.slice(0, LONGEST_TEXT),
      message: await pack({
        ...message,
        audit_trail: await paged(message.audit_trail),
        errors: await paged(message.errors),
      }),
      trace: trace && (await pack({ ...trace, steps: await paged(trace.steps) })),
      omitted: omittedFrom(run, records),
    };
  }

  return {
    async loadDataflow(
      given: DataflowInput,
      start: Pick<Manifest, 'id' | 'execution' | 'startedAt'>,
    ): Promise<Loaded> {
      const request = given.packed ? await materialize(await store.unpack<Value>(given.packed)) : given;
      const { workflows, ...rest } = request as DataflowRequest;
      if (workflows === undefined)
        throw new FanfoldError(
          'INVALID',
          'runDataflow takes {workflows, message}, and was given no workflows.',
        );
      const { message, ...settings } = parseSettings(rest);
      const handlers = Object.keys(services.handlers);
      const { program, document, findings } = compileDataflow(workflows, {
        handlers,
        hasSecret: (name) => secrets.has(name),
        families: settings.operator_families,
      });
      if (!program) {
        throw new FanfoldError('INVALID', summarizeFindings('The workflows are refused.', findings));
      }
      const messageId = message.id ?? uuidV7(Date.parse(start.startedAt));
      const run = {
        ...start,
        ...settings,
        messageId,
        payload: message.payload,
        workflows: document!,
        handlers,
      };
      const [runKey, state] = await Promise.all([
        archive.saveRun(run),
        archive.saveFirst(firstState(message, run)),
      ]);
      return {
        turn: { run: runKey, state },
        name: program[0].id.slice(0, LONGEST_TEXT),
        searchable: await services.isSearchable(),
      };
    },

    /** Takes in what came of the last callout, and runs built-ins up to the next. After a Stop it only takes in. */
    async advanceDataflow(saved: Saved, called: NodeRun | null | undefined, stopped: boolean): Promise<Turn> {
      const [run, before] = [await archive.run(saved.run), await archive.state(saved.state)];
      const machine = new Machine(run.program, run, before, hostFor(run));
      const isWhole =
        !called || (await takeResults(store, machine, calloutAt(run.program, before.cursor), called));
      if (!isWhole && !stopped)
        machine.abandon(called.error ?? { code: 'STOPPED', message: 'A call was cancelled in Temporal.' });

      const until = performance.now() + SLICE_MS;
      const callout = stopped ? undefined : machine.advance(() => performance.now() > until);
      const now = { run: saved.run, state: await archive.saveNext(saved.state, machine) };
      const { workflow, phase, counter, step } = machine.state.cursor;
      const next = callout && (await jobFor(run, callout, now, [workflow, phase, counter, step].join('/')));
      return { ...now, next, done: machine.done || undefined };
    },

    /** A cancelled or failed workflow has no result, so the report is kept as this activity's. */
    async reportDataflow(
      id: string,
      saved: Saved,
      broken: Failure | null | undefined,
    ): Promise<DataflowRecorded> {
      const report = await packedReport(id, saved, broken ?? undefined).catch(
        (error: unknown): PackedReport => {
          // The report matters most when the store is what failed.
          const { code, message } = broken ?? toFailure(error);
          return { id, status: 'failed', error: message, code, message: null };
        },
      );
      return { kind: 'dataflowReport', report };
    },
  };
}

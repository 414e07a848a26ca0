import { Schedules, type ScheduleSummary } from '../../sdk/client/schedules';
import { Session } from '../../sdk/client/session';
import { plainLog } from '../../platform/hosting/logging';
import { openTarget } from '../../platform/hosting/target';
import { loadPlugins } from '../../nodes/plugins';
import { Registry } from '../../nodes/registry';
import type { PipelineSource } from '../../sdk/runs/types';
import { Secrets } from '../../engine/item/secrets';
import { messageOf } from '../../platform/values/errors';
import { readDeclarations, type Declaration } from './declarations';
import { listen, type Routes } from './listener';
import type { ServeOptions, Server } from './options';
import type { StartRun } from './webhook';
import { defaultEnvironment } from '../../sdk/client/validate';

const DEFAULT_PORT = 8278;
/** Senders commonly give up after 10 s, and an answer tells them more than silence. */
const TEMPORAL_TIMEOUT_MS = 8000;
const TROUBLE_REMINDER_MS = 30_000;

/** Opens all that serving needs. If a step fails, what was opened before it is closed again. */
export async function serve(pipelines: PipelineSource[], options: ServeOptions): Promise<Server> {
  const { host = '127.0.0.1', port = DEFAULT_PORT, plugins = [] } = options;
  const registry = new Registry((await loadPlugins(plugins)).nodes);
  const secrets = Secrets.fromEnvironment(process.env, options.secrets);
  const declarations = await readDeclarations(
    pipelines,
    registry,
    secrets,
    options.env ?? defaultEnvironment(),
  );

  const session = await Session.open(await openTarget(options), options);
  const { notify, server: embedded } = session.target;
  for (const warning of declarations.flatMap(({ warnings }) => warnings)) notify(warning);
  const parts: (() => Promise<unknown>)[] = [];
  let settle!: { resolve(): void; reject(error: unknown): void };
  const closed = new Promise<void>((resolve, reject) => (settle = { resolve, reject }));
  closed.catch(() => {});
  let closing: Promise<void> | undefined;
  // The requests and the items in flight share the time that is left.
  const close = (): Promise<void> =>
    (closing ??= Promise.allSettled(parts.map((closePart) => closePart()))
      .then(() => session.close())
      .finally(settle.resolve));

  try {
    if (!embedded) session.checkOptionsAreMoot();
    const listener = await listen(routesOf(session, declarations), host, port);
    parts.push(() => listener.close());

    if (embedded) {
      const { createWorker } = await import('../../worker.js');
      const log = options.log ?? plainLog(notify);
      const worker = await createWorker({ ...options, notify, log, temporalLogLevel: 'ERROR' });
      const running = worker.run();
      parts.push(() => (worker.shutdown(), running));
      // Webhooks must not go on being accepted for a worker that is gone.
      running.catch((error: unknown) => (settle.reject(error), close())).catch(() => {});
    } else await session.warnIfUnserved(session.target.taskQueue);

    const schedules: ScheduleSummary[] = [];
    for (const { text, plan, schedules: wanted } of declarations)
      schedules.push(...(await new Schedules(session).declare(text, plan, wanted)));
    const webhooks = declarations.flatMap(({ plan, webhooks: own }) =>
      [...own.keys()].map((path) => ({ pipeline: plan.outline.name, url: listener.url + path })),
    );
    return { url: listener.url, webhooks, schedules, closed, close };
  } catch (error) {
    await close();
    throw error;
  }
}

function routesOf(session: Session, declarations: Declaration[]): Routes {
  const { temporal, target } = session;
  const inTime = <T>(request: () => Promise<T>): Promise<T> =>
    temporal.withDeadline(Date.now() + TEMPORAL_TIMEOUT_MS, request);

  const routes: Routes['webhooks'] = new Map();
  for (const { text, plan, webhooks } of declarations) {
    const start: StartRun = async (id, input) => {
      const argument = await session.pipelineInput({ pipeline: text, input });
      const launch = { workflowType: 'runPipeline', id, name: plan.outline.name, argument };
      return inTime(() => session.startOn(target.taskQueue, launch));
    };
    for (const [path, webhook] of webhooks) routes.set(path, (delivery) => webhook.receive(delivery, start));
  }

  let quietUntil = 0;
  return {
    webhooks: routes,
    checkHealth: () => inTime(() => temporal.workflowService.getSystemInfo({})),
    onTrouble(error) {
      if (Date.now() < quietUntil) return;
      quietUntil = Date.now() + TROUBLE_REMINDER_MS;
      target.notify(`Webhooks are being answered with 503: ${messageOf((error as Error).cause ?? error)}`);
    },
  };
}

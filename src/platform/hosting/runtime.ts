import { IllegalStateError, type LogLevel as TemporalLevel } from '@temporalio/common';
import { DefaultLogger, Runtime, makeTelemetryFilterString } from '@temporalio/worker';
import type { LogLevel } from '../system/log-level';
import { cannotServe, formatAddress, type ListenAddress } from './address';
import { leastLevel, type Log } from './logging';

export interface RuntimeOptions {
  log: Log;
  /** The least level of Temporal's own lines that is logged. */
  level: TemporalLevel;
  metricsAddress?: ListenAddress;
}

/** Sets up Temporal's runtime, of which a process has one. One that the program set up itself is left as it is. */
export function installRuntime({ log, level, metricsAddress }: RuntimeOptions): Runtime {
  const least = leastLevel() === 'debug' ? 'DEBUG' : level;
  const bindAddress = metricsAddress && formatAddress(metricsAddress);
  try {
    return Runtime.install({
      // A Ctrl-C is a Stop, for which the worker must go on.
      shutdownSignals: [],
      logger: new DefaultLogger(least, (entry) =>
        log(
          entry.level === 'TRACE' ? 'debug' : (entry.level.toLowerCase() as LogLevel),
          entry.message,
          entry.meta,
        ),
      ),
      telemetryOptions: {
        logging: {
          forward: {},
          filter: makeTelemetryFilterString({ core: least === 'INFO' ? 'WARN' : least, other: 'ERROR' }),
        },
        metrics: bindAddress ? { prometheus: { bindAddress, countersTotalSuffix: true } } : undefined,
      },
    });
  } catch (error) {
    if (bindAddress) throw cannotServe('metrics', bindAddress, error);
    if (error instanceof IllegalStateError) return Runtime.instance();
    throw error;
  }
}

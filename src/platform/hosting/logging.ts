import { LOG_LEVELS, type LogLevel } from '../system/log-level';
import { FanfoldError } from '../values/errors';

export type Log = (level: LogLevel, message: string, fields?: Record<string, unknown>) => void;

export function leastLevel(): LogLevel {
  const level = (process.env.FANFOLD_LOG_LEVEL || 'info').toLowerCase() as LogLevel;
  if (LOG_LEVELS.includes(level)) return level;
  throw new FanfoldError(
    'USAGE',
    `FANFOLD_LOG_LEVEL is "${level}". It must be one of ${LOG_LEVELS.join(', ')}.`,
  );
}

/** Lines for a person at a terminal. */
export function plainLog(write: (line: string) => void): Log {
  const least = LOG_LEVELS.indexOf(leastLevel());
  return (level, message, { node, item, error } = {}) => {
    if (LOG_LEVELS.indexOf(level) < least) return;
    const index = item === undefined ? '' : ` [${String(item)}]`;
    const place = node === undefined ? '' : `${String(node)}${index}: `;
    const cause = error === undefined ? '' : `: ${String(error)}`;
    write(`${level}: ${place}${message}${cause}`);
  };
}

/** JSON Lines on standard error, for a deployed worker. */
export async function jsonLog(): Promise<Log> {
  const { pino, destination, stdSerializers } = await import('pino');
  const logger = pino(
    {
      level: leastLevel(),
      formatters: { level: (level) => ({ level }) },
      serializers: { error: stdSerializers.err },
      timestamp: pino.stdTimeFunctions.isoTime,
    },
    destination(2),
  );
  return (level, message, fields = {}) => logger[level](fields, '%s', message);
}

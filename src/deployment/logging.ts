import type { LogLevel } from '../nodes/define';
import { FanfoldError } from '../values/errors';

export type Log = (level: LogLevel, message: string, fields?: Record<string, unknown>) => void;

const LEVELS: LogLevel[] = ['debug', 'info', 'warn', 'error'];

export function leastLevel(): LogLevel {
  const level = (process.env.FANFOLD_LOG_LEVEL || 'info').toLowerCase() as LogLevel;
  if (LEVELS.includes(level)) return level;
  throw new FanfoldError('USAGE', `FANFOLD_LOG_LEVEL is "${level}". It must be one of ${LEVELS.join(', ')}.`);
}

/** Lines for a person at a terminal. */
export function plainLog(write: (line: string) => void): Log {
  const least = LEVELS.indexOf(leastLevel());
  return (level, message, { node, item, error } = {}) => {
    if (LEVELS.indexOf(level) < least) return;
    const place =
      node === undefined ? '' : `${String(node)}${item === undefined ? '' : ` [${String(item)}]`}: `;
    write(`${level}: ${place}${message}${error === undefined ? '' : `: ${String(error)}`}`);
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

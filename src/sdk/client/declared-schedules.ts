import { Findings, type Finding } from '../../language/pipeline/findings';
import type { PipelineDocument } from '../../language/pipeline/schema';
import { parseWithPositions } from '../../language/pipeline/text';
import { inputMistake } from '../../language/schemas/input';
import { namesADay, parseCron } from '../../platform/values/cron';
import type { Json } from '../../platform/values/value';
import type { ScheduleOptions } from '../runs/types';
import { idStem } from './ids';

/**
 * The schedules in a document that compiles, and what keeps them from being served. That is not for the compiler to
 * find, since it would keep the pipeline from running too, and some of it changes with the date.
 */
export function declaredSchedules(
  text: string,
  { name, input: schema, triggers = [] }: PipelineDocument,
): { schedules: ScheduleOptions[]; findings: Finding[] } {
  const found = new Findings((place) => parseWithPositions(text, 'jsonNumber').locate!(place));
  const schedules: ScheduleOptions[] = [];
  for (const [at, trigger] of triggers.entries()) {
    if (trigger.type !== 'schedule') continue;
    const id = trigger.id ?? `${idStem(name)}${schedules.length ? `-${schedules.length + 1}` : ''}`;
    const refuse = (why: string): void =>
      found.add('INVALID', { path: ['triggers', at] }, `The schedule "${id}" ${why}`);
    if (schedules.some((other) => other.id === id)) refuse('stands twice. Give one of them another id.');
    const misfit = inputMistake(schema as Json | undefined, trigger.input);
    if (misfit) refuse(`could start no run. ${misfit}`);
    // One whose last time was this year may still have that to catch up on.
    const { calendars, interval } = parseCron(trigger.cron, trigger.timezone);
    if (!interval && !calendars.some((calendar) => namesADay(calendar, new Date().getUTCFullYear())))
      refuse('names no time that is still to come.');
    schedules.push({ ...trigger, id });
  }
  return { schedules, findings: found.list() };
}

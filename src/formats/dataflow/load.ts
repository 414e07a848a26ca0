import type { z } from 'zod';
import {
  checkLogic,
  logicWarnings,
  secretNames,
  usesOperator,
  withFamilies,
  type OperatorFamily,
} from '../../language/expressions/logic';
import type { Path } from '../../language/expressions/types';
import { didYouMean } from '../../platform/values/suggest';
import { isJsonObject, type Json } from '../../platform/values/value';
import { BUILTINS } from './functions';
import { INTEGRATIONS } from './integrations';
import type { Program, Step, Task, Workflow } from './program';
import { Rule } from './rule';
import { forEachSchema, groupSchema, loopSchema, taskSchema, workflowSchema } from './schema';

const MOST_GROUP_DEPTH = 8;

export interface Issue {
  code: string;
  severity: 'error' | 'warning';
  message: string;
  /** The id of the step, or else of the workflow. */
  node?: string;
  path: Path;
}

/** What the worker has. Whatever is left out is not known here, and is not checked. */
export interface Provisions {
  handlers?: string[];
  hasSecret?(name: string): boolean;
  /** The run's operator families. By default all, with a warning where that matters. */
  families?: OperatorFamily[];
}

/** Whether a document is meant as dataflow workflows, rather than as a pipeline. */
export function isDataflow(document: unknown): boolean {
  return Array.isArray(document) || (isJsonObject(document) && 'tasks' in document && !('nodes' in document));
}

/** Reads a workflow or an array of them. There is a program unless an issue is an error. */
export function load(document: Json, provisions: Provisions = {}): { program?: Program; issues: Issue[] } {
  const loader = new Loader(provisions);
  const program = loader.program(document);
  const { issues } = loader;
  return issues.some(({ severity }) => severity === 'error') ? { issues } : { program, issues };
}

function pathText(path: Path): string {
  return path.map((key, at) => (typeof key === 'number' ? `[${key}]` : at ? `.${key}` : key)).join('');
}

const missingField: z.core.$ZodErrorMap = ({ code, input }) =>
  input === undefined && code !== 'custom' ? 'it is required' : undefined;

/** Every rule in a parsed value, with its place. */
function* rulesIn(value: unknown, path: Path): Generator<[Rule, Path]> {
  if (value instanceof Rule) return yield [value, path];
  if (typeof value !== 'object' || value === null) return;
  const members = value instanceof Map || Array.isArray(value) ? value.entries() : Object.entries(value);
  // Steps and inputs are raw JSON until their own turn comes.
  for (const [key, member] of members as Iterable<[string | number, unknown]>)
    if (member instanceof Rule || !['tasks', 'setup', 'function'].includes(key as string))
      yield* rulesIn(member, [...path, key]);
}

class Loader {
  readonly issues: Issue[] = [];
  private node?: string;
  private stepIds = new Set<string>();

  constructor(private readonly provisions: Provisions) {}

  program(document: Json): Program {
    const written = Array.isArray(document) ? document : [document];
    if (!written.length) this.note('INVALID_WORKFLOW', [], 'the list has no workflows');
    const ids = new Set<string>();
    const workflows = written.flatMap((each, at) => {
      const path = Array.isArray(document) ? [at] : [];
      const workflow = this.workflow(each, path);
      if (!workflow) return [];
      this.node = workflow.id;
      if (ids.has(workflow.id))
        this.note(
          'DUPLICATE_WORKFLOW_ID',
          [...path, 'id'],
          'an earlier workflow has this id; both will run',
          'warning',
        );
      ids.add(workflow.id);
      return [workflow];
    });
    return workflows.sort((a, b) => a.priority - b.priority);
  }

  private workflow(written: Json, path: Path): Workflow | undefined {
    this.enter(written);
    this.stepIds = new Set();
    const fields = this.parse(workflowSchema, written, path, 'INVALID_WORKFLOW');
    if (!isJsonObject(written)) return undefined;
    if (fields?.rollout && fields.rollout.bucket_start >= fields.rollout.bucket_end)
      this.note('EMPTY_ROLLOUT', [...path, 'rollout'], 'no routing bucket is in this range', 'warning');
    const { loop: writtenLoop = null, tasks } = written;
    const loop =
      writtenLoop === null
        ? undefined
        : this.parse(loopSchema, writtenLoop, [...path, 'loop'], 'INVALID_LOOP');
    const setup = this.steps(
      isJsonObject(writtenLoop) ? writtenLoop.setup : [],
      [...path, 'loop', 'setup'],
      0,
    );
    const steps = this.steps(tasks, [...path, 'tasks'], 0);
    return fields && { ...fields, loop, setup, steps };
  }

  private steps(written: Json | undefined, path: Path, depth: number): Step[] {
    if (!Array.isArray(written)) return [];
    return written.flatMap((step, at) => {
      const id = this.enter(step);
      if (id && this.stepIds.has(id))
        this.note(
          'DUPLICATE_STEP_ID',
          [...path, at, 'id'],
          `another step of this workflow has the id "${id}"`,
        );
      if (id) this.stepIds.add(id);
      return isJsonObject(step) && 'tasks' in step
        ? this.group(step, [...path, at], depth + 1)
        : this.task(step, [...path, at]);
    });
  }

  private group(written: Record<string, Json>, path: Path, depth: number): Step[] {
    if (depth > MOST_GROUP_DEPTH) {
      this.note('GROUP_TOO_DEEP', path, `groups nest at most ${MOST_GROUP_DEPTH} deep`);
      return [];
    }
    const group = this.parse(groupSchema, written, path, 'INVALID_GROUP');
    if (written.for_each != null)
      this.note('INVALID_FOR_EACH', [...path, 'for_each'], 'a group cannot fan out: put it on a task');
    if (written.continue_on_error === true)
      this.note(
        'NO_EFFECT',
        [...path, 'continue_on_error'],
        'it does nothing on a group: put it on the tasks',
        'warning',
      );
    const members = this.steps(written.tasks, [...path, 'tasks'], depth);
    if (!group) return [];
    const { condition, terminal } = group;
    return [{ kind: 'group', condition, span: members.length + 1 }, ...members, { kind: 'end', terminal }];
  }

  private task(written: Json, path: Path): Task[] {
    const fields = this.parse(taskSchema, written, path, 'INVALID_TASK');
    const fansOut = isJsonObject(written) && written.for_each != null;
    const for_each = fansOut
      ? this.parse(forEachSchema, written.for_each, [...path, 'for_each'], 'INVALID_FOR_EACH')
      : undefined;
    if (!fields) return [];

    const { name, input } = fields.function;
    const { handlers } = this.provisions;
    const builtin = BUILTINS.get(name);
    // dataflow-rs leaves the integrations' behaviour to the host, so a plugin may replace it.
    const declared = builtin ?? INTEGRATIONS.get(name);
    const integration = handlers?.includes(name) ? undefined : INTEGRATIONS.get(name);
    const config =
      declared && this.parse(declared.input, input, [...path, 'function', 'input'], 'INVALID_INPUT');
    if (builtin && fansOut) {
      const message = `"${name}" is built in, and only handlers and integrations fan out. Use JSONLogic's "map"`;
      this.note('INVALID_FOR_EACH', [...path, 'for_each'], message);
    }
    if (!declared && handlers && !handlers.includes(name)) {
      const hint = didYouMean(name, [...BUILTINS.keys(), ...INTEGRATIONS.keys(), ...handlers]);
      const message = `there is no function "${name}".${hint || ' Give its handler with --plugin.'}`;
      this.note('FUNCTION_NOT_FOUND', [...path, 'function', 'name'], message);
    }
    return [{ kind: 'task', ...fields, for_each, builtin, integration, config }];
  }

  private parse<Schema extends z.ZodType>(
    schema: Schema,
    value: Json,
    path: Path,
    code: string,
  ): z.output<Schema> | undefined {
    const { data, error } = schema.safeParse(value, { error: missingField });
    for (const issue of error?.issues ?? [])
      this.note(
        code,
        [...path, ...(issue.path as Path)],
        issue.message.replace(/^Invalid (input|option): /, ''),
      );
    for (const [rule, place] of rulesIn(data, path)) this.checkRule(rule, place);
    return data;
  }

  private checkRule(rule: Rule, path: Path): void {
    const { families } = this.provisions;
    const { source, recorded } = rule.keepTo(families);
    const problems = checkLogic(source);
    for (const problem of problems) this.note('INVALID_EXPRESSION', path, problem);
    if (problems.length) return;
    for (const warning of logicWarnings(source)) this.note('ESCAPED_KEY', path, warning, 'warning');
    if (!families) this.warnOfFamilies(source, path);
    if (recorded && usesOperator(source, 'secret'))
      return this.note('SECRET_RECORDED', path, 'its result would be recorded, so it cannot read a secret');
    for (const name of secretNames(source)) {
      if (this.provisions.hasSecret?.(name) === false)
        this.note(
          'UNKNOWN_SECRET',
          path,
          `the secret ${name} is not set: give the worker FANFOLD_SECRET_${name}`,
        );
    }
  }

  private warnOfFamilies(source: Json, path: Path): void {
    const used = new Map<string, OperatorFamily>();
    withFamilies(source, [], (operator, family) => used.set(operator, family));
    for (const [operator, family] of used) {
      const problem =
        `"${operator}" is an operator here, but data in a dataflow-rs that is built without ${family}. ` +
        `Write "$${operator}" for data, or name the families with --operator-families`;
      this.note('OPERATOR_FAMILY', path, problem, 'warning');
    }
  }

  /** Makes a workflow or a step the one that issues are about, and gives its id. */
  private enter(written: Json): string | undefined {
    return (this.node = isJsonObject(written) && typeof written.id === 'string' ? written.id : undefined);
  }

  private note(code: string, path: Path, problem: string, severity: Issue['severity'] = 'error'): void {
    const message = path.length ? `${pathText(path)}: ${problem}` : problem;
    this.issues.push({ code, severity, message, node: this.node, path });
  }
}

import variant from '@jitl/quickjs-singlefile-cjs-release-sync';
import { LRUCache } from 'lru-cache';
import {
  newQuickJSWASMModuleFromVariant,
  newVariant,
  type QuickJSContext,
  type QuickJSHandle,
} from 'quickjs-emscripten-core';
import { messageOf } from '../../platform/values/errors';
import { LIMITS } from '../../platform/values/limits';
import { PUT_LOOKUPS, answerFrom, type SharedLookup } from './lookups';
import type { ScriptCall, ScriptOutcome } from './messages';
import { Snapshots, type Snapshot } from './snapshot';

/** TypeScript declares WebAssembly only together with the DOM. */
declare const WebAssembly: { Memory: new (pages: { initial: number; maximum: number }) => Memory };
interface Memory {
  buffer: ArrayBuffer;
  grow(pages: number): number;
}

const WASM_PAGE_BYTES = 65_536;
const STACK_BYTES = 1024 * 1024;
const FILE = 'script';
const LINE = new RegExp(`[( ]${FILE}:(\\d+)`);
/** Code with none of these words is run as a plain function, which is much quicker. */
const MAY_WAIT = /\b(await|async|then|Promise|import)\b/;
const COMPILED_SCRIPTS = 32;

interface Compiled {
  /** The script's function, or else why there is none. */
  value: QuickJSHandle;
  isScript: boolean;
}

/** The part that runs inside. It holds on to what it needs, since a script may replace any built-in. */
const DRIVER = `(() => {
  const { parse, stringify } = JSON;
  const text = String;
  const NEVER_BARE = ['node', 'input', 'trigger', 'vars', 'execution'];
  const digits = (key, value) => (typeof value === 'bigint' ? text(value) : value);
  const putLookups = ${PUT_LOOKUPS};
  // As the item's prototype, it finds a column in any letter case, as templates do.
  const anyCase = new Proxy({}, {
    get(plain, name, item) {
      if (typeof name !== 'string' || name in plain || name === 'toJSON' || name === 'then') return plain[name];
      const alike = Object.keys(item).filter((key) => key.toLowerCase() === name.toLowerCase());
      return alike.length === 1 ? item[alike[0]] : undefined;
    },
  });
  const toJson = (result) => {
    try {
      return stringify(result) ?? 'null';
    } catch {
      return stringify(result, digits);
    }
  };
  const later = async (result) => toJson(await result);
  return {
    run(script, json, paths, ask) {
      const variables = parse(json);
      if (paths) putLookups(variables, parse(paths), ask);
      if (variables.item?.constructor === Object) Object.setPrototypeOf(variables.item, anyCase);
      for (const name in variables) {
        globalThis['$' + name] = variables[name];
        if (!NEVER_BARE.includes(name) && !(name in globalThis)) globalThis[name] = variables[name];
      }
      const result = script();
      return typeof result?.then === 'function' ? later(result) : toJson(result);
    },
    describe(error) {
      const isObject = typeof error === 'object' && error !== null;
      const message = isObject ? (error.message ?? stringify(error, digits)) : error;
      const fields = [error?.name ?? 'Error', message, error?.stack ?? '', error?.transient === true];
      return stringify({ __proto__: null, ...fields.map((field) => text(field)) });
    },
  };
})()`;

/**
 * One QuickJS context, whose memory is put back before every call to how it was when the script had just been
 * compiled. Nothing that a script did survives that (globals, prototypes, pending jobs, garbage), and it costs a small
 * copy where a new context would build every built-in again. For the same reason no handle is ever disposed of.
 */
export class Sandbox {
  /** False once the module's state outside its memory cannot be trusted, or its memory is worth giving back. */
  reusable = true;
  private deadline = Infinity;
  private timedOut = false;
  private exhausted = false;
  private lookups: SharedLookup[] = [];
  private readonly ask: QuickJSHandle;
  private readonly driver: { run: QuickJSHandle; describe: QuickJSHandle };
  private readonly snapshots: Snapshots;
  private readonly scripts = new LRUCache<string, Compiled & { restore: Snapshot }>({
    max: COMPILED_SCRIPTS,
  });

  static async open(): Promise<Sandbox> {
    // QuickJS's own limit does not count all that it allocates. Pages take no room until they are written.
    const pages = LIMITS.scriptMemoryBytes / WASM_PAGE_BYTES;
    const memory = new WebAssembly.Memory({ initial: pages, maximum: pages });
    const module = await newQuickJSWASMModuleFromVariant(newVariant(variant, { wasmMemory: memory }));
    return new Sandbox(module.newContext(), memory);
  }

  private constructor(
    private readonly context: QuickJSContext,
    memory: Memory,
  ) {
    // Without memory QuickJS may not even manage an error, so the sure sign is that it asked for more.
    memory.grow = () => {
      this.exhausted = true;
      throw new RangeError('out of memory');
    };
    context.runtime.setMaxStackSize(STACK_BYTES);
    context.runtime.setInterruptHandler(() => (this.timedOut ||= performance.now() > this.deadline));
    // The built-in generator's state would be put back too, and give every item the same numbers.
    const random = context.newFunction('random', () => context.newNumber(Math.random()));
    context.setProp(context.getProp(context.global, 'Math'), 'random', random);
    this.ask = context.newFunction('ask', (place, key?: QuickJSHandle) =>
      context.newString(
        answerFrom(
          this.lookups[context.getNumber(place)],
          key && (JSON.parse(context.getString(key)) as string),
        ),
      ),
    );
    const driver = context.unwrapResult(context.evalCode(DRIVER, 'driver', { type: 'global' }));
    this.driver = { run: context.getProp(driver, 'run'), describe: context.getProp(driver, 'describe') };
    this.snapshots = new Snapshots(memory.buffer);
  }

  run(call: ScriptCall): ScriptOutcome {
    this.deadline = performance.now() + call.timeoutMs;
    this.timedOut = false;
    let outcome: ScriptOutcome;
    try {
      outcome = this.execute(call);
    } catch (error) {
      // A trap, or an overflow of the thread's own stack, leaves the module in the middle of a call.
      this.reusable = false;
      outcome = threw(error instanceof RangeError ? 'stack overflow' : messageOf(error));
    }
    this.lookups = [];
    if (this.exhausted) this.reusable = false;
    if (this.exhausted && outcome.kind !== 'returned') return { kind: 'memory' };
    return this.timedOut || performance.now() > this.deadline ? { kind: 'timeout' } : outcome;
  }

  /** Puts the memory in the state in which the code has been compiled, and nothing has run. */
  private load(code: string): Compiled {
    const known = this.scripts.get(code);
    if (known) {
      known.restore();
      return known;
    }
    const { context } = this;
    let value!: QuickJSHandle;
    let isScript = false;
    const restore = this.snapshots.after(() => {
      // The declaration is hoisted above the `throw`, so nothing runs here even if the code closes its function early.
      // The code starts on the first line, so that line numbers are the user's.
      const source = `{ throw $script; ${MAY_WAIT.test(code) ? 'async' : ''} function $script() {${code}\n} }`;
      value = context.evalCode(source, FILE, { type: 'global' }).error!;
      isScript = context.typeof(value) === 'function';
    });
    if (restore && isScript) this.scripts.set(code, { value, isScript, restore });
    return { value, isScript };
  }

  private execute({ code, variables, lookups = [] }: ScriptCall): ScriptOutcome {
    const { context, driver } = this;
    this.lookups = lookups;
    const script = this.load(code);
    if (!script.isScript) return this.failure(script.value, code);
    const started = context.callFunction(
      driver.run,
      context.undefined,
      script.value,
      context.newString(variables),
      ...(lookups.length
        ? [context.newString(JSON.stringify(lookups.map(({ path }) => path))), this.ask]
        : []),
    );
    if (started.error) return this.failure(started.error, code);
    const jobs = context.runtime.hasPendingJob() ? context.runtime.executePendingJobs() : undefined;
    if (jobs?.error) return this.failure(jobs.error, code);
    const state = context.getPromiseState(started.value);
    if (state.type === 'rejected') return this.failure(state.error, code);
    if (state.type === 'pending') return threw('the script waits for a promise that nothing will settle');
    const json = context.getString(state.value);
    // No JSON is empty: there was no room to copy it out.
    return json ? { kind: 'returned', json } : { kind: 'memory' };
  }

  private failure(error: QuickJSHandle, code: string): ScriptOutcome {
    const { context, driver } = this;
    const described = context.callFunction(driver.describe, context.undefined, error);
    if (described.error) return threw('the script threw something that cannot be shown');
    const fields = JSON.parse(context.getString(described.value)) as Record<number, string>;
    const { 0: name, 1: message, 2: stack, 3: transient } = fields;
    if (name === 'InternalError' && /^(out of memory|string too long)$/.test(message))
      return { kind: 'memory' };
    return threw(
      `${name === 'Error' ? '' : `${name}: `}${message}${placeIn(code, stack)}`,
      transient === 'true',
    );
  }
}

function placeIn(code: string, stack: string): string {
  const line = Number(LINE.exec(stack)?.[1]);
  if (!line) return '';
  return line > code.split('\n').length ? ' (at the end of the code)' : ` (line ${line})`;
}

function threw(message: string, transient = false): ScriptOutcome {
  return { kind: 'threw', message, transient };
}

import { compileTemplate } from '../expressions/template';
import type { Path, Problem, Reference } from '../expressions/types';
import type { NodeDefinition } from '../../nodes/define';
import { fieldReferences } from '../../nodes/references';
import { didYouMean } from '../../platform/values/suggest';
import type { Json } from '../../platform/values/value';
import { bulkOf } from './bulk';
import { isInside, isLeftOut, loopsAround, placeOf, type Draft, type Drafts } from './draft';
import { RUN_VARIABLE, isInFinally } from './finally';
import { formatPath, type Findings } from './findings';
import { GLOBAL_VARIABLES, LOOP_VARIABLES, STATE_VARIABLE, declaredBy, variablesOf } from './placement';
import { PER_ITEM_FIELDS, standIn } from './loop-config';
import { Upstream } from './upstream';

/** What a config field, or a `when`, reads. */
export interface Usage {
  /** Absent for `when`. */
  field?: string;
  variables: Set<string>;
  nodes: Set<Draft>;
  references: Reference[];
  /** Where it is evaluated, if not at its own node. */
  reader?: Draft;
}

/** Finds what the templates of each node read, and reports what they cannot. */
export class UsageReader {
  private readonly upstream: Upstream;

  constructor(
    private readonly drafts: Drafts,
    private readonly findings: Findings,
  ) {
    this.upstream = new Upstream(drafts.all);
  }

  read(draft: Draft): Usage[] {
    const { type, config, when } = draft;
    const fields = Object.keys(config).filter((field) => type && Object.hasOwn(type.config.shape, field));
    const usages = fields.map((field) => {
      if (draft.kind !== 'loop' || !PER_ITEM_FIELDS.includes(field))
        return this.part(draft, config[field], field);
      const reader = standIn(draft, field);
      return { ...this.part(reader, config[field], field), reader };
    });
    const onceKey = draft.settings?.once?.key;
    if (onceKey !== undefined) usages.push(this.part(draft, onceKey, undefined, ['settings', 'once', 'key']));
    return when === undefined ? usages : [...usages, this.part(draft, when)];
  }

  private part(
    draft: Draft,
    value: Json,
    field?: string,
    place: Path = field ? ['config', field] : ['when'],
  ): Usage {
    const { references, problems } =
      field === undefined
        ? compileTemplate(value)
        : fieldReferences(draft.type as NodeDefinition, field, value);
    const usage: Usage = { field, variables: new Set(), nodes: new Set(), references };
    const isScript = field !== undefined && draft.type!.fields?.[field] === 'script';
    const report = ({ path, message }: Problem): void => {
      const whole: Path = [...place, ...path];
      this.findings.add('BAD_EXPRESSION', placeOf(draft, ...whole), `${formatPath(whole)}: ${message}`);
    };
    for (const problem of problems) report(problem);
    if (!references.length) return usage;

    const loopNames = loopsAround(draft).length
      ? [...LOOP_VARIABLES, ...Object.keys(variablesOf(draft))]
      : [];
    let readsAnyNode = false;
    for (const reference of references) {
      const { variable, member, bare, logic, path } = reference;
      const isGlobal =
        GLOBAL_VARIABLES.includes(variable) ||
        variable === STATE_VARIABLE ||
        (variable === RUN_VARIABLE && isInFinally(draft));
      const isKnown = loopNames.includes(variable) || (!bare && isGlobal);
      if (variable === 'rows' && !bare && field !== undefined && bulkOf(draft)) continue;
      let refusal: string | undefined;
      if (variable === '*') {
        for (const name of [...GLOBAL_VARIABLES, ...loopNames]) usage.variables.add(name);
        readsAnyNode = true;
      } else if (variable === 'secret' && !bare) {
        refusal = whyNoSecret(draft, field);
        if (!refusal && !isScript) usage.variables.add(variable);
      } else if (isKnown) {
        usage.variables.add(variable);
        if (variable === 'node' && member === undefined) readsAnyNode = true;
        else if (variable === 'node') refusal = this.readNode(draft, member!, usage);
      } else if (!logic && !isScript) {
        refusal = this.whyUnknown(reference, loopNames);
      }
      // A script is only searched for names, which may stand in a comment or be its own.
      if (refusal && !isScript) report({ path, message: refusal });
    }
    if (readsAnyNode) for (const node of this.upstream.of(draft)) usage.nodes.add(node);
    return usage;
  }

  /** Notes the read, or says why there can be none. */
  private readNode(reader: Draft, name: string, usage: Usage): string | undefined {
    const { byName } = this.drafts;
    const target = byName.get(name);
    if (!target) return `There is no node "${name}".${didYouMean(name, [...byName.keys()])}`;
    if (target.kind === 'loop' && target.end) {
      const instead = isInside(reader, target)
        ? 'Its item is $item'
        : `Its result is $node["${target.end.name}"]`;
      return `The For-Each "${name}" has no output of its own. ${instead}.`;
    }
    if (this.upstream.has(reader, target)) usage.nodes.add(target);
    else if (!isLeftOut(reader)) return `"${name}" is not upstream: this node does not wait for it to end.`;
  }

  private whyUnknown({ variable, bare }: Reference, loopNames: string[]): string {
    const written = bare ? variable : `$${variable}`;
    if (variable === 'secret' || GLOBAL_VARIABLES.includes(variable)) {
      return `Write $${variable}: only loop variables may go without the $.`;
    }
    if (LOOP_VARIABLES.includes(variable))
      return `${written} is out of scope: it exists only in a loop's body.`;
    const owner = this.drafts.all.find(
      (draft) => draft.kind === 'loop' && declaredBy(draft).some(({ name }) => name === variable),
    );
    if (owner) return `${written} is out of scope: it exists only in the body of "${owner.name}".`;
    if (variable === RUN_VARIABLE) return `${written} is out of scope: it exists only in finally, as $run.`;
    const known = [...loopNames, ...GLOBAL_VARIABLES, STATE_VARIABLE, 'secret'].map((name) => `$${name}`);
    return `Unknown variable ${written}.${didYouMean(`$${variable}`, known)}`;
  }
}

function whyNoSecret({ type }: Draft, field: string | undefined): string | undefined {
  if (field === undefined) return '$secret cannot be read in a condition.';
  if (type!.foreign)
    return `$secret cannot be read here, since the arguments are kept in Temporal's history. Let your own worker hold the secret.`;
  return type!.callsOut
    ? undefined
    : `$secret can be read only in nodes that call out, and ${type!.type} does not.`;
}

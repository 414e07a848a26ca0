import { typeOf } from '../../platform/values/collection';
import type { JsonObject } from '../../platform/values/value';
import { hasTemplate, isTemplate } from '../expressions/template';
import type { Path } from '../expressions/types';
import { ask, placeOf, type Draft, type Drafts } from './draft';
import { endReadIn, keptBy, misreadingOf, outputsRead, type Misreading } from './end-reads';
import { formatPath, type Findings } from './findings';
import type { Usage } from './usage';

/** Refuses what has the right shape, but can never do what it says. */
export function refuseFutile(draft: Draft, usages: Usage[], drafts: Drafts, findings: Findings): void {
  const { type, config } = draft;
  for (const [field, check] of Object.entries(type?.literals ?? {})) {
    const reason = field in config && ask(() => check!(config[field], config));
    if (reason)
      findings.add(
        'INVALID',
        placeOf(draft, 'config', field),
        `config.${field}: ${reason.replace(/\.$/, '')}.`,
      );
  }
  if (draft.kind === 'loop') checkSource(draft, findings);
  for (const usage of usages) checkEndReads(draft, usage, drafts, findings);

  for (const { from, on } of draft.kind === 'end' ? draft.edges : []) {
    if (on !== 'failure' || from.kind === 'loop') continue;
    const message = `after: "on: failure" straight into the End would hide the error of "${from.name}", and its item would count as a success. Lead it to a node that deals with the error, or take it out.`;
    findings.add('INVALID', placeOf(draft, 'after'), message);
  }
}

/** What `sourceArray` must be, by `iterate.by`. */
const SOURCES = new Map<unknown, string[]>([
  [undefined, ['array', 'object']],
  ['keys', ['object']],
  ['split', ['string']],
  ['column', ['array']],
  ['groups', ['array']],
]);

function checkSource(loop: Draft, findings: Findings): void {
  const { sourceArray: source = null, iterate = null } = loop.config;
  // A blank one has a finding of its own.
  const isBlank = source === null || (typeof source === 'string' && !source.trim());
  if (isBlank || isTemplate(source) || hasTemplate(iterate)) return;
  const wanted = SOURCES.get((iterate as JsonObject | null)?.by);
  if (!wanted || wanted.includes(typeOf(source))) return;
  const hint = typeof source === 'string' ? ' An expression goes between {{ and }}.' : '';
  const message = `config.sourceArray: expected a value of type ${wanted.join(' or ')}, found ${JSON.stringify(source).slice(0, 60)}.${hint}`;
  findings.add('INVALID', placeOf(loop, 'config', 'sourceArray'), message);
}

function checkEndReads(draft: Draft, usage: Usage, drafts: Drafts, findings: Findings): void {
  // A script is only searched for names, which may stand in a comment.
  if (usage.field !== undefined && draft.type!.fields?.[usage.field] === 'script') return;
  const report = (within: Path, { code, message }: Misreading): void => {
    const path = [...(usage.field === undefined ? ['when'] : ['config', usage.field]), ...within];
    findings.add(code, placeOf(draft, ...path), `${formatPath(path)}: ${message}`);
  };
  for (const reference of usage.references) {
    const misreading = reference.variable === 'node' && misreadingOf(reference, drafts);
    if (misreading) report(reference.path, misreading);
  }
  for (const read of outputsRead(draft, usage)) {
    const { loop } = endReadIn(read) ?? {};
    if (!loop || !read.path || !/^results?$/.test(read.fields[0]) || keptBy(loop).keepsResults) continue;
    const message = `"${loop.name}" keeps no results under resultMode: ${keptBy(loop).resultMode}, so this would be null. Give it resultMode: all.`;
    report(read.path, { code: 'BAD_EXPRESSION', message });
  }
}

import type { Registry } from '../../nodes/registry';
import { compile, parseText } from '../../pipeline';
import { isObject } from '../../values/collection';
import type { JsonObject } from '../../values/value';
import type { Design } from '../api';
import { Sketch } from './sketch';

export function designOf(text: string, registry: Registry): Design {
  const { enabled, findings } = compile(text, registry);
  const { value = null } = parseText(text);
  const design = { text, enabled, findings, diagram: new Sketch(value, registry).diagram };
  if (!isObject(value)) return design;
  const { nodes, ...document } = value as JsonObject;
  return { ...design, document };
}

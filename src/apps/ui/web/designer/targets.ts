import type { Json, JsonObject } from '../../../../platform/values/value';
import type { Path } from '../../api';
import type { Target } from './form';
import type { Session, TestOptions } from './session';

export function documentTarget(session: Session): Target {
  return {
    name: 'document',
    set: (path, value) => void session.edit([{ op: 'set', path, value }]),
    apply: (path, value) => session.applyEdits([{ op: 'set', path, value }]),
    rename: (path, name) => session.applyEdits([{ op: 'renameKey', path, name }]),
  };
}

export function testTarget(session: Session): Target {
  const set: Target['set'] = (path, value) =>
    session.setTest(withValue(session.state.test as Json, path, value) as TestOptions);
  return { name: 'test', set, apply: async (path, value) => set(path, value) };
}

function withValue(
  holder: Json | undefined,
  [key, ...rest]: Path,
  value: Json | undefined,
): Json | undefined {
  if (key === undefined) return value;
  if (typeof key === 'number') {
    const list = Array.isArray(holder) ? holder : [];
    const member = withValue(list[key], rest, value);
    return list.toSpliced(key, 1, ...(member === undefined ? [] : [member]));
  }
  const { [key]: old, ...others } = (holder ?? {}) as JsonObject;
  const member = withValue(old, rest, value);
  return member === undefined ? others : { ...others, [key]: member };
}

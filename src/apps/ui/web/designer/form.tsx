import { useId, useState, type ReactNode } from 'react';
import type { Json, JsonObject } from '../../../../platform/values/value';
import type { JsonSchema, Path } from '../../api';
import { Prose } from '../parts/controls';
import { looksLikeBrokenJson, textOfValue, valueOfText } from './field-text';
import {
  alternativesOf,
  asObject,
  asSchema,
  constantOf,
  entryOf,
  hasFields,
  objectBeside,
  straysOf,
  tagOf,
} from './schemas';
import { Select } from './select';
import { TextInput } from './text-input';

/** Where a form's values go. Undefined removes one. */
export interface Target {
  /** Tells its fields from those of other targets. */
  name: string;
  /** For a click, which waits for its turn. */
  set(path: Path, value: Json | undefined): void;
  /** For what was typed, which the session applies in its turn. */
  apply(path: Path, value: Json | undefined): Promise<void>;
  /** Gives the last key of a path another name. Like `apply`, it has its turn already. */
  rename?(path: Path, name: string): Promise<void>;
}

interface FormProps {
  /** Of an object. */
  schema: JsonSchema;
  value: Json | undefined;
  path: Path;
  target: Target;
  examples?: JsonObject;
}

interface FieldProps extends Omit<FormProps, 'examples'> {
  name: string;
  isRequired?: boolean;
  example?: Json;
}

/** Other parts of the document refer to these, so half of one must not be applied. */
const NAMES = ['name', 'after'];

/**
 * A field for each property of a JSON Schema. It checks nothing itself: the compiler's findings do.
 * A key that the schema refuses gets a field too, so that it can be removed.
 */
export function Form({ schema, value, path, target, examples }: FormProps): ReactNode {
  const object = asObject(value) ?? {};
  const { properties = {}, required = [], additionalProperties } = schema;
  return (
    <>
      {Object.entries(properties).map(([name, own]) => (
        <Field
          key={name}
          name={name}
          schema={asSchema(own)}
          value={Object.hasOwn(object, name) ? object[name] : undefined}
          path={[...path, name]}
          target={target}
          isRequired={required.includes(name)}
          example={examples?.[name]}
        />
      ))}
      {additionalProperties === false && (
        <Strays keys={straysOf(schema, value)} value={object} path={path} target={target} />
      )}
    </>
  );
}

interface StraysProps extends Pick<FormProps, 'path' | 'target'> {
  keys: string[];
  value: JsonObject;
}

export function Strays({ keys, value, path, target }: StraysProps): ReactNode {
  return keys.map((key) => (
    <div key={key} className="field stray">
      <span className="label">{key} does not belong here</span>
      <div className="buttons">
        <code className="grow">{JSON.stringify(value[key])}</code>
        <button aria-label={`Remove ${key}`} onClick={() => target.set([...path, key], undefined)}>
          Remove
        </button>
      </div>
    </div>
  ));
}

/** A template may stand for a whole list or object, and is then edited as text. */
function Field(props: FieldProps): ReactNode {
  const { schema, value } = props;
  const mayBeObject = value === undefined || asObject(value) !== undefined;
  if (mayBeObject && schema.properties) return <Group {...props} />;
  if (mayBeObject && tagOf(schema))
    return (
      <Fieldset {...props}>
        <Variants {...props} />
      </Fieldset>
    );
  if (mayBeObject && hasFields(entryOf(schema))) return <Entries {...props} />;
  if ((mayBeObject || typeof value === 'boolean') && objectBeside('boolean', schema))
    return <Switch {...props} />;
  const mayBeList = value === undefined || Array.isArray(value);
  return mayBeList && hasFields(asSchema(schema.items)) ? <Rows {...props} /> : <Leaf {...props} />;
}

function Leaf({ name, schema, value, path, target, isRequired, example }: FieldProps): ReactNode {
  const id = useId();
  // A boolean that is required is a condition, and so mostly a template.
  const choices =
    (schema.enum as Json[] | undefined) ??
    (schema.type === 'boolean' && !isRequired ? [true, false] : undefined);
  const takesOnlyText = schema.type === 'string' && typeof value !== 'object';
  const fallback = schema.default as Json | undefined;
  const text = textOfValue(value, takesOnlyText);
  const field = JSON.stringify([target.name, path]);

  return (
    <div className="field">
      <label htmlFor={id} className={isRequired ? 'required' : undefined}>
        {schema.title ?? name}
      </label>
      {choices && !(JSON.stringify(value) ?? '').match(/\{\{|\$logic/) ? (
        <Select
          id={id}
          field={field}
          label={name}
          aria-describedby={`${id}-hint`}
          value={value === undefined ? '' : JSON.stringify(value)}
          apply={(chosen) => target.apply(path, valueOfText(chosen, false))}
        >
          <option value="">{fallback === undefined ? 'Not set' : `Default (${String(fallback)})`}</option>
          {[...new Set([...choices, ...(value === undefined ? [] : [value])])].map((choice) => (
            <option key={String(choice)} value={JSON.stringify(choice)}>
              {String(choice)}
            </option>
          ))}
        </Select>
      ) : (
        <TextInput
          id={id}
          field={field}
          label={name}
          aria-describedby={`${id}-hint`}
          aria-required={isRequired}
          isMultiline={
            (name === 'code' && isRequired) || (name === 'query' && takesOnlyText) || text.includes('\n')
          }
          placeholder={textOfValue(fallback ?? (isRequired ? example : undefined), takesOnlyText)}
          value={text}
          isUnfinished={(typed) => NAMES.includes(name) || looksLikeBrokenJson(valueOfText(typed, false))}
          apply={(typed) => target.apply(path, valueOfText(typed, takesOnlyText))}
        />
      )}
      <small id={`${id}-hint`}>
        {!takesOnlyText && looksLikeBrokenJson(value) && (
          <span className="warn">This is not JSON, so it is taken as text. </span>
        )}
        <Prose text={schema.description} />
      </small>
    </div>
  );
}

function Fieldset({ name, schema, children }: FieldProps & { children: ReactNode }): ReactNode {
  return (
    <fieldset>
      <legend>{schema.title ?? name}</legend>
      <small>
        <Prose text={schema.description} />
      </small>
      {children}
    </fieldset>
  );
}

/** Clearing the last member of an object or a list removes the whole. */
function tidying({ target, path: own, value }: FieldProps): Target {
  const placeOf = (path: Path, given: Json | undefined): Path => {
    const isLast = Object.keys(value ?? {}).every((key) => key === String(path.at(-1)));
    return given === undefined && path.length === own.length + 1 && isLast ? own : path;
  };
  return {
    ...target,
    set: (path, given) => target.set(placeOf(path, given), given),
    apply: (path, given) => target.apply(placeOf(path, given), given),
  };
}

function Group(props: FieldProps): ReactNode {
  const schema = props.value === undefined ? { ...props.schema, required: [] } : props.schema;
  return (
    <Fieldset {...props}>
      <Form {...props} schema={schema} target={tidying(props)} />
    </Fieldset>
  );
}

/** On or off, with options while it is on. */
function Switch(props: FieldProps): ReactNode {
  const { schema, value } = props;
  return (
    <>
      <Leaf {...props} schema={{ type: 'boolean', description: schema.description }} value={value && true} />
      {value && (
        <fieldset>
          <Form {...props} schema={objectBeside('boolean', schema)!} />
        </fieldset>
      )}
    </>
  );
}

function Variants(props: FormProps): ReactNode {
  const { schema, value, path, target } = props;
  const tag = tagOf(schema)!;
  const chosen = asObject(value)?.[tag];
  const variant = alternativesOf(schema).find((each) => constantOf(each, tag) === chosen);
  const { [tag]: own, ...properties } = variant?.properties ?? {};
  const { [tag]: _, ...rest } = asObject(value) ?? {};
  const choices = alternativesOf(schema).map((each) => constantOf(each, tag) as string);
  const choose: Target['apply'] = (_, given) =>
    target.apply(path, given === undefined ? given : { [tag]: given });
  return (
    <>
      <Leaf
        name={tag}
        schema={{ enum: choices, description: asSchema(own).description }}
        value={chosen}
        path={[...path, tag]}
        target={{ ...target, apply: choose }}
      />
      <Form {...props} schema={{ ...variant, properties }} value={rest} />
    </>
  );
}

/** A member of a list, or an entry with a name of the user's choice. */
function Member({ label, isNamed, ...props }: FormProps & { label: string; isNamed?: boolean }): ReactNode {
  const { target, path } = props;
  return (
    <div className="row" role="group" aria-label={label}>
      {isNamed && !target.rename && <strong>{label}</strong>}
      {isNamed && target.rename && (
        <TextInput
          aria-label={`Name of ${label}`}
          className="entry-name"
          field={JSON.stringify([target.name, 'key', path])}
          label="name"
          value={label}
          isUnfinished={() => true}
          apply={(name) => target.rename!(path, name.trim())}
        />
      )}
      {props.schema.properties ? <Form {...props} /> : <Variants {...props} />}
      <button onClick={() => target.set(path, undefined)}>Remove this one</button>
    </div>
  );
}

function Rows(props: FieldProps): ReactNode {
  const { name, schema, value = [], path, target } = props;
  const rows = value as Json[];
  const members = rows.map((row, at) => (
    <Member
      key={at}
      label={`${name} ${at + 1}`}
      schema={asSchema(schema.items)}
      value={row}
      path={[...path, at]}
      target={props.isRequired ? target : tidying(props)}
    />
  ));
  const add = <button onClick={() => target.set([...path, rows.length], {})}>Add to {name}</button>;
  return (
    <Fieldset {...props}>
      {members}
      {add}
    </Fieldset>
  );
}

function Entries(props: FieldProps): ReactNode {
  const { name, schema, value = {}, path, target } = props;
  const [key, setKey] = useState('');
  const members = Object.entries(value as JsonObject).map(([label, entry], at) => (
    <Member
      key={at}
      label={label}
      isNamed
      schema={entryOf(schema)}
      value={entry}
      path={[...path, label]}
      target={tidying(props)}
    />
  ));
  const add = (
    <div className="buttons">
      <input
        className="grow"
        aria-label={`New name in ${name}`}
        placeholder="A name"
        value={key}
        onChange={(event) => setKey(event.target.value)}
      />
      <button
        disabled={!key.trim() || Object.hasOwn(value as JsonObject, key.trim())}
        onClick={() => {
          target.set([...path, key.trim()], {});
          setKey('');
        }}
      >
        Add to {name}
      </button>
    </div>
  );
  return (
    <Fieldset {...props}>
      {members}
      {add}
    </Fieldset>
  );
}

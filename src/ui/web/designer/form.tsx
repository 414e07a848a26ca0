import { useId, type ReactNode } from 'react';
import type { Json, JsonObject } from '../../../values/value';
import type { JsonSchema, Path } from '../../api';
import { looksLikeBrokenJson, textOfValue, valueOfText } from './field-text';
import { TextInput } from './text-input';

/** Undefined removes the value. */
type Setter = (path: Path, value: Json | undefined) => Promise<unknown>;

interface FormProps {
  /** Of an object. */
  schema: JsonSchema;
  value: Json | undefined;
  examples?: JsonObject;
  onSet: Setter;
}

interface FieldProps {
  name: string;
  schema: JsonSchema;
  value: Json | undefined;
  isRequired?: boolean;
  example?: Json;
  onSet: Setter;
}

/** An object's schema with only these of its properties, in this order. */
export function pick(schema: JsonSchema, names: string[]): JsonSchema {
  return { ...schema, properties: Object.fromEntries(names.map((name) => [name, schema.properties![name]])) };
}

function asObject(value: Json | undefined): JsonObject | undefined {
  const isObject = typeof value === 'object' && value !== null && !Array.isArray(value);
  return isObject && !Object.hasOwn(value, '$logic') ? value : undefined;
}

/** A field for each property of a JSON Schema. It checks nothing itself: the compiler's findings do. */
export function Form({
  schema: { properties = {}, required = [] },
  value,
  examples,
  onSet,
}: FormProps): ReactNode {
  const object = asObject(value) ?? {};
  return Object.entries(properties).map(([name, schema]) => (
    <Field
      key={name}
      name={name}
      schema={typeof schema === 'object' ? schema : {}}
      value={Object.hasOwn(object, name) ? object[name] : undefined}
      isRequired={required.includes(name)}
      example={examples?.[name]}
      onSet={(path, given) => onSet([name, ...path], given)}
    />
  ));
}

/** A template may stand for a whole list or object, and is then edited as text. */
function Field(props: FieldProps): ReactNode {
  const { schema, value } = props;
  const mayBeObject = value === undefined || asObject(value) !== undefined;
  if (schema.properties && mayBeObject) return <Group {...props} />;
  if (schema.oneOf && mayBeObject && tagOf(schema)) return <Variants {...props} />;
  const hasRows = (schema.items as JsonSchema | undefined)?.properties !== undefined;
  return hasRows && (value === undefined || Array.isArray(value)) ? <Rows {...props} /> : <Leaf {...props} />;
}

function Leaf({ name, schema, value, isRequired, example, onSet }: FieldProps): ReactNode {
  const id = useId();
  // A boolean that is required is a condition, and so mostly a template.
  const choices =
    (schema.enum as Json[] | undefined) ??
    (schema.type === 'boolean' && !isRequired ? [true, false] : undefined);
  const takesOnlyText = schema.type === 'string' && typeof value !== 'object';
  const fallback = schema.default as Json | undefined;
  const isChoice = choices && (value === undefined || choices.includes(value));

  return (
    <div className="field">
      <label htmlFor={id} className={isRequired ? 'required' : undefined}>
        {name}
      </label>
      {isChoice ? (
        <select
          id={id}
          aria-describedby={`${id}-hint`}
          value={value === undefined ? '' : JSON.stringify(value)}
          onChange={({ target }) => void onSet([], valueOfText(target.value, false))}
        >
          <option value="">{fallback === undefined ? 'Not set' : `Default (${String(fallback)})`}</option>
          {choices.map((choice) => (
            <option key={String(choice)} value={JSON.stringify(choice)}>
              {String(choice)}
            </option>
          ))}
        </select>
      ) : (
        <TextInput
          id={id}
          aria-describedby={`${id}-hint`}
          aria-required={isRequired}
          isMultiline={
            (name === 'code' && isRequired) ||
            (name === 'query' && takesOnlyText) ||
            textOfValue(value, takesOnlyText).includes('\n')
          }
          placeholder={textOfValue(fallback ?? (isRequired ? example : undefined), takesOnlyText)}
          value={textOfValue(value, takesOnlyText)}
          isUnfinished={(text) => looksLikeBrokenJson(valueOfText(text, false))}
          onCommit={(text) => onSet([], valueOfText(text, takesOnlyText))}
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
      <legend>{name}</legend>
      <small>
        <Prose text={schema.description} />
      </small>
      {children}
    </fieldset>
  );
}

function Group(props: FieldProps): ReactNode {
  const { schema, value, onSet } = props;
  const keys = Object.keys(asObject(value) ?? {});
  // Clearing its last field removes the object itself.
  const set: Setter = (path, given) =>
    onSet(
      given === undefined && path.length === 1 && keys.every((key) => key === path[0]) ? [] : path,
      given,
    );
  return (
    <Fieldset {...props}>
      <Form schema={value === undefined ? { ...schema, required: [] } : schema} value={value} onSet={set} />
    </Fieldset>
  );
}

/** The property whose constant tells the members of a union apart. */
function tagOf({ oneOf = [] }: JsonSchema): string | undefined {
  return Object.keys(oneOf[0]?.properties ?? {}).find((key) =>
    oneOf.every((each) => constantOf(each, key) !== undefined),
  );
}

function constantOf({ properties }: JsonSchema, key: string): Json | undefined {
  return (properties?.[key] as JsonSchema | undefined)?.const;
}

function Variants(props: FieldProps): ReactNode {
  const { schema, value, onSet } = props;
  const tag = tagOf(schema)!;
  const chosen = asObject(value)?.[tag];
  const variant = schema.oneOf!.find((each) => constantOf(each, tag) === chosen);
  const { [tag]: own, ...properties } = variant?.properties ?? {};
  const choices = schema.oneOf!.map((each) => constantOf(each, tag) as string);
  return (
    <Fieldset {...props}>
      <Leaf
        name={tag}
        schema={{ enum: choices, description: (own as JsonSchema | undefined)?.description }}
        value={chosen}
        onSet={(_, given) => onSet([], given === undefined ? undefined : { [tag]: given })}
      />
      <Form schema={{ ...variant, properties }} value={value} onSet={onSet} />
    </Fieldset>
  );
}

function Rows(props: FieldProps): ReactNode {
  const { name, schema, value = [], onSet } = props;
  const rows = value as Json[];
  return (
    <Fieldset {...props}>
      {rows.map((row, at) => (
        <div key={at} className="row" role="group" aria-label={`${name} ${at + 1}`}>
          <Form
            schema={schema.items as JsonSchema}
            value={row}
            onSet={(path, given) => onSet([at, ...path], given)}
          />
          <button onClick={() => void onSet([at], undefined)}>Remove this one</button>
        </div>
      ))}
      <button onClick={() => void onSet([rows.length], {})}>Add to {name}</button>
    </Fieldset>
  );
}

/** Descriptions mark their code with backticks. */
export function Prose({ text = '' }: { text?: string }): ReactNode {
  return text.split('`').map((part, at) => (at % 2 ? <code key={at}>{part}</code> : part));
}

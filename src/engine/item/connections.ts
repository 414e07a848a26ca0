import { openConnection } from '../../nodes/connections/open';
import { connectionSchema } from '../../nodes/connections/schema';
import type { Plan } from '../plan';
import { compileTemplate } from '../../language/expressions/template';
import type { Reference, Variables } from '../../language/expressions/types';
import type { Connection } from '../../nodes/connection';
import { materialize } from '../../platform/values/collection';
import { FanfoldError, messageOf } from '../../platform/values/errors';
import { didYouMean } from '../../platform/values/suggest';
import type { Json, JsonObject, Value } from '../../platform/values/value';
import type { Services } from './services';

/** The connections of one run's document, each opened on first use. */
export class Connections {
  private readonly opened = new Map<string, Promise<Connection>>();
  private readonly written: Map<string, JsonObject>;

  constructor(
    private readonly plan: Plan,
    private readonly services: Services,
  ) {
    this.written = new Map(Object.entries(plan.connections ?? {}));
  }

  get(name: string): Promise<Connection> {
    let connection = this.opened.get(name);
    if (connection) return connection;
    connection = this.open(name);
    if (this.written.has(name)) this.opened.set(name, connection);
    return connection;
  }

  /** What the connection that a config field names may read. A template may name any of them. */
  references(field: Json): Reference[] {
    return compileTemplate(this.written.get(field as string) ?? [...this.written.values()]).references;
  }

  /** The connection that a config field names, if any: as it is evaluated, and again with its secrets masked. */
  async realAndMasked(name: Value | undefined): Promise<Json[][]> {
    const written = this.written.get(name as string);
    if (!written) return [];
    // One that cannot be evaluated has sent nothing.
    return Promise.all([this.evaluate(written), this.evaluate(written, () => '***')]).then(
      (pair) => [pair],
      () => [],
    );
  }

  private async open(name: string): Promise<Connection> {
    const { environment, secrets, transport } = this.services;
    const refuse = (why: string): never => {
      throw new FanfoldError('EXPRESSION', `the connection "${name}" ${why}`, { noEffect: true });
    };
    const written =
      this.written.get(name) ??
      refuse(`is not in the document.${didYouMean(name, [...this.written.keys()])}`);
    const evaluated = await this.evaluate(written).catch((error) =>
      refuse(`cannot be used: ${messageOf(error)}`),
    );
    const { data, error } = connectionSchema.safeParse(evaluated);
    const settings =
      data ??
      refuse(
        `cannot be used: ${error.issues.map(({ path, message }) => `${path.join('.')}: ${message}`).join('; ')}`,
      );
    return (transport?.openConnection ?? openConnection)(environment, name, settings, secrets.learn);
  }

  private async evaluate({ url, ...rest }: JsonObject, secret?: Variables['secret']): Promise<Json> {
    const { store, secrets } = this.services;
    const variables: Variables = {
      get: (name) => (name === 'vars' ? this.plan.vars : name === '*' ? { vars: this.plan.vars } : null),
      secret: secret ?? ((name) => secrets.get(name)),
      collect: (pages) => store.collect(pages),
    };
    return materialize({
      url: await compileTemplate(url, { url: true }).evaluate(variables),
      ...((await compileTemplate(rest).evaluate(variables)) as JsonObject),
    });
  }
}

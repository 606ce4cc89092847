import {
  type GraphQLSchema,
  Kind,
  type OperationDefinitionNode,
  print,
  TypeInfo,
  visit,
  visitWithTypeInfo,
} from 'graphql';
import { anonymous, type Permissions } from '../../features/access/caller.ts';
import { digest } from '../../lib/digest.ts';
import type { Operation } from './documents.ts';

export interface Rendered {
  json: Buffer;
  hasErrors: boolean;
}

type Shared = Buffer | Promise<Buffer | undefined>;

/** How long a result is kept. Its relations are as old as it is, and a stalled reader must not pin it in memory. */
const KEEP_MS = 1000;

/**
 * The JSON of each batch's result, made once for all subscribers who ask the same of it with the same permissions.
 * A result with errors is not shared, since its errors name one request.
 */
export class SharedResults {
  readonly #shapes = new WeakMap<OperationDefinitionNode, { text: string; variables: string[] }>();
  readonly #forgetter = setInterval(() => this.#forget(), KEEP_MS).unref();
  #results = new WeakMap<object, Map<string, Shared>>();

  constructor(private readonly schema: GraphQLSchema) {}

  /** A key that is equal for subscribers who may share a result. `values` are the variables, with their defaults. */
  keyFor(operation: Operation, values: Record<string, unknown>, permissions: Permissions): string {
    const { text, variables } = this.#shapeOf(operation);
    return digest(
      JSON.stringify([text, variables.map((name) => [name in values, values[name]]), anonymous(permissions)]),
    );
  }

  /** The result that another subscriber has made or is making. The promise gives nothing if that result has errors. */
  find(batch: object, key: string): Shared | undefined {
    return this.#results.get(batch)?.get(key);
  }

  /** Gives the JSON of `rendering`, and shares it with other subscribers unless a result is already shared. */
  async offer(batch: object, key: string, rendering: Promise<Rendered>): Promise<Buffer> {
    const results = this.#results.get(batch) ?? new Map<string, Shared>();
    this.#results.set(batch, results);
    if (!results.has(key)) {
      const shared = rendering.then(({ json, hasErrors }) => (hasErrors ? undefined : json));
      results.set(key, shared);
      const json = await shared;
      if (json) results.set(key, json);
    }
    return (await rendering).json;
  }

  close(): void {
    clearInterval(this.#forgetter);
  }

  #forget(): void {
    this.#results = new WeakMap();
  }

  /** The root field's arguments only chose the batches, so subscribers with different cursors still share. */
  #shapeOf({ document, definition }: Operation) {
    const known = this.#shapes.get(definition);
    if (known) return known;
    const variables = new Set<string>();
    const types = new TypeInfo(this.schema);
    const definitions = [definition, ...document.definitions.filter(({ kind }) => kind === Kind.FRAGMENT_DEFINITION)];
    const stripped = visit(
      { ...document, definitions },
      visitWithTypeInfo(types, {
        VariableDefinition: () => null,
        Argument: () =>
          !types.getDirective() && types.getParentType() === this.schema.getSubscriptionType() ? null : undefined,
        Variable: ({ name }) => void variables.add(name.value),
      }),
    );
    const shape = { text: digest(print(stripped)), variables: [...variables] };
    this.#shapes.set(definition, shape);
    return shape;
  }
}

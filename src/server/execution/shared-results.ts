import {
  type ExecutionResult,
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
import { codeOf } from '../errors.ts';
import type { Operation } from './operation.ts';

/** Equal for subscribers who may share a result. Errors point into a document, so to share them its text must be equal. */
interface Keys {
  plain: string;
  withErrors: string;
}

type Shared = Promise<ExecutionResult | undefined>;

/** How long a result is kept. Its relations are as old as it is, and a stalled reader must not pin it in memory. */
const KEEP_MS = 1000;

/**
 * Each batch's result, made once for all subscribers who ask the same of it with the same permissions.
 * A result is not shared if an error in it is about one request or one caller's limits.
 */
export class SharedResults {
  readonly #shapes = new WeakMap<OperationDefinitionNode, { text: string; source: string; variables: string[] }>();
  #forgetter: NodeJS.Timeout | undefined;
  #results = new WeakMap<object, Map<string, Shared>>();

  constructor(private readonly schema: GraphQLSchema) {}

  /** `values` are the variables, with their defaults. */
  keysFor(operation: Operation, values: Record<string, unknown>, permissions: Permissions): Keys {
    const { text, source, variables } = this.#shapeOf(operation);
    const plain = digest(
      JSON.stringify([text, variables.map((name) => [name in values, values[name]]), anonymous(permissions)]),
    );
    return { plain, withErrors: plain + source };
  }

  /** The result that another subscriber has made or is making, or else that of `render`, which is then shared. */
  async share(
    batch: object,
    { plain, withErrors }: Keys,
    render: () => Promise<ExecutionResult>,
  ): Promise<ExecutionResult> {
    this.#forgetter ??= setTimeout(() => this.#forget(), KEEP_MS).unref();
    const results = this.#results.get(batch) ?? new Map<string, Shared>();
    this.#results.set(batch, results);
    const shared =
      (results.has(plain) && (await results.get(plain))) ||
      (results.has(withErrors) && (await results.get(withErrors)));
    if (shared) return shared;

    const rendering = render();
    const offer = (key: string, isShared: (errors: ExecutionResult['errors']) => boolean) => {
      // If it fails, each subscriber meets the failure for itself.
      const result = rendering.then(
        (made) => (isShared(made.errors) ? made : undefined),
        () => undefined,
      );
      if (!results.has(key)) results.set(key, result);
    };
    offer(plain, (errors) => !errors);
    offer(withErrors, (errors) => !errors?.some((error) => ['INTERNAL', 'LIMIT_EXCEEDED'].includes(codeOf(error))));
    return rendering;
  }

  #forget(): void {
    [this.#results, this.#forgetter] = [new WeakMap(), undefined];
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
    const shape = {
      text: digest(print(stripped)),
      source: digest(document.loc?.source.body ?? ''),
      variables: [...variables],
    };
    this.#shapes.set(definition, shape);
    return shape;
  }
}

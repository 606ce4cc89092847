import {
  type ASTVisitor,
  type DocumentNode,
  GraphQLError,
  type GraphQLSchema,
  getOperationAST,
  Kind,
  type OperationDefinitionNode,
  parse,
  specifiedRules,
  TypeInfo,
  type ValidationContext,
  validate,
  visit,
  visitWithTypeInfo,
} from 'graphql';
import { LRUCache } from 'lru-cache';
import { baseCost } from '../../api/cost.ts';
import { tooCostly } from '../../lib/budget.ts';
import { Failure } from '../../lib/errors.ts';
import { Rejection } from './errors.ts';
import { checkLimits, checkVariables, type DocumentLimits, MAX_TOKENS, tooLarge } from './limits.ts';

/** What a client sends, on any transport. */
export interface Params {
  query?: string;
  operationName?: string | null;
  variables?: Record<string, unknown> | null;
}

export interface Operation {
  document: DocumentNode;
  definition: OperationDefinitionNode;
  variables: Record<string, unknown>;
}

/** In characters of source. A syntax tree takes up to a hundred times that. */
const CACHE_SIZE = 500_000;
/** A client that writes its values into the text sends a new document every time. */
const CACHED_DOCUMENTS = 1000;
export const MAX_ERRORS = 20;
const RULES = [...specifiedRules, queryOnlyRule, unconditionalStreamRule];

/** Turns what a client sent into a valid operation, or throws. Valid documents are remembered. */
export class Documents {
  readonly #valid = new LRUCache<string, DocumentNode>({
    max: CACHED_DOCUMENTS,
    maxSize: CACHE_SIZE,
    sizeCalculation: (_, text) => text.length,
  });

  constructor(
    private readonly schema: GraphQLSchema,
    private readonly limits: DocumentLimits,
  ) {}

  prepare({ query = '', operationName, variables }: Params): Operation {
    checkVariables(variables);
    const document = this.#valid.get(query) ?? this.#read(query);
    const definition = getOperationAST(document, operationName || undefined);
    if (definition) return this.#checkCost({ document, definition, variables: variables ?? {} });
    const fault = operationName ? `no operation "${operationName}"` : 'several operations: name one in operationName';
    throw new Failure('INVALID_INPUT', `the document has ${fault}`);
  }

  #checkCost(operation: Operation): Operation {
    const { document, definition } = operation;
    const named = document.definitions.filter((each) => each.kind === Kind.FRAGMENT_DEFINITION);
    const fragments = Object.fromEntries(named.map((each) => [each.name.value, each]));
    const { maxCost } = this.limits;
    if (baseCost({ schema: this.schema, fragments }, definition) > maxCost) throw tooCostly(maxCost, 'ask for less');
    return operation;
  }

  #read(query: string): DocumentNode {
    try {
      const document = parse(query, { maxTokens: MAX_TOKENS });
      checkLimits(document, this.limits);
      const errors = validate(this.schema, document, RULES, { maxErrors: MAX_ERRORS });
      if (errors.length > 0) throw new Rejection(errors);
      this.#valid.set(query, document);
      return document;
    } catch (error) {
      if (error instanceof RangeError) throw tooLarge('values or fields that are nested too deeply');
      const isTooLong = error instanceof GraphQLError && error.message.endsWith('Parsing aborted.');
      throw isTooLong ? tooLarge(`more than ${MAX_TOKENS} tokens`) : error;
    }
  }
}

/** graphql-js 16 lets a subscription skip its only field, and then fails with a TypeError. */
function unconditionalStreamRule(context: ValidationContext): ASTVisitor {
  return {
    Directive(node) {
      if (context.getParentType() !== context.getSchema().getSubscriptionType()) return;
      context.reportError(
        new GraphQLError(`@${node.name.value} cannot be used on a subscription's root field.`, { nodes: node }),
      );
    },
  };
}

/** A field with the extension `queryOnly` sends a request, which a subscription would do again for every change. */
function queryOnlyRule(context: ValidationContext): ASTVisitor {
  return {
    OperationDefinition(operation) {
      if (operation.operation !== 'subscription') return;
      const types = new TypeInfo(context.getSchema());
      const visitor = visitWithTypeInfo(types, {
        Field(node) {
          if (!types.getFieldDef()?.extensions.queryOnly) return;
          const message = `${types.getParentType()}.${node.name.value} cannot be used inside a subscription.`;
          context.reportError(new GraphQLError(message, { nodes: node }));
        },
      });
      for (const root of [operation, ...context.getRecursivelyReferencedFragments(operation)]) visit(root, visitor);
    },
  };
}

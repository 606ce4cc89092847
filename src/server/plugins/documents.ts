import {
  type ASTVisitor,
  type DocumentNode,
  GraphQLError,
  type GraphQLSchema,
  getOperationAST,
  type OperationDefinitionNode,
  parse,
  specifiedRules,
  type ValidationContext,
  validate,
} from 'graphql';
import type { GraphQLParams } from 'graphql-yoga';
import { LRUCache } from 'lru-cache';
import { tooCostly } from '../../lib/budget.ts';
import { Failure } from '../../lib/errors.ts';
import { Rejection } from '../errors.ts';
import type { Plugin } from '../exchange.ts';
import { MAX_ERRORS, type Operation, operationOf } from '../execution/operation.ts';
import { checkLimits, checkVariables, type DocumentLimits, MAX_TOKENS, tooLarge } from './limits.ts';

/** In characters of source. A syntax tree takes up to a hundred times that. */
const CACHE_SIZE = 500_000;
/** A client that writes its values into the text sends a new document every time. */
const CACHED_DOCUMENTS = 1000;

/** Turns what a client sent into a valid operation within the limits, or refuses it. Valid documents are remembered. */
export function useDocuments(schema: GraphQLSchema, limits: DocumentLimits): Plugin {
  const valid = new LRUCache<string, DocumentNode>({
    max: CACHED_DOCUMENTS,
    maxSize: CACHE_SIZE,
    sizeCalculation: (_, text) => text.length,
  });
  const parsed = new WeakMap<object, DocumentNode>();
  return {
    onParse({ context, params: { source }, setParsedDocument }) {
      checkVariables(context.params.variables);
      const text = typeof source === 'string' ? source : source.body;
      const document = valid.get(text) ?? withinLimits(() => parseChecked(text, limits));
      // Yoga checks this next, in words that do not say what to do.
      definitionIn(document, context.params);
      setParsedDocument(document);
    },
    onValidate({ context, params: { documentAST }, setResult, setValidationFn }) {
      const document: DocumentNode = documentAST;
      const text = document.loc?.source.body ?? '';
      parsed.set(context, document);
      if (valid.peek(text) === document) return setResult([]);
      setValidationFn((schema, _, added = []) => {
        const rules = [...new Set([...specifiedRules, unconditionalStreamRule, ...added])];
        const errors = withinLimits(() => validate(schema, document, rules, { maxErrors: MAX_ERRORS }));
        if (errors.length === 0 && text) valid.set(text, document);
        return errors;
      });
    },
    onContextBuilding({ context, extendContext }) {
      const [{ exchange, params }, document] = [context, parsed.get(context)];
      if (!document) throw new Error('a context was built for a document that was not validated');
      const operation = operationOf(schema, document, definitionIn(document, params), params.variables ?? {});
      exchange.operation = operation;
      checkRepeatable(operation);
      if (operation.baseCost > limits.maxCost) throw tooCostly(limits.maxCost, 'ask for less');
      const canStream = exchange.client.accept(operation);
      const isStream = canStream && (operation.definition.operation === 'subscription' || !!operation.live);
      exchange.run = { startedAt: performance.now(), isStream };
      extendContext({ operation, isStream });
    },
  };
}

function parseChecked(text: string, limits: DocumentLimits): DocumentNode {
  const document = parse(text, { maxTokens: MAX_TOKENS });
  checkLimits(document, limits);
  return document;
}

function withinLimits<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (error instanceof RangeError) throw tooLarge('values or fields that are nested too deeply');
    const isTooLong = error instanceof GraphQLError && error.message.endsWith('Parsing aborted.');
    throw isTooLong ? tooLarge(`more than ${MAX_TOKENS} tokens`) : error;
  }
}

function definitionIn(document: DocumentNode, { operationName }: GraphQLParams): OperationDefinitionNode {
  const definition = getOperationAST(document, operationName);
  if (definition) return definition;
  const hasAny = document.definitions.some(({ kind }) => kind === 'OperationDefinition');
  const several = hasAny ? 'several operations: name one in operationName' : 'no operation';
  throw new Failure('INVALID_INPUT', `the document has ${operationName ? `no operation "${operationName}"` : several}`);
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

/** Refuses what a subscription or a live query cannot do again for every change. */
function checkRepeatable({ definition, live, fields }: Operation): void {
  if (!live && definition.operation !== 'subscription') return;
  const errors = fields.flatMap(({ node, parent, field }) => {
    const refusal = (what: string) => new GraphQLError(`${parent.name}.${field.name}${what}.`, { nodes: node });
    if (!live) return field.extensions.sendsRequest ? refusal(' cannot be used inside a subscription') : [];
    const given = field.args.filter(({ name }) => node.arguments?.some((each) => each.name.value === name));
    const refused = [field, ...given].find(({ extensions }) => extensions.notLive);
    if (!refused) return [];
    const argument = refused === field ? '' : `(${refused.name}:)`;
    return refusal(`${argument} cannot be used in a live query: ${refused.extensions.notLive}`);
  });
  if (errors.length > 0) throw new Rejection(errors.slice(0, MAX_ERRORS));
}

import { type FieldNode, GraphQLError, getOperationAST, Kind, parse } from 'graphql';
import type { GraphqlRequest } from './request.ts';

export interface Operation {
  request: GraphqlRequest;
  /** `once` is one answer, `live` a result that changes, and the others are results that add to each other. */
  kind: 'once' | 'live' | 'logs' | 'batches';
  /** The root field of a stream that can continue from a cursor. */
  resumable?: FieldNode;
}

/** Finds out how an operation is to be sent and shown. One that is not valid is sent once, for the gateway's error. */
export function readOperation(given: GraphqlRequest): Operation {
  const definition = definitionOf(given);
  if (!definition) return { request: given, kind: 'once' };
  const request = { ...given, operationName: definition.name?.value };
  if (definition.operation !== 'subscription') {
    const isLive = definition.operation === 'query' && definition.directives?.some(({ name }) => name.value === 'live');
    return { request, kind: isLive ? 'live' : 'once' };
  }
  const [root] = definition.selectionSet.selections;
  if (root?.kind !== Kind.FIELD) return { request, kind: 'batches' };
  if (root.name.value === 'live') return { request, kind: 'live' };
  return { request, kind: root.name.value === 'logs' ? 'logs' : 'batches', resumable: root };
}

function definitionOf({ query, operationName }: GraphqlRequest) {
  try {
    const document = parse(query);
    // Just after a change of tabs, GraphiQL still gives the name of the last tab's operation.
    return getOperationAST(document) ?? getOperationAST(document, operationName);
  } catch (error) {
    if (error instanceof GraphQLError) return undefined;
    throw error;
  }
}

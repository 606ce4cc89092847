import {
  type DirectiveNode,
  type DocumentNode,
  type FieldNode,
  type FragmentDefinitionNode,
  type GraphQLCompositeType,
  type GraphQLField,
  type GraphQLSchema,
  getVariableValues,
  Kind,
  type OperationDefinitionNode,
  type SelectionSetNode,
  TypeInfo,
  visit,
  visitWithTypeInfo,
} from 'graphql';
import { baseCost } from '../../api/cost.ts';
import { Rejection } from '../errors.ts';

export const MAX_ERRORS = 20;

export interface SelectedField {
  node: FieldNode;
  parent: GraphQLCompositeType;
  field: GraphQLField<unknown, unknown>;
}

/** What can be told of a valid operation without its variables. It is worked out once for each document. */
interface Analysis {
  schema: GraphQLSchema;
  document: DocumentNode;
  definition: OperationDefinitionNode;
  /** Those of the operation, and of the fragments that it reaches. */
  fields: SelectedField[];
  /** How many fields it has once its fragments are written out. */
  expandedFields: number;
  baseCost: number;
  /** Its `@live`, or its root field `live`. */
  live: DirectiveNode | SelectedField | undefined;
}

export interface Operation extends Analysis {
  /** As they were sent. */
  variables: Record<string, unknown>;
}

const ANALYSES = new WeakMap<OperationDefinitionNode, Analysis>();

export function operationOf(
  schema: GraphQLSchema,
  document: DocumentNode,
  definition: OperationDefinitionNode,
  variables: Operation['variables'],
): Operation {
  const analysis = ANALYSES.get(definition) ?? analyse(schema, document, definition);
  ANALYSES.set(definition, analysis);
  return { ...analysis, variables };
}

/** The variables with their defaults. It throws if any is wrong. */
export function coercedVariables({ schema, definition, variables }: Operation): Record<string, unknown> {
  const values = getVariableValues(schema, definition.variableDefinitions ?? [], variables, { maxErrors: MAX_ERRORS });
  if (values.errors) throw new Rejection(values.errors);
  return values.coerced;
}

function analyse(schema: GraphQLSchema, document: DocumentNode, definition: OperationDefinitionNode): Analysis {
  const fragments: Record<string, FragmentDefinitionNode> = Object.create(null);
  for (const each of document.definitions)
    if (each.kind === Kind.FRAGMENT_DEFINITION) fragments[each.name.value] = each;

  const fields: SelectedField[] = [];
  const types = new TypeInfo(schema);
  const reached = new Set<OperationDefinitionNode | FragmentDefinitionNode | undefined>([definition]);
  const visitor = visitWithTypeInfo(types, {
    FragmentSpread: ({ name }) => void reached.add(fragments[name.value]),
    Field(node) {
      const [parent, field] = [types.getParentType(), types.getFieldDef()];
      if (parent && field) fields.push({ node, parent, field });
    },
  });
  for (const root of reached) if (root) visit(root, visitor);

  const live =
    definition.directives?.find(({ name }) => name.value === 'live') ??
    fields.find(({ parent, field }) => parent === schema.getSubscriptionType() && field.name === 'live');
  const count = (set?: SelectionSetNode): number =>
    (set?.selections ?? []).reduce((sum, each) => {
      if (each.kind === Kind.FRAGMENT_SPREAD) return sum + count(fragments[each.name.value]?.selectionSet);
      return sum + Number(each.kind === Kind.FIELD) + count(each.selectionSet);
    }, 0);
  const expandedFields = count(definition.selectionSet);
  return {
    schema,
    document,
    definition,
    fields,
    expandedFields,
    baseCost: baseCost({ schema, fragments }, definition),
    live,
  };
}

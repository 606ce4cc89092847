import {
  type FieldNode,
  type FragmentDefinitionNode,
  type GraphQLField,
  type GraphQLNamedType,
  type GraphQLResolveInfo,
  type GraphQLSchema,
  getNamedType,
  getNullableType,
  isInterfaceType,
  isListType,
  isObjectType,
  Kind,
  type OperationDefinitionNode,
  SchemaMetaFieldDef,
  type SelectionSetNode,
  TypeMetaFieldDef,
  valueFromASTUntyped,
} from 'graphql';

type Field = GraphQLField<unknown, unknown>;

/** The parts of an execution that a cost depends on. */
export type CostContext = Pick<GraphQLResolveInfo, 'schema' | 'variableValues'> & {
  fragments: Record<string, FragmentDefinitionNode>;
};

/** What a list is taken to hold where the document does not say. */
const ASSUMED = { page: 100, nestedPage: 20, list: 3, introspected: 5 };
/** In fields: a cost of 1 is one that reads a value which is at hand. */
const WEIGHTS = { request: 1000, scan: 1000, row: 200, json: 20, relation: 5 };
const IN_MEMORY = new Set(['Cluster', 'Resource', 'EnvGroup']);

/** The cost of an operation before it runs: every field's weight, times the lengths of the lists that it is in. */
export function estimateCost(context: CostContext, { operation, selectionSet }: OperationDefinitionNode): number {
  const root = context.schema.getRootType(operation) ?? undefined;
  return costOf(context, root, selectionSet, ASSUMED.page);
}

/** The cost of one item of the page that is being resolved. The pages inside it are counted when their turn comes. */
export function costPerItem(info: GraphQLResolveInfo): number {
  const type = getNamedType(info.returnType);
  return info.fieldNodes.reduce((sum, { selectionSet }) => sum + costOf(info, type, selectionSet, 0), 0);
}

/** `assumed` is the length of a page that gives none, or 0 to leave all pages' items out. `items` is this page's. */
function costOf(
  context: CostContext,
  type: GraphQLNamedType | undefined,
  set: SelectionSetNode | undefined,
  assumed: number,
  items = 1,
): number {
  let cost = 0;
  for (const selection of set?.selections ?? []) {
    if (selection.kind === Kind.FIELD) cost += fieldCost(context, type, selection, assumed, items);
    else {
      const fragment = selection.kind === Kind.FRAGMENT_SPREAD ? context.fragments[selection.name.value] : selection;
      const narrowed = fragment?.typeCondition && context.schema.getType(fragment.typeCondition.name.value);
      cost += costOf(context, narrowed ?? type, fragment?.selectionSet, assumed, items);
    }
  }
  return cost;
}

function fieldCost(
  context: CostContext,
  parent: GraphQLNamedType | undefined,
  node: FieldNode,
  assumed: number,
  items: number,
) {
  const declared = isObjectType(parent) || isInterfaceType(parent) ? parent.getFields()[node.name.value] : undefined;
  const field = declared ?? [SchemaMetaFieldDef, TypeMetaFieldDef].find(({ name }) => name === node.name.value);
  if (!field || !parent) return 1;
  const type = getNamedType(field.type);
  const isItems = isConnection(parent) && isListType(getNullableType(field.type));
  if (isItems) return items * costOf(context, type, node.selectionSet, Math.min(assumed, ASSUMED.nestedPage));
  const first = node.arguments?.find(({ name }) => name.value === 'first');
  const given = first && valueFromASTUntyped(first.value, context.variableValues);
  const length = assumed && typeof given === 'number' ? Math.max(given, 0) : assumed;
  const times = isListType(getNullableType(field.type)) ? assumedLength(parent) : 1;
  return weightOf(context.schema, parent, field) + times * costOf(context, type, node.selectionSet, assumed, length);
}

function weightOf(schema: GraphQLSchema, parent: GraphQLNamedType, field: Field): number {
  const type = getNamedType(field.type);
  if (field.extensions.queryOnly || field.name === 'log') return WEIGHTS.request;
  if (type.name === 'JSON') return WEIGHTS.json;
  if (isConnection(type) && parent.name === 'Cluster') return WEIGHTS.scan;
  const item = isConnection(type) ? schema.getType(type.name.replace(/Connection$/, '')) : type;
  const names = item && 'getInterfaces' in item ? [item, ...item.getInterfaces()].map(({ name }) => name) : [];
  if (!names.includes('Node') || parent.name.endsWith('Edge')) return 1;
  return names.some((name) => IN_MEMORY.has(name)) ? WEIGHTS.relation : WEIGHTS.row;
}

function assumedLength({ name }: GraphQLNamedType): number {
  return name === '__Schema' ? ASSUMED.page : name.startsWith('__') ? ASSUMED.introspected : ASSUMED.list;
}

function isConnection({ name }: GraphQLNamedType): boolean {
  return name.endsWith('Connection');
}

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
  responsePathAsArray,
  SchemaMetaFieldDef,
  type SelectionSetNode,
  TypeMetaFieldDef,
} from 'graphql';
import type { Budget } from '../lib/budget.ts';

type Field = GraphQLField<unknown, unknown>;

/** The parts of an execution that a cost depends on. */
export type CostContext = Pick<GraphQLResolveInfo, 'schema'> & {
  fragments: Record<string, FragmentDefinitionNode>;
};

/** What a list that is no page is taken to hold. */
const ASSUMED = { list: 3, schema: 100, introspected: 5 };
/** In fields: a cost of 1 is one that reads a value which is at hand. */
const WEIGHTS = { request: 1000, scan: 1000, row: 200, json: 20, relation: 5 };
const IN_MEMORY = new Set(['Cluster', 'Resource', 'EnvGroup', 'HelmRelease']);

/** The cost of an operation without the items of its pages, which are paid for as they are read. */
export function baseCost(context: CostContext, { operation, selectionSet }: OperationDefinitionNode): number {
  return costOf(context, context.schema.getRootType(operation) ?? undefined, selectionSet);
}

/** Pays for the items of the page that is being resolved. The pages inside them are paid for when their turn comes. */
export function paidFor<T>(items: T[], budget: Budget, info: GraphQLResolveInfo): (T | Promise<T>)[] {
  if (items.length === 0) return items;
  const cost = costPerItem(info);
  const names = responsePathAsArray(info.path.prev).filter((step) => typeof step === 'string');
  budget.spend(items.length * cost, names.join('.'));
  return budget.pace(items, cost);
}

export function costPerItem(info: GraphQLResolveInfo): number {
  const type = getNamedType(info.returnType);
  return info.fieldNodes.reduce((sum, { selectionSet }) => sum + costOf(info, type, selectionSet), 0);
}

function costOf(context: CostContext, type: GraphQLNamedType | undefined, set: SelectionSetNode | undefined): number {
  let cost = 0;
  for (const selection of set?.selections ?? []) {
    if (selection.kind === Kind.FIELD) cost += fieldCost(context, type, selection);
    else {
      const fragment = selection.kind === Kind.FRAGMENT_SPREAD ? context.fragments[selection.name.value] : selection;
      const narrowed = fragment?.typeCondition && context.schema.getType(fragment.typeCondition.name.value);
      cost += costOf(context, narrowed ?? type, fragment?.selectionSet);
    }
  }
  return cost;
}

function fieldCost(context: CostContext, parent: GraphQLNamedType | undefined, node: FieldNode): number {
  const declared = isObjectType(parent) || isInterfaceType(parent) ? parent.getFields()[node.name.value] : undefined;
  const field = declared ?? [SchemaMetaFieldDef, TypeMetaFieldDef].find(({ name }) => name === node.name.value);
  if (!field || !parent) return 1;
  const isList = isListType(getNullableType(field.type));
  if (isConnection(parent) && ['nodes', 'edges'].includes(field.name)) return 0;
  const inside = costOf(context, getNamedType(field.type), node.selectionSet);
  return weightOf(context.schema, parent, field) + (isList ? assumedLength(parent) : 1) * inside;
}

function weightOf(schema: GraphQLSchema, parent: GraphQLNamedType, field: Field): number {
  const type = getNamedType(field.type);
  if (field.extensions.sendsRequest || ['log', 'manifests', 'drift'].includes(field.name)) return WEIGHTS.request;
  if (type.name === 'JSON') return WEIGHTS.json;
  if (isConnection(type) && (parent.name === 'Cluster' || field.name === 'search')) return WEIGHTS.scan;
  if (['children', 'yaml'].includes(field.name)) return WEIGHTS.row;
  const item = isConnection(type) ? schema.getType(type.name.replace(/Connection$/, '')) : type;
  const names = item && 'getInterfaces' in item ? [item, ...item.getInterfaces()].map(({ name }) => name) : [];
  if (!names.includes('Node') || parent.name.endsWith('Edge')) return 1;
  return names.some((name) => IN_MEMORY.has(name)) ? WEIGHTS.relation : WEIGHTS.row;
}

function assumedLength({ name }: GraphQLNamedType): number {
  return name === '__Schema' ? ASSUMED.schema : name.startsWith('__') ? ASSUMED.introspected : ASSUMED.list;
}

function isConnection({ name }: GraphQLNamedType): boolean {
  return name.endsWith('Connection') || name === 'SearchResults';
}

import { assertObjectType, type GraphQLFieldConfigMap, GraphQLObjectType, GraphQLSchema } from 'graphql';
import type { Resource } from '../../features/resources/resource.ts';
import { type CustomKind, readCrdFiles } from '../../kube/manifests/crd-files.ts';
import { valueAt } from '../../kube/objects.ts';
import { Failure } from '../../lib/errors.ts';
import { compareText } from '../../lib/listing.ts';
import { schema } from '../schema.ts';
import { fieldFor, graphqlName, type SchemaLocation } from './fields.ts';

/** A `status` could not be selected beside Pod's, which is a String. */
const FIELDS = { spec: 'spec', status: 'typedStatus' };

/** The released schema, with a type for each kind in the CRD files at `paths`. It fails if one cannot be typed. */
export async function schemaWithCrds(paths: string[]): Promise<GraphQLSchema> {
  if (paths.length === 0) return schema;
  try {
    return withTypesFor(await readCrdFiles(paths));
  } catch (error) {
    throw error instanceof Failure ? new Failure(error.code, `FAIRLEAD_CRD_FILES: ${error.message}`) : error;
  }
}

function withTypesFor(kinds: CustomKind[]): GraphQLSchema {
  const owners = new Map(Object.keys(schema.getTypeMap()).map((name) => [name, "one of Fairlead's own types"]));
  const customTypes = new Map<string, string>();
  const types = kinds.map((custom) => {
    const { file, group, kind, versions } = custom;
    const claim: SchemaLocation['claim'] = (name, path) => {
      if (owners.has(name)) throw new Failure('INVALID_INPUT', `the name ${name} is taken by ${owners.get(name)}`);
      owners.set(name, `${[`${kind}.${group}`, path.join('.')].join(' ').trim()} in ${file}`);
    };
    try {
      const type = typeFor(custom, claim);
      for (const version of versions) customTypes.set(`${group}/${version} ${kind}`, type.name);
      return type;
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      throw new Failure(error.code, `${file}: ${kind}.${group} cannot be typed: ${error.message}`);
    }
  });
  const config = schema.toConfig();
  types.sort((a, b) => compareText(a.name, b.name));
  return new GraphQLSchema({ ...config, types: [...config.types, ...types], extensions: { customTypes } });
}

/** Its name is made of the group and the kind alone: `CertManagerIoCertificate`. */
function typeFor(
  { group, kind, schema: shape, versions }: CustomKind,
  claim: SchemaLocation['claim'],
): GraphQLObjectType {
  const words = `${group}.${kind}`.split(/[.-]/).map((word) => word.charAt(0).toUpperCase() + word.slice(1));
  const root = graphqlName(words.join(''));
  claim(root, []);
  const generic = assertObjectType(schema.getType('GenericResource')).toConfig();
  const fields: GraphQLFieldConfigMap<Resource, unknown> = { ...generic.fields };
  for (const [key, name] of Object.entries(FIELDS)) {
    const property =
      shape.properties?.[key] ?? (shape['x-kubernetes-preserve-unknown-fields'] ? { type: 'object' } : undefined);
    if (property)
      fields[name] = fieldFor(property, { root, path: [key], claim }, ({ object }) => valueAt(object, [key]));
  }
  const description = [`A ${kind} of ${group}, in ${versions.join(' or ')}.`, shape.description?.trim()]
    .filter(Boolean)
    .join('\n\n');
  return new GraphQLObjectType({ name: root, description, interfaces: generic.interfaces, fields });
}

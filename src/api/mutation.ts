import type {
  InputFieldBuilder,
  InputFieldMap,
  InputShapeFromFields,
  InterfaceRef,
  ObjectFieldsShape,
  ObjectRef,
} from '@pothos/core';
import { assertInputObjectType } from 'graphql';
import type { ActivitySubject, AuditedMutation } from '../features/access/audited-mutation.ts';
import type { Caller } from '../features/access/caller.ts';
import { asOneGrant, type MutationTarget, noGrant } from '../features/access/choose-grant.ts';
import type { MutationName } from '../features/access/requirements.ts';
import type { ActivityType } from '../features/activity/types.ts';
import { Failure } from '../lib/errors.ts';
import { type Given, given } from './arguments.ts';
import { builder, type Context, type Types } from './builder.ts';

export type InputFields = InputFieldBuilder<Types, 'InputObject'>;

interface Mutation<Fields extends InputFieldMap, Payload> {
  description: string;
  /** The type of its activity entry. */
  activity: ActivityType;
  input(t: InputFields): Fields;
  /** What the entry says even if the mutation is refused. It must name no secret. */
  subject(input: Given<InputShapeFromFields<Fields>>): ActivitySubject;
  payload: ObjectRef<Types, Payload>;
  resolve(input: Given<InputShapeFromFields<Fields>>, audit: AuditedMutation, context: Context): Promise<Payload>;
}

/** Declares the mutation nounVerb with its `NounVerbInput`. There is no other way in, so none escapes the history. */
export function mutation<Fields extends InputFieldMap, Payload>(
  name: MutationName,
  spec: Mutation<Fields, Payload>,
): void {
  const type = builder.inputType(`${capitalised(name)}Input`, {
    description: `The input of \`${name}\`.`,
    fields: (t): InputFieldMap => spec.input(t),
  });
  // Pothos cannot work out the shapes of refs whose fields are type parameters.
  const payload = spec.payload as ObjectRef<Types, unknown>;
  builder.mutationField(name, (t) =>
    t.field({
      description: spec.description,
      type: payload,
      nullable: true,
      args: { input: t.arg({ description: 'What to do.', type, required: true }) },
      resolve(_, args, context, info) {
        const caller = context.requestContext?.admitMutation() ?? context.caller;
        // Anyone may have a token of a public issuer, and must not be able to fill a project's history with it.
        if (caller.grants?.length === 0) throw noGrant();
        return context.auditLog.record(caller, spec.activity, async (audit) => {
          const input = given(args.input as InputShapeFromFields<Fields>);
          const run = () => {
            audit.note(spec.subject(input));
            if (caller.mutations?.includes(name) === false)
              throw new Failure('FORBIDDEN', `the key is confined to the mutations ${caller.mutations.join(', ')}`);
            return spec.resolve(input, audit, context);
          };
          if (!caller.grants) return run();
          const takesProject = 'project' in assertInputObjectType(info.schema.getType(type.name)).getFields();
          return asOneGrant(audit, name, await targetOf(name, input, takesProject, caller, context), run);
        });
      },
    }),
  );
}

/** Finds what the input names with all of a person's grants, so that a name which two projects share is not guessed at. */
async function targetOf(
  name: MutationName,
  input: Record<string, unknown>,
  takesProject: boolean,
  caller: Caller,
  context: Context,
): Promise<MutationTarget> {
  const named = (field: string) => (typeof input[field] === 'string' ? input[field] : undefined);
  const find = <T>(field: string, finder: { find(caller: Caller, reference: string): Promise<T> }) => {
    const reference = named(field);
    return reference === undefined ? undefined : finder.find(caller, reference);
  };
  if (takesProject) return { projectId: (await context.projects.find(caller, named('project')))?.id };
  const cluster = (await find('cluster', context.clusters))?.record;
  if (cluster)
    return {
      projectId: cluster.projectId,
      clusterId: cluster.id,
      namespace: named(name === 'namespaceCreate' ? 'name' : 'namespace'),
    };
  const owned =
    (await find('registry', context.registries)) ??
    (await find('infra', context.infras)) ??
    (await find('credential', context.credentials));
  return { projectId: owned?.projectId };
}

/** The payload of the mutation `of`. */
export function payloadWith<T>(of: string, fields: ObjectFieldsShape<Types, T>) {
  return builder
    .objectRef<T>(`${capitalised(of)}Payload`)
    .implement({ description: `The result of \`${of}\`.`, fields });
}

type Ref<T> = ObjectRef<Types, T> | InterfaceRef<Types, T>;

/** The payload of the mutation `of`, for one that returns a single thing. */
export function payloadOf<T>(of: string, field: string, description: string, ref: Ref<T>) {
  // Pothos cannot work out the shape of a ref whose item is a type parameter.
  const type = ref as ObjectRef<Types, unknown>;
  return payloadWith<T>(of, (t) => ({ [field]: t.field({ description, type, resolve: (it) => it }) }));
}

export function capitalised(name: string): string {
  return name.charAt(0).toUpperCase() + name.slice(1);
}

export const DeletePayload = builder.objectRef<{ deletedId: string; warnings?: string[] }>('DeletePayload').implement({
  description: 'The result of a deletion.',
  fields: (t) => ({
    deletedId: t.exposeID('deletedId', { description: "The id to drop from a client's cache." }),
    warnings: t.stringList({
      description: 'What the deletion may have broken.',
      resolve: ({ warnings }) => warnings ?? [],
    }),
  }),
});

import type {
  InputFieldBuilder,
  InputFieldMap,
  InputShapeFromFields,
  InterfaceRef,
  ObjectFieldsShape,
  ObjectRef,
} from '@pothos/core';
import type { ActivitySubject, AuditedMutation } from '../features/access/audited-mutation.ts';
import type { ActivityType } from '../features/activity/types.ts';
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
export function mutation<Fields extends InputFieldMap, Payload>(name: string, spec: Mutation<Fields, Payload>): void {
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
      resolve(_, args, context) {
        context.requestContext?.admitMutation();
        return context.auditLog.record(context.caller, spec.activity, (audit) => {
          const input = given(args.input as InputShapeFromFields<Fields>);
          audit.note(spec.subject(input));
          return spec.resolve(input, audit, context);
        });
      },
    }),
  );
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

export const DeletePayload = builder.objectRef<{ deletedId: string }>('DeletePayload').implement({
  description: 'The result of a deletion.',
  fields: (t) => ({ deletedId: t.exposeID('deletedId', { description: "The id to drop from a client's cache." }) }),
});

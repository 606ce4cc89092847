import type { EditResult } from '../features/edits/edit.ts';
import { editableYaml } from '../features/edits/editable-yaml.ts';
import { ABOUT } from './arguments.ts';
import { builder } from './builder.ts';
import { mutation } from './mutation.ts';
import { ResourceRef } from './refs.ts';

const TAKES =
  'Takes DEVELOPER; a cluster-wide kind other than Namespace takes ADMIN, and a Node an ADMIN without a scope.';
const DRY_RUN = 'Gives the diff and the warnings, and writes nothing.';

builder.interfaceField(ResourceRef, 'yaml', (t) =>
  t.string({
    description: "The object as one would edit it for `resourceApply`: with no status, and a Secret's values masked.",
    nullable: true,
    resolve({ object }, _, { budget }) {
      const yaml = editableYaml(object);
      budget.hold(yaml.length);
      return yaml;
    },
  }),
);

const ResourceWritePayload = builder.objectRef<EditResult>('ResourceWritePayload').implement({
  description: 'The result of an edit.',
  fields: (t) => ({
    resource: t.expose('resource', {
      description: "The object as it is now. Null in a dry run, so that no client's cache takes it in.",
      type: ResourceRef,
      nullable: true,
    }),
    diff: t.exposeString('diff', {
      description: "A unified diff of its YAML, with a Secret's values masked. Null if nothing changes.",
      nullable: true,
    }),
    warnings: t.exposeStringList('warnings', {
      description: "The API server's warnings, and what was not done as written.",
    }),
  }),
});

mutation('resourceApply', {
  description: `Creates or changes one object, outside any deploy. ${TAKES}`,
  activity: 'resource.applied',
  input: (t) => ({
    cluster: t.id({ description: ABOUT.cluster, required: true }),
    namespace: t.string({ description: 'Needed for a namespaced object whose manifest names none.' }),
    manifest: t.string({
      description:
        'One object, as YAML or JSON. With a `resourceVersion` it replaces the object, or is a CONFLICT if that has ' +
        "changed since. Any other is applied on the server. A Secret's `***` keeps the value that is there.",
      required: true,
    }),
    dryRun: t.boolean({ description: DRY_RUN }),
  }),
  subject: ({ cluster, namespace, dryRun }) => ({ namespace, data: { cluster, dryRun } }),
  payload: ResourceWritePayload,
  resolve: (input, audit, { editor }) => editor.apply(audit, input),
});

const PatchType = builder.enumType('PatchType', {
  description: 'How a patch is read, as with `kubectl patch --type`.',
  values: {
    MERGE: { value: 'merge', description: 'RFC 7386: a null removes a key, and a list replaces the list.' },
    STRATEGIC: {
      value: 'strategic',
      description: 'As MERGE, but lists such as containers are merged by key. Only for built-in kinds.',
    },
    JSON: { value: 'json', description: 'RFC 6902: a list of operations.' },
  } as const,
});

mutation('resourcePatch', {
  description: `Patches one object, outside any deploy. ${TAKES}`,
  activity: 'resource.patched',
  input: (t) => ({
    resource: t.id({ description: "The object's id. One that has been recreated since is NOT_FOUND.", required: true }),
    patch: t.field({
      description:
        'An object, or for JSON a list. A key such as `a/b` needs a variable, since no literal can spell it.',
      type: 'JSON',
      required: true,
    }),
    type: t.field({ description: 'By default STRATEGIC, or MERGE for a custom resource.', type: PatchType }),
    dryRun: t.boolean({ description: DRY_RUN }),
  }),
  subject: ({ dryRun }) => ({ data: { dryRun } }),
  payload: ResourceWritePayload,
  resolve: (input, audit, { editor }) => editor.patch(audit, input),
});

import type { AuditedMutation } from '../features/access/audited-mutation.ts';
import type { Scope } from '../features/access/caller.ts';
import type { ScopeInput } from '../features/access/scopes.ts';
import { builder, type Context } from './builder.ts';
import type { InputFields } from './mutation.ts';
import { ClusterRef, RegistryRef } from './refs.ts';

export const RoleRef = builder.enumType('Role', {
  description: 'What a key or a grant may do within its scope. Each role includes the ones before it.',
  values: {
    VIEWER: { description: 'Reads, logs included.' },
    DEVELOPER: { description: "Also changes workloads, and so can reach a namespace's Secrets." },
    ADMIN: { description: 'Also manages the project: its keys and grants and, without a scope, all else.' },
  },
});

export const ScopeRef = builder.objectRef<Scope>('Scope').implement({
  description: 'What a key or a grant may reach, as it is enforced. A null list means no restriction.',
  fields: (t) => ({
    clusters: t.field({
      description: 'The clusters that it is confined to. One that has been removed drops out.',
      type: [ClusterRef],
      nullable: true,
      resolve: ({ clusters: ids }, _, { clusters, caller }) =>
        ids && clusters.visibleTo(caller).filter((cluster) => ids.includes(cluster.id)),
    }),
    namespaces: t.stringList({
      description:
        'The namespaces that it is confined to, in each of its clusters: names, and patterns such as `pr-*`.',
      nullable: true,
      resolve: (scope) => scope.namespaces,
    }),
    registries: t.field({
      description: 'The registries that it may use. One that has been removed drops out.',
      type: [RegistryRef],
      nullable: true,
      resolve: async ({ registries: ids }, _, { registries, caller }) =>
        ids && (await registries.all(caller)).filter((registry) => ids.includes(registry.id)),
    }),
  }),
});

export const scopeInput = (t: InputFields) => ({
  clusters: t.idList({ description: 'Confines it to these clusters, by id or name.' }),
  namespaces: t.stringList({
    description:
      'Confines it to these namespaces, and hides cluster-wide kinds from it. A pattern such as `pr-*` also lets a DEVELOPER create and delete them.',
  }),
  registries: t.idList({
    description: 'Confines it to these registries. With `namespaces`, it has none unless they are listed.',
  }),
});

/** The project of a new key or grant, and the ids of what its scope names there. */
export async function resolveScope(
  audit: AuditedMutation,
  input: ScopeInput & { project?: string },
  { projects, clusters, registries }: Context,
) {
  const { id: projectId } = await projects.require(audit, input.project);
  const clusterIds = input.clusters && (await clusters.idsIn(audit.caller, projectId, input.clusters));
  const allowed = input.registries && (await registries.requireAll(audit.caller, projectId, input.registries));
  return { projectId, clusters: clusterIds, registries: allowed?.map(({ id }) => id) };
}

import type { Caller, Scope } from '../features/access/caller.ts';
import { builder } from './builder.ts';
import { ClusterRef, ProjectRef, RegistryRef } from './refs.ts';

export const RoleRef = builder.enumType('Role', {
  description: 'What a key may do within its scope. Each role includes the ones before it.',
  values: {
    VIEWER: { description: 'Reads, logs included.' },
    DEVELOPER: { description: "Also changes workloads, and so can reach a namespace's Secrets." },
    ADMIN: { description: 'Also manages the project: its keys and, without a scope, all else.' },
  },
});

export const ScopeRef = builder.objectRef<Scope>('Scope').implement({
  description: 'What a key may reach, as it is enforced. A null list means no restriction.',
  fields: (t) => ({
    clusters: t.field({
      description: 'The clusters that it is confined to. One that has been removed drops out.',
      type: [ClusterRef],
      nullable: true,
      resolve: ({ clusters: ids }, _, { clusters, caller }) =>
        ids && clusters.visibleTo(caller).filter((cluster) => ids.includes(cluster.id)),
    }),
    namespaces: t.stringList({
      description: 'The namespaces that it is confined to, in each of its clusters.',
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

const Viewer = builder.objectRef<Caller>('Viewer').implement({
  description: 'Whoever holds the token of this request.',
  fields: (t) => ({
    name: t.exposeString('name', { description: "The key's name, or `admin` for the admin token." }),
    role: t.expose('role', { description: 'What it may do.', type: RoleRef }),
    scope: t.field({ description: 'Where it may do it.', type: ScopeRef, resolve: (caller) => caller }),
    expiresAt: t.expose('expiresAt', { description: 'When the key stops working.', type: 'DateTime', nullable: true }),
    project: t.field({
      description: "The key's project. Null for the admin token, which reaches them all.",
      type: ProjectRef,
      nullable: true,
      resolve: (caller, _, { projects }) => (caller.projectId === null ? null : projects.find(caller)),
    }),
  }),
});

builder.queryField('viewer', (t) =>
  t.field({
    description: 'Who you are, and what you may reach.',
    type: Viewer,
    extensions: { readsIdentity: true },
    resolve: (_, __, { caller }) => caller,
  }),
);

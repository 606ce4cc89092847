import type { ApiKey } from '../features/access/api-keys.ts';
import { requireRole } from '../features/access/caller.ts';
import { ABOUT } from './arguments.ts';
import { builder } from './builder.ts';
import { connectionOf, page, pageArgs } from './connection.ts';
import { mutation, payloadOf, payloadWith } from './mutation.ts';
import { nodeKind } from './node.ts';
import { ActorRef, ApiKeyRef, NodeRef, ProjectRef } from './refs.ts';
import { RoleRef, resolveScope, ScopeRef, scopeInput } from './scope.ts';

ApiKeyRef.implement({
  description: 'A token with a role and a scope. Only its hash is stored.',
  interfaces: [NodeRef],
  fields: (t) => ({
    name: t.exposeString('name', { description: 'How the history names it. Two keys may share one.' }),
    role: t.expose('role', { description: 'What it may do.', type: RoleRef }),
    scope: t.field({ description: 'Where it may do it.', type: ScopeRef, resolve: (key) => key }),
    mutations: t.exposeStringList('mutations', {
      description: 'The only mutations that it may send. Null for all that its role has.',
      nullable: true,
    }),
    createdBy: t.field({ description: 'Who made it.', type: ActorRef, resolve: (key) => key }),
    createdAt: t.expose('createdAt', { description: 'When it was made.', type: 'DateTime' }),
    expiresAt: t.expose('expiresAt', { description: 'When it stops working.', type: 'DateTime', nullable: true }),
    lastUsedAt: t.expose('lastUsedAt', { description: 'To within a minute.', type: 'DateTime', nullable: true }),
    revokedAt: t.expose('revokedAt', { description: 'When it was revoked.', type: 'DateTime', nullable: true }),
  }),
});

nodeKind('ApiKey', { find: (id, { apiKeys, caller }) => apiKeys.find(caller, id) });

const ApiKeyConnection = connectionOf(ApiKeyRef);

builder.objectField(ProjectRef, 'apiKeys', (t) =>
  t.field({
    description: "The keys that reach no further than the caller's own, oldest first. Takes ADMIN.",
    type: ApiKeyConnection,
    nullable: true,
    args: pageArgs(t.arg),
    resolve: (project, args, { apiKeys, caller }) => page(args, apiKeys.list(caller, project.id)),
  }),
);

mutation('apiKeyCreate', {
  description: 'Makes a key. Takes ADMIN, and a key never makes a wider or longer-lived one.',
  activity: 'apiKey.created',
  input: (t) => ({
    project: t.id({ description: ABOUT.project }),
    name: t.string({ description: 'How the history will name it.', required: true }),
    role: t.field({ description: 'What it may do.', type: RoleRef, required: true }),
    ...scopeInput(t),
    mutations: t.stringList({
      description: 'Only these mutations, such as `workloadRestart`. By default all that the role has.',
    }),
    expiresAt: t.field({ description: 'When it stops working. By default never.', type: 'DateTime' }),
  }),
  subject: ({ name, role, clusters, namespaces, registries, mutations }) => ({
    data: { name, role, clusters, namespaces, registries, mutations },
  }),
  payload: payloadWith<{ apiKey: ApiKey; token: string }>('apiKeyCreate', (t) => ({
    apiKey: t.expose('apiKey', { description: 'The new key.', type: ApiKeyRef }),
    token: t.exposeString('token', { description: 'Shown here only: keep it now.' }),
  })),
  async resolve(input, audit, context) {
    requireRole(audit.caller, 'ADMIN');
    return context.apiKeys.create(audit, { ...input, ...(await resolveScope(audit, input, context)) });
  },
});

mutation('apiKeyRevoke', {
  description: 'Revokes a key for good, and ends its open streams. Takes ADMIN.',
  activity: 'apiKey.revoked',
  input: (t) => ({ apiKey: t.id({ description: "The key's id.", required: true }) }),
  // The argument is left out, since it may be a token that was given by mistake.
  subject: () => ({}),
  payload: payloadOf('apiKeyRevoke', 'apiKey', 'The revoked key.', ApiKeyRef),
  resolve: ({ apiKey }, audit, { apiKeys }) => apiKeys.revoke(audit, apiKey),
});

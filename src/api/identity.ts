import { isOperator, requireRole } from '../features/access/caller.ts';
import { describeClaims } from '../features/identity/grants.ts';
import type { IdentityProvider } from '../features/identity/providers.ts';
import { ABOUT } from './arguments.ts';
import { builder } from './builder.ts';
import { connectionOf, page, pageArgs } from './connection.ts';
import { DeletePayload, type InputFields, mutation, payloadOf } from './mutation.ts';
import { nodeKind } from './node.ts';
import { ActorRef, GrantRef, NodeRef, ProjectRef } from './refs.ts';
import { RoleRef, resolveScope, ScopeRef, scopeInput } from './scope.ts';

const PROVIDER = "The identity provider's id or name.";
const ISSUER = "Exactly the tokens' `iss`: an https:// URL, or http:// on loopback.";
const AUDIENCES = "A token's `aud` must have one of these.";
const USERNAME = 'The claim that names a person. `email` counts only if it is verified.';
const GROUPS = 'The claim that lists their groups. It may be a dotted path, such as `realm_access.roles`.';
const CLIENT = 'With it, the explorer offers to sign in there, as a public client with PKCE.';

const IdentityProviderRef = builder.objectRef<IdentityProvider>('IdentityProvider').implement({
  description:
    'An OpenID Connect issuer whose tokens are accepted wherever a key is. What they may do is up to grants.',
  interfaces: [NodeRef],
  fields: (t) => ({
    name: t.exposeString('name', { description: 'A cluster knows its people as `NAME:user` and `NAME:group`.' }),
    issuer: t.exposeString('issuer', { description: ISSUER }),
    audiences: t.exposeStringList('audiences', { description: AUDIENCES }),
    usernameClaim: t.exposeString('usernameClaim', { description: USERNAME }),
    groupsClaim: t.exposeString('groupsClaim', { description: GROUPS }),
    clientId: t.exposeString('clientId', { description: CLIENT, nullable: true }),
    createdAt: t.expose('createdAt', { description: 'When it was added.', type: 'DateTime' }),
  }),
});

nodeKind('IdentityProvider', {
  find: async (id, { identityProviders, caller }) => (isOperator(caller) ? identityProviders.find(id) : undefined),
});

const IdentityProviderConnection = connectionOf(IdentityProviderRef);

builder.queryField('identityProviders', (t) =>
  t.field({
    description: 'By name. Takes the admin token.',
    type: IdentityProviderConnection,
    nullable: true,
    args: pageArgs(t.arg),
    resolve: (_, args, { identityProviders, caller }) =>
      page(args, identityProviders.list(caller), 'identity providers'),
  }),
);

const optionalSettings = (t: InputFields) => ({
  usernameClaim: t.string({ description: `${USERNAME} At first \`sub\`.` }),
  groupsClaim: t.string({ description: `${GROUPS} At first \`groups\`.` }),
  clientId: t.string({ description: `${CLIENT} Empty for none.` }),
});

mutation('identityProviderCreate', {
  description: 'Accepts the tokens of an issuer, without contacting it. Takes the admin token.',
  activity: 'identityProvider.created',
  input: (t) => ({
    name: t.string({ description: 'A DNS label other than `system`. It can never change.', required: true }),
    issuer: t.string({ description: ISSUER, required: true }),
    audiences: t.stringList({ description: AUDIENCES, required: true }),
    ...optionalSettings(t),
  }),
  subject: ({ name }) => ({ data: { identityProvider: name } }),
  payload: payloadOf('identityProviderCreate', 'identityProvider', 'The new provider.', IdentityProviderRef),
  resolve: (input, audit, { identityProviders }) => identityProviders.create(audit, input),
});

mutation('identityProviderUpdate', {
  description: "Changes what is given, and ends its people's open streams. Takes the admin token.",
  activity: 'identityProvider.updated',
  input: (t) => ({
    identityProvider: t.id({ description: PROVIDER, required: true }),
    issuer: t.string({ description: ISSUER }),
    audiences: t.stringList({ description: AUDIENCES }),
    ...optionalSettings(t),
  }),
  subject: ({ identityProvider, ...change }) => ({ data: { identityProvider, fields: Object.keys(change) } }),
  payload: payloadOf('identityProviderUpdate', 'identityProvider', 'The provider as it is now.', IdentityProviderRef),
  resolve: ({ identityProvider, ...change }, audit, { identityProviders }) =>
    identityProviders.update(audit, identityProvider, change),
});

mutation('identityProviderDelete', {
  description: 'Removes a provider with all of its grants, and signs its people out. Takes the admin token.',
  activity: 'identityProvider.deleted',
  input: (t) => ({ identityProvider: t.id({ description: PROVIDER, required: true }) }),
  subject: ({ identityProvider }) => ({ data: { identityProvider } }),
  payload: DeletePayload,
  resolve: async ({ identityProvider }, audit, { identityProviders }) => ({
    deletedId: await identityProviders.delete(audit, identityProvider),
  }),
});

GrantRef.implement({
  description:
    'A role and a scope in one project, for the people whose tokens match all of its `user`, `group` and `claims`.',
  interfaces: [NodeRef],
  fields: (t) => ({
    role: t.expose('role', { description: 'What they may do.', type: RoleRef }),
    scope: t.field({ description: 'Where they may do it.', type: ScopeRef, resolve: (grant) => grant }),
    project: t.field({
      description: 'The project that it is in.',
      type: ProjectRef,
      nullable: true,
      resolve: ({ projectId }, _, { projects, caller }) => projects.find(caller, projectId),
    }),
    identityProvider: t.field({
      description: 'Whose tokens it is for.',
      type: IdentityProviderRef,
      nullable: true,
      resolve: ({ providerId }, _, { identityProviders }) => identityProviders.find(providerId),
    }),
    user: t.exposeString('user', { description: "The value of the provider's `usernameClaim`.", nullable: true }),
    group: t.exposeString('group', {
      description: "One of the values of the provider's `groupsClaim`.",
      nullable: true,
    }),
    claims: t.expose('claims', {
      description: 'Claims, each with its exact value.',
      type: 'StringMap',
      nullable: true,
    }),
    createdBy: t.field({ description: 'Who made it.', type: ActorRef, resolve: (grant) => grant }),
    createdAt: t.expose('createdAt', { description: 'When it was made.', type: 'DateTime' }),
  }),
});

nodeKind('Grant', { find: (id, { grants, caller }) => grants.find(caller, id) });

const GrantConnection = connectionOf(GrantRef);

builder.objectField(ProjectRef, 'grants', (t) =>
  t.field({
    description: "The grants that reach no further than the caller's own scope, oldest first. Takes ADMIN.",
    type: GrantConnection,
    nullable: true,
    args: pageArgs(t.arg),
    resolve: (project, args, { grants, caller }) => page(args, grants.list(caller, project.id), 'grants'),
  }),
);

mutation('grantCreate', {
  description:
    'Gives people a role and a scope. All of `user`, `group` and `claims` that are given must match, and one must be given. Takes ADMIN.',
  activity: 'grant.created',
  input: (t) => ({
    project: t.id({ description: ABOUT.project }),
    identityProvider: t.id({ description: PROVIDER, required: true }),
    user: t.string({ description: "The value of the provider's `usernameClaim`." }),
    group: t.string({ description: "One of the values of the provider's `groupsClaim`." }),
    claims: t.field({
      description: 'Claims that must have exactly these values, or be lists that hold them.',
      type: 'StringMap',
    }),
    role: t.field({ description: 'What they may do.', type: RoleRef, required: true }),
    ...scopeInput(t),
  }),
  subject: ({ project: _, claims, ...rest }) => ({ data: { ...rest, claims: describeClaims(claims) } }),
  payload: payloadOf('grantCreate', 'grant', 'The new grant.', GrantRef),
  async resolve(input, audit, context) {
    requireRole(audit.caller, 'ADMIN');
    const scope = await resolveScope(audit, input, context);
    const provider = await context.identityProviders.require(input.identityProvider);
    return context.grants.create(audit, { ...input, ...scope, provider });
  },
});

mutation('grantDelete', {
  description: "Deletes a grant. It reaches its people's open streams within a second. Takes ADMIN.",
  activity: 'grant.deleted',
  input: (t) => ({ grant: t.id({ description: "The grant's id.", required: true }) }),
  subject: () => ({}),
  payload: DeletePayload,
  resolve: async ({ grant }, audit, { grants }) => ({ deletedId: await grants.delete(audit, grant) }),
});

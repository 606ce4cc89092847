import type { Registry } from '../features/registries/registries.ts';
import { formatAddress } from '../oci/address.ts';
import { ABOUT } from './arguments.ts';
import { builder } from './builder.ts';
import { connectionOf, page, pageArgs } from './connection.ts';
import { DeletePayload, mutation, payloadOf, payloadWith } from './mutation.ts';
import { nodeKind } from './node.ts';
import { CredentialRef, NodeRef, ProjectRef, RegistryRef } from './refs.ts';

RegistryRef.implement({
  description: 'An OCI registry, or a part of one, and the way to sign in to it.',
  interfaces: [NodeRef],
  fields: (t) => ({
    name: t.exposeString('name', { description: 'Unique in its project.' }),
    url: t.string({
      description: "What its images' names start with: a host, and any prefix.",
      resolve: formatAddress,
    }),
    createdAt: t.expose('createdAt', { description: 'When it was connected.', type: 'DateTime' }),
    credential: t.field({
      description: 'The credential that is traded for its logins.',
      type: CredentialRef,
      nullable: true,
      resolve: ({ credentialId }, _, { credentials, caller }) =>
        credentialId === null ? null : credentials.find(caller, credentialId),
    }),
    repositories: t.stringList({
      description: 'The full names of those at or under its prefix. Not every registry lists them.',
      nullable: true,
      extensions: { sendsRequest: true },
      resolve: (registry, _, { registryBrowser, caller: { dependencies } }) =>
        registryBrowser.repositories(registry, { dependencies }),
    }),
    tags: t.stringList({
      description: "A repository's tags. Null if there is no such repository.",
      nullable: true,
      extensions: { sendsRequest: true },
      args: { repository: t.arg.string({ description: 'Its full name, or that under the prefix.', required: true }) },
      resolve: (registry, { repository }, { registryBrowser, caller: { dependencies } }) =>
        registryBrowser.tags(registry, repository, { dependencies }),
    }),
  }),
});

nodeKind('Registry', { find: (id, { registries, caller }) => registries.find(caller, id) });

const RegistryConnection = connectionOf(RegistryRef);

builder.queryField('registry', (t) =>
  t.field({
    description: 'One registry.',
    type: RegistryRef,
    nullable: true,
    args: { id: t.arg.id({ description: ABOUT.registry, required: true }) },
    resolve: (_, { id }, { registries, caller }) => registries.find(caller, id),
  }),
);

builder.objectField(ProjectRef, 'registries', (t) =>
  t.field({
    description: "Its registries that are in the key's scope, by name.",
    type: RegistryConnection,
    nullable: true,
    args: pageArgs(t.arg),
    resolve: (project, args, { registries, caller }) => page(args, registries.list(caller, project.id), 'registries'),
  }),
);

const PASSWORD = 'Or an access token. It is stored sealed.';
const CREDENTIAL = 'For ECR, GCR, Artifact Registry and DOCR, in place of a username and password.';
const VERIFY = 'Signs in to the registry first, and stores nothing if that fails.';
const payload = (of: string) => payloadOf<Registry>(of, 'registry', 'The registry as it is now.', RegistryRef);

mutation('registryConnect', {
  description: 'Stores a login without contacting the registry, unless `verify` is true. Takes an unscoped ADMIN.',
  activity: 'registry.connected',
  input: (t) => ({
    project: t.id({ description: ABOUT.project }),
    name: t.string({ description: ABOUT.name, required: true }),
    url: t.string({ description: 'A host, with a repository prefix if it has one: `ghcr.io/acme`.', required: true }),
    username: t.string({ description: 'Omit it and the password for a registry that is open to all.' }),
    password: t.string({ description: PASSWORD }),
    credential: t.id({ description: CREDENTIAL }),
    verify: t.boolean({ description: VERIFY }),
  }),
  // The URL is noted once it is known to hold no password.
  subject: ({ name }) => ({ data: { registry: name } }),
  payload: payload('registryConnect'),
  resolve: (input, audit, { registryService }) => registryService.connect(audit, input),
});

mutation('registryImport', {
  description:
    'Connects each registry in a Docker config, or gives it that login. It contacts none. Takes an unscoped ADMIN.',
  activity: 'registry.imported',
  input: (t) => ({
    project: t.id({ description: ABOUT.project }),
    dockerConfig: t.string({ description: 'The text of a `config.json` or `.dockercfg`.', required: true }),
  }),
  subject: () => ({}),
  payload: payloadWith<{ registries: Registry[]; warnings: string[] }>('registryImport', (t) => ({
    registries: t.expose('registries', { description: 'A new one is named after its address.', type: [RegistryRef] }),
    warnings: t.exposeStringList('warnings', { description: 'Each entry that could not be used, and why.' }),
  })),
  resolve: (input, audit, { registryService }) => registryService.import(audit, input),
});

mutation('registryUpdate', {
  description: 'Renames a registry or changes its login, which its pull secrets follow. Takes an unscoped ADMIN.',
  activity: 'registry.updated',
  input: (t) => ({
    registry: t.id({ description: ABOUT.registry, required: true }),
    name: t.string({ description: 'The new name.' }),
    username: t.string({ description: 'By default the same as before.' }),
    password: t.string({ description: PASSWORD }),
    credential: t.id({ description: CREDENTIAL }),
    verify: t.boolean({ description: VERIFY }),
  }),
  subject: (input) => ({ data: { fields: Object.keys(input).filter((key) => key !== 'registry') } }),
  payload: payload('registryUpdate'),
  resolve: (input, audit, { registryService }) => registryService.update(audit, input),
});

mutation('registryRemove', {
  description: 'Forgets a registry. One that a policy uses is a CONFLICT. Takes an unscoped ADMIN.',
  activity: 'registry.removed',
  input: (t) => ({ registry: t.id({ description: ABOUT.registry, required: true }) }),
  subject: () => ({}),
  payload: DeletePayload,
  resolve: async ({ registry }, audit, { registryService }) => ({
    deletedId: await registryService.remove(audit, registry),
  }),
});

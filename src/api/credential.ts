import type { Credential } from '../features/credentials/credentials.ts';
import { ABOUT } from './arguments.ts';
import { builder } from './builder.ts';
import { connectionOf, page, pageArgs } from './connection.ts';
import { DeletePayload, mutation, payloadOf } from './mutation.ts';
import { nodeKind } from './node.ts';
import { ClusterRef, CredentialRef, NodeRef, ProjectRef } from './refs.ts';

const Provider = builder.enumType('Provider', {
  description: 'A cloud.',
  values: {
    AWS: { description: 'Amazon Web Services.' },
    GOOGLE: { description: 'Google Cloud.' },
    DIGITAL_OCEAN: { description: 'DigitalOcean.' },
  },
});

CredentialRef.implement({
  description: 'A login to a cloud, stored sealed. It provisions infra, and mints tokens for clusters and registries.',
  interfaces: [NodeRef],
  fields: (t) => ({
    name: t.exposeString('name', { description: 'Unique in its project.' }),
    provider: t.expose('provider', { description: 'The cloud that it is for.', type: Provider }),
    createdAt: t.expose('createdAt', { description: 'When it was stored.', type: 'DateTime' }),
    rotatedAt: t.expose('rotatedAt', { description: 'When its secret was last given.', type: 'DateTime' }),
  }),
});

nodeKind('Credential', { find: (id, { credentials, caller }) => credentials.find(caller, id) });

const CredentialConnection = connectionOf(CredentialRef);

builder.objectField(ProjectRef, 'credentials', (t) =>
  t.field({
    description: 'Its cloud credentials, by name. A key with a scope sees none.',
    type: CredentialConnection,
    nullable: true,
    args: pageArgs(t.arg),
    resolve: (project, args, { credentials, caller }) =>
      page(args, credentials.list(caller, project.id), 'credentials'),
  }),
);

builder.objectField(ClusterRef, 'credential', (t) =>
  t.field({
    description: 'The credential that mints its tokens.',
    type: CredentialRef,
    nullable: true,
    resolve: ({ record: { credentialId } }, _, { credentials, caller }) =>
      credentialId === null ? null : credentials.find(caller, credentialId),
  }),
);

const Aws = builder.inputType('AwsCredentialInput', {
  description: "An IAM user's access key.",
  fields: (t) => ({
    accessKeyId: t.string({ description: 'It begins with AKIA.', required: true }),
    secretAccessKey: t.string({ description: 'Its secret.', required: true }),
    roleArn: t.string({ description: 'A role to assume for everything.' }),
  }),
});

const Google = builder.inputType('GoogleCredentialInput', {
  description: "A service account's key.",
  fields: (t) => ({
    serviceAccountKey: t.string({ description: "The JSON file's text. No URL in it is used.", required: true }),
    projectId: t.string({ description: "Where to provision. By default the key's own project." }),
  }),
});

const DigitalOcean = builder.inputType('DigitalOceanCredentialInput', {
  description: 'A personal access token, or the tokens of an OAuth grant.',
  fields: (t) => ({
    accessToken: t.string({ description: 'The token.', required: true }),
    refreshToken: t.string({ description: 'The gateway spends it to renew both, so nothing else may use it.' }),
    expiresAt: t.field({ description: 'When the access token runs out.', type: 'DateTime' }),
  }),
});

const SecretInput = builder.inputType('CredentialSecretInput', {
  description: "One cloud's secret.",
  isOneOf: true,
  fields: (t) => ({
    aws: t.field({ description: 'For AWS.', type: Aws }),
    google: t.field({ description: 'For Google Cloud.', type: Google }),
    digitalOcean: t.field({ description: 'For DigitalOcean.', type: DigitalOcean }),
  }),
});

const payload = (of: string) => payloadOf<Credential>(of, 'credential', 'The credential as it is now.', CredentialRef);

mutation('credentialCreate', {
  description: 'Stores a cloud credential without contacting the cloud. Takes an unscoped ADMIN.',
  activity: 'credential.created',
  input: (t) => ({
    project: t.id({ description: ABOUT.project }),
    name: t.string({ description: ABOUT.name, required: true }),
    secret: t.field({ description: 'No field ever gives it back.', type: SecretInput, required: true }),
  }),
  subject: ({ name }) => ({ data: { credential: name } }),
  payload: payload('credentialCreate'),
  resolve: (input, audit, { credentials }) => credentials.create(audit, input),
});

mutation('credentialUpdate', {
  description: 'Renames a credential or rotates its secret, for all that uses it. Takes an unscoped ADMIN.',
  activity: 'credential.updated',
  input: (t) => ({
    credential: t.id({ description: ABOUT.credential, required: true }),
    name: t.string({ description: 'The new name.' }),
    secret: t.field({ description: 'The whole new secret, for the same cloud.', type: SecretInput }),
  }),
  subject: (input) => ({ data: { fields: Object.keys(input).filter((key) => key !== 'credential') } }),
  payload: payload('credentialUpdate'),
  resolve: (input, audit, { credentials }) => credentials.update(audit, input),
});

mutation('credentialDelete', {
  description: 'Deletes a credential. One that is in use is a CONFLICT. Takes an unscoped ADMIN.',
  activity: 'credential.deleted',
  input: (t) => ({ credential: t.id({ description: ABOUT.credential, required: true }) }),
  subject: () => ({}),
  payload: DeletePayload,
  resolve: async ({ credential }, audit, { credentials }) => ({
    deletedId: await credentials.delete(audit, credential),
  }),
});

import type { PolicySpec, SourceStatus } from '../db/tables/pull-secrets.ts';
import type { Policy } from '../features/pull-secrets/policies.ts';
import type { PullSecret } from '../features/pull-secrets/pull-secrets.ts';
import { ABOUT } from './arguments.ts';
import { builder } from './builder.ts';
import { connectionOf, page, pageArgs } from './connection.ts';
import { DeletePayload, mutation, payloadOf, payloadWith } from './mutation.ts';
import { nodeKind } from './node.ts';
import { ClusterRef, NodeRef, RegistryRef } from './refs.ts';

const PullSecretRef = builder.objectRef<PullSecret>('PullSecret').implement({
  description: "A Secret that holds one registry's login.",
  fields: (t) => ({
    name: t.exposeString('name', { description: "For a pod's `imagePullSecrets`. The same in every namespace." }),
    registry: t.expose('registry', { description: 'Whose login it holds.', type: RegistryRef }),
  }),
});

mutation('pullSecretsEnsure', {
  description: 'Gives a namespace a pull secret for each registry, and keeps it renewed. Takes DEVELOPER.',
  activity: 'pullSecrets.ensured',
  input: (t) => ({
    cluster: t.id({ description: ABOUT.cluster, required: true }),
    namespace: t.string({ description: 'Where the Secrets go.', required: true }),
    registries: t.idList({ description: "By default all of the cluster's project that are in the key's scope." }),
  }),
  subject: ({ cluster, namespace }) => ({ namespace, data: { cluster } }),
  payload: payloadWith<PullSecret[]>('pullSecretsEnsure', (t) => ({
    secrets: t.field({
      description: 'One for each registry that has a login.',
      type: [PullSecretRef],
      resolve: (it) => it,
    }),
  })),
  resolve: async (input, audit, { clusters, pullSecrets }) =>
    pullSecrets.ensureNamed(audit, await clusters.clientForMutation(audit, input.cluster), input),
});

const SPEC = {
  name: 'Unique in its cluster.',
  secretName: 'The name of its Secret in each chosen namespace.',
  registries: 'Its first sources. Of two logins for one address, the earlier wins.',
  sourceSecrets: 'Docker config Secrets in the cluster: its sources after the registries.',
  namespaces: 'Chooses namespaces by name.',
  namespaceSelectors: 'Chooses namespaces whose labels match any of these. An empty one matches all.',
  namespaceAnnotations: 'Chooses namespaces that have all of these annotations.',
  podSelectors: 'Chooses namespaces with a pod that matches any of these. Whoever can label a pod gets the login.',
  podNamespaces: 'A selector for the namespaces in which `podSelectors` count.',
  labels: 'Put on each Secret.',
  annotations: 'Put on each Secret.',
};

const PolicyState = builder.enumType('PolicyState', {
  description: 'How a policy is doing.',
  values: {
    PENDING: { description: 'It has been set, and has not been through its namespaces yet.' },
    READY: { description: 'Every source works, and every chosen namespace has its Secret.' },
    FAILED: { description: 'Something does not work, and is retried. The rest is kept up.' },
  },
});

const PolicySource = builder.objectRef<SourceStatus>('PolicySource').implement({
  description: 'A registry or Secret that a policy takes logins from.',
  fields: (t) => ({
    name: t.exposeString('name', { description: "A registry's name, or a Secret's `namespace/name`." }),
    error: t.exposeString('error', { description: 'Why it fails. Its last good login stays in use.', nullable: true }),
  }),
});

const SecretRef = builder.objectRef<PolicySpec['sourceSecrets'][number]>('SecretRef').implement({
  description: 'Where a Secret is.',
  fields: (t) => ({
    namespace: t.exposeString('namespace', { description: 'Its namespace.' }),
    name: t.exposeString('name', { description: 'Its name.' }),
  }),
});

const SecretRefInput = builder.inputType('SecretRefInput', {
  description: 'Where a Secret is.',
  fields: (t) => ({
    namespace: t.string({ description: 'Its namespace.', required: true }),
    name: t.string({ description: 'Its name.', required: true }),
  }),
});

const PolicyRef = builder.objectRef<Policy>('PullSecretPolicy').implement({
  description: 'Keeps one Secret, merged from its sources, in every chosen namespace of a cluster.',
  interfaces: [NodeRef],
  fields(t) {
    const list = (key: 'namespaces' | 'namespaceSelectors' | 'podSelectors') =>
      t.stringList({ description: SPEC[key], resolve: ({ spec }) => spec[key] });
    const map = (key: 'namespaceAnnotations' | 'labels' | 'annotations') =>
      t.field({ description: SPEC[key], type: 'StringMap', resolve: ({ spec }) => spec[key] });
    const time = (key: 'validUntil' | 'lastSuccessAt', description: string) =>
      t.expose(key, { description, type: 'DateTime', nullable: true });
    return {
      name: t.exposeString('name', { description: SPEC.name }),
      secretName: t.string({ description: SPEC.secretName, resolve: ({ spec }) => spec.secretName }),
      registries: t.field({
        description: SPEC.registries,
        type: [RegistryRef],
        resolve: (policy, _, { policies }) => policies.registriesOf(policy),
      }),
      sourceSecrets: t.field({
        description: SPEC.sourceSecrets,
        type: [SecretRef],
        resolve: ({ spec }) => spec.sourceSecrets,
      }),
      namespaces: list('namespaces'),
      namespaceSelectors: list('namespaceSelectors'),
      namespaceAnnotations: map('namespaceAnnotations'),
      podSelectors: list('podSelectors'),
      podNamespaces: t.string({
        description: SPEC.podNamespaces,
        nullable: true,
        resolve: (it) => it.spec.podNamespaces,
      }),
      labels: map('labels'),
      annotations: map('annotations'),
      state: t.expose('state', { description: 'How it is doing.', type: PolicyState }),
      reason: t.exposeString('reason', { description: 'Why it is FAILED.', nullable: true }),
      sources: t.expose('sources', { description: 'In the order in which they win.', type: [PolicySource] }),
      managedNamespaces: t.stringList({
        description: 'Where its Secret is in order, by name.',
        resolve: (policy, _, { policies }) => policies.managedNamespaces(policy),
      }),
      validUntil: time('validUntil', 'When the first of its tokens runs out. Null if none does.'),
      lastSuccessAt: time('lastSuccessAt', 'When it last finished spreading a change and was READY.'),
    };
  },
});

nodeKind('PullSecretPolicy', { find: (id, { policies, caller }) => policies.find(caller, id) });

const PolicyConnection = connectionOf(PolicyRef);

builder.objectFields(ClusterRef, (t) => ({
  pullSecretPolicies: t.field({
    description: 'Its pull secret policies, by name. A key with a scope sees none.',
    type: PolicyConnection,
    nullable: true,
    args: pageArgs(t.arg),
    resolve: (cluster, args, { policies, caller }) => page(args, policies.list(caller, cluster), 'policies'),
  }),
  pullSecretPolicy: t.field({
    description: 'One pull secret policy. Null if it does not exist, or the key has a scope.',
    type: PolicyRef,
    nullable: true,
    args: { name: t.arg.string({ description: "The policy's name.", required: true }) },
    resolve: (cluster, { name }, { policies, caller }) => policies.named(caller, cluster, name),
  }),
}));

mutation('pullSecretPolicySet', {
  description: 'Replaces the policy of this name, which is then PENDING. Takes an unscoped ADMIN.',
  activity: 'pullSecretPolicy.set',
  input: (t) => ({
    cluster: t.id({ description: ABOUT.cluster, required: true }),
    name: t.string({ description: ABOUT.name, required: true }),
    secretName: t.string({ description: SPEC.secretName, required: true }),
    registries: t.idList({ description: SPEC.registries }),
    sourceSecrets: t.field({ description: SPEC.sourceSecrets, type: [SecretRefInput] }),
    namespaces: t.stringList({ description: SPEC.namespaces }),
    namespaceSelectors: t.stringList({ description: SPEC.namespaceSelectors }),
    namespaceAnnotations: t.field({ description: SPEC.namespaceAnnotations, type: 'StringMap' }),
    podSelectors: t.stringList({ description: SPEC.podSelectors }),
    podNamespaces: t.string({ description: SPEC.podNamespaces }),
    labels: t.field({ description: SPEC.labels, type: 'StringMap' }),
    annotations: t.field({ description: SPEC.annotations, type: 'StringMap' }),
  }),
  subject: ({ cluster, name }) => ({ data: { cluster, name } }),
  payload: payloadOf<Policy>('pullSecretPolicySet', 'policy', 'The policy as it is now.', PolicyRef),
  resolve: async (input, audit, { clusters, policies }) =>
    policies.set(audit, await clusters.clientForMutation(audit, input.cluster), input),
});

mutation('pullSecretPolicyDelete', {
  description: 'Deletes a policy, and its Secrets as soon as the cluster can be reached. Takes an unscoped ADMIN.',
  activity: 'pullSecretPolicy.deleted',
  input: (t) => ({
    cluster: t.id({ description: ABOUT.cluster, required: true }),
    name: t.string({ description: "The policy's name.", required: true }),
  }),
  subject: ({ cluster, name }) => ({ data: { cluster, name } }),
  payload: DeletePayload,
  resolve: async ({ cluster, name }, audit, { clusters, policies }) => ({
    deletedId: await policies.delete(audit, await clusters.clientForMutation(audit, cluster), name),
  }),
});

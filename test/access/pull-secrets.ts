import type { AccessFixture } from '../harness/access-fixture.ts';
import {
  ADMINISTER,
  byId,
  CLUSTER_WIDE,
  DEVELOP,
  forReviewed,
  idOf,
  inCluster,
  type Line,
  mutate,
  NAMES,
  type Outcomes,
  TARGET,
} from '../harness/access-lines.ts';
import { connectRegistry, TestPolicy } from '../harness/pull-secrets.ts';

/** A key for some namespaces has no registry unless it is listed. */
const WITH_REGISTRY: Outcomes = {
  ...DEVELOP,
  innerAdmin: 'NOT_FOUND',
  innerDeveloper: 'NOT_FOUND',
  otherNamespace: 'NOT_FOUND',
  bound: 'SHOWS',
};
const POLICY: Outcomes = { ...CLUSTER_WIDE, ...forReviewed('SHOWS') };

const newRegistry = ({ gateway, names, secrets }: AccessFixture) =>
  connectRegistry(gateway.admin, { project: names.project, password: secrets.secret });

async function newPolicy(fixture: AccessFixture): Promise<string> {
  const { gateway, names } = fixture;
  const input = { registries: [await newRegistry(fixture)] };
  return (await new TestPolicy(gateway.admin, names.clusterId).set(input)).name;
}

const newPolicyId = async (fixture: AccessFixture) =>
  idOf(inCluster(`pullSecretPolicy(name: "${await newPolicy(fixture)}") { id }`))(fixture);

// biome-ignore format: a line for each field
export const TABLE: Line[] = [
  ['Mutation.pullSecretsEnsure', mutate('pullSecretsEnsure', `${TARGET}, registries: []`, 'secrets { name }'), 'secrets', DEVELOP, { activity: 'pullSecrets.ensured' }],
  ['PullSecret.registry', mutate('pullSecretsEnsure', `${TARGET}, registries: ["%made"]`, 'secrets { name registry { name } }'), '%made', WITH_REGISTRY, { activity: 'pullSecrets.ensured', make: newRegistry }],

  ['PullSecretPolicy', byId('PullSecretPolicy', 'id name'), '%made', POLICY, { make: newPolicyId }],
  ['Cluster.pullSecretPolicies', inCluster(`pullSecretPolicies ${NAMES}`), '%made', POLICY, { make: newPolicy }],
  ['Cluster.pullSecretPolicy', inCluster('pullSecretPolicy(name: "%made") { name reason sources { name error } managedNamespaces }'), '%made', POLICY, { make: newPolicy }],
  ['PullSecretPolicy.registries', byId('PullSecretPolicy', 'registries { url }'), 'r.example', POLICY, { make: newPolicyId }],
  ['Mutation.pullSecretPolicySet', mutate('pullSecretPolicySet', 'cluster: "%clusterId", name: "%new", secretName: "%new", registries: ["%made"], namespaces: ["%inner"]', 'policy { name }'), '%new', ADMINISTER, { activity: 'pullSecretPolicy.set', make: newRegistry }],
  ['Mutation.pullSecretPolicyDelete', mutate('pullSecretPolicyDelete', 'cluster: "%clusterId", name: "%made"', 'deletedId'), 'psp_', ADMINISTER, { activity: 'pullSecretPolicy.deleted', make: newPolicy }],
];

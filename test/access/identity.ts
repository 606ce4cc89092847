import { uniqueName } from '../../lab/kube.ts';
import type { AccessFixture } from '../harness/access-fixture.ts';
import {
  belowAdmin,
  byId,
  EVERYONE,
  idOf,
  inProject,
  LIST_KEYS,
  type Line,
  mutate,
  NAMESPACE,
  type Outcome,
  type Outcomes,
  STREAM,
  TARGET,
} from '../harness/access-lines.ts';

const operatorOnly = (others: Outcome): Outcomes => ({
  ...EVERYONE,
  ...Object.fromEntries(Object.keys(EVERYONE).map((caller) => [caller, others])),
  operator: 'SHOWS',
});
const [OPERATOR, PEOPLE]: [Outcomes, Outcomes] = [
  operatorOnly('FORBIDDEN'),
  { ...operatorOnly('HIDES'), operator: 'HIDES', person: 'SHOWS', mixed: 'SHOWS' },
];
const GRANT =
  'project: "%project", identityProvider: "%provider", group: "%inner", role: ADMIN, clusters: ["%clusterId"], namespaces: ["%inner"]';
const newGrant = idOf(mutate('grantCreate', GRANT, 'grant { id }'));
const MANAGED: Outcomes = { ...NAMESPACE, ...belowAdmin('HIDES') };

function newProvider(fixture: AccessFixture): Promise<string> {
  const name = uniqueName('idp');
  return idOf(
    mutate(
      'identityProviderCreate',
      `name: "${name}", issuer: "http://127.0.0.1:2/${name}", audiences: ["a"]`,
      'identityProvider { id }',
    ),
  )(fixture);
}

// biome-ignore format: a line for each field
export const TABLE: Line[] = [
  ['Query.identityProviders', '{ identityProviders { nodes { name } } }', '%provider', OPERATOR],
  ['IdentityProvider', byId('IdentityProvider'), 'idp-', operatorOnly('HIDES'), { make: newProvider }],
  ['Grant', byId('Grant', 'group'), '%inner', MANAGED, { make: newGrant }],
  ['Grant.project', byId('Grant', 'project { name }'), '%project', MANAGED, { make: newGrant }],
  ['Grant.identityProvider', byId('Grant', 'identityProvider { name }'), '%provider', MANAGED, { make: newGrant }],
  ['Project.grants', inProject('grants { totalCount nodes { group } }'), '%inner', LIST_KEYS, { make: newGrant }],
  ['Viewer.grants', '{ viewer { groups grants { scope { namespaces } } } }', '%inner', PEOPLE],
  ['Viewer.can', `{ viewer { can(mutation: "workloadRestart", ${TARGET}) } }`, 'true', { ...NAMESPACE, viewer: 'HIDES', innerViewer: 'HIDES' }],
  ['Mutation.identityProviderCreate', mutate('identityProviderCreate', 'name: "%new", issuer: "http://127.0.0.1:2/%new", audiences: ["a"]', 'identityProvider { name }'), '%new', OPERATOR, { activity: 'identityProvider.created' }],
  ['Mutation.identityProviderUpdate', mutate('identityProviderUpdate', 'identityProvider: "%made", clientId: "%new"', 'identityProvider { clientId }'), '%new', OPERATOR, { activity: 'identityProvider.updated', make: newProvider }],
  ['Mutation.identityProviderDelete', mutate('identityProviderDelete', 'identityProvider: "%made"', 'deletedId'), '%made', OPERATOR, { activity: 'identityProvider.deleted', make: newProvider }],
  ['Mutation.grantCreate', mutate('grantCreate', GRANT, 'grant { group }'), '%inner', { ...STREAM, ...belowAdmin('FORBIDDEN') }, { activity: 'grant.created' }],
  ['Mutation.grantDelete', mutate('grantDelete', 'grant: "%made"', 'deletedId'), '%made', { ...STREAM, ...belowAdmin('FORBIDDEN'), otherNamespace: 'NOT_FOUND' }, { activity: 'grant.deleted', make: newGrant }],
];

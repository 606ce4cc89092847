import type { ErrorCode } from '../../src/lib/errors.ts';
import type { AccessFixture, AnyCaller, CallerName } from './access-fixture.ts';

// The words in which the access tables are written.

/** Without an error, a response either SHOWS what the line looks for, or HIDES it. */
export type Outcome = 'SHOWS' | 'HIDES' | ErrorCode;
export type Outcomes = Record<CallerName, Outcome> & Partial<Record<AnyCaller, Outcome>>;

/**
 * In `operation` and `shows`, `%name` stands for one of the world's names or secrets, `%new` for an unused name, and
 * `%made` for what `make` gives. It is called again for each caller.
 */
export type Line = [
  /** `Type.field`. A Node's type alone is the line for fetching one by its id. */
  field: string,
  operation: string,
  shows: string,
  outcomes: Outcomes,
  more?: {
    activity?: string;
    /** Arguments for `viewer.can`, where the project, the cluster and `inner` are not what the mutation is aimed at. */
    can?: string;
    make?: (fixture: AccessFixture) => Promise<string>;
  },
];

export const forInner = (outcome: Outcome) => ({ innerAdmin: outcome, innerDeveloper: outcome, innerViewer: outcome });
export const forScoped = (outcome: Outcome) => ({ ...forInner(outcome), otherNamespace: outcome });

/** For what the gateway itself keeps, over which a cluster's RBAC has no say. */
export const forReviewed = (outcome: Outcome) => ({ bound: outcome, unbound: outcome });

export const EVERYONE: Outcomes = {
  operator: 'SHOWS',
  admin: 'SHOWS',
  developer: 'SHOWS',
  viewer: 'SHOWS',
  ...forScoped('SHOWS'),
  otherCluster: 'SHOWS',
  otherProject: 'SHOWS',
};
export const PROJECT: Outcomes = { ...EVERYONE, otherProject: 'HIDES' };
export const CLUSTER: Outcomes = { ...PROJECT, otherCluster: 'HIDES' };
export const NAMESPACE: Outcomes = { ...CLUSTER, otherNamespace: 'HIDES' };
/** A list that names a namespace outside the scope is refused, where one object is null. */
export const NAMED_NAMESPACE: Outcomes = { ...CLUSTER, otherNamespace: 'FORBIDDEN' };
export const CLUSTER_WIDE: Outcomes = { ...CLUSTER, ...forScoped('HIDES') };
export const STREAM: Outcomes = { ...NAMED_NAMESPACE, otherCluster: 'NOT_FOUND', otherProject: 'NOT_FOUND' };
export const DEVELOP: Outcomes = { ...STREAM, viewer: 'FORBIDDEN', innerViewer: 'FORBIDDEN' };
export const belowAdmin = (outcome: Outcome) => ({
  developer: outcome,
  viewer: outcome,
  innerDeveloper: outcome,
  innerViewer: outcome,
});
export const ADMINISTER: Outcomes = { ...STREAM, ...belowAdmin('FORBIDDEN'), innerAdmin: 'FORBIDDEN' };
export const MANAGE: Outcomes = { ...ADMINISTER, otherCluster: 'FORBIDDEN' };
export const LIST_KEYS: Outcomes = { ...NAMESPACE, ...belowAdmin('FORBIDDEN') };

export const inProject = (fields: string) => `{ project(id: "%project") { ${fields} } }`;
export const inCluster = (fields: string) => `{ cluster(id: "%clusterId") { ${fields} } }`;
export const inObject = (kind: string, fields: string) =>
  inCluster(`resource(kind: "${kind}", namespace: "%inner", name: "%inner") { ... on ${kind} { ${fields} } }`);
export const byId = (type: string, fields = 'name') => `{ node(id: "%made") { ... on ${type} { ${fields} } } }`;
export const mutate = (name: string, input: string, fields: string) =>
  `mutation { ${name}(input: {${input}}) { ${fields} } }`;
export const NAMES = '{ totalCount nodes { name } edges { node { name } } }';
export const ONE_NODE = 'resource(kind: "Node", name: "%node")';
export const TARGET = 'cluster: "%clusterId", namespace: "%inner"';

/** The first id in what the admin token gets for an operation. */
export const idOf = (operation: string) => async (fixture: AccessFixture) =>
  /"id":"([^"]+)"/.exec(JSON.stringify(await fixture.gateway.admin.data(fill(operation, fixture.names))))?.[1] ?? '';

export function fill(text: string, values: Record<string, string>): string {
  return text.replace(/%(\w+)/g, (_, name) => {
    if (values[name] === undefined) throw new Error(`nothing is called %${name}`);
    return JSON.stringify(values[name]).slice(1, -1);
  });
}

/** For lines that only read, and for what is slow to make. */
export function once(make: (fixture: AccessFixture) => Promise<string>) {
  let made: Promise<string> | undefined;
  return (fixture: AccessFixture) => {
    made ??= make(fixture);
    return made;
  };
}

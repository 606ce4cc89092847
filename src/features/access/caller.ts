import type { ReadMode } from '../../data/dependencies.ts';
import type { Subject } from '../../kube/client/impersonation.ts';
import { Failure } from '../../lib/errors.ts';
import { isPattern, scopeHas } from '../../lib/namespace-scope.ts';

export const ROLES = ['VIEWER', 'DEVELOPER', 'ADMIN'] as const;
export type Role = (typeof ROLES)[number];

/** A null list means no restriction. A namespace may be a pattern: see `scopeHas`. */
export interface Scope {
  clusters: readonly string[] | null;
  namespaces: readonly string[] | null;
  registries: readonly string[] | null;
}

/** A role within a scope of one project: what a key has, and what one grant gives. */
export interface Authority extends Scope {
  /** Null for the operator, who reaches every project. */
  projectId: string | null;
  role: Role;
}

/**
 * All that decides what a caller may see. Two callers with equal permissions get equal answers.
 *
 * A person has `grants`, and their own authority is `NO_AUTHORITY`, so code that overlooks the grants shows them nothing.
 * A read asks `authoritiesOf` or `inCluster`. A mutation is run as one grant, with no `grants`, as if it were a key's.
 */
export interface Permissions extends Authority {
  grants?: readonly Authority[];
  /** Who a person is to a cluster's own RBAC. Null for one who reaches no such cluster, and absent for a key. */
  subject?: Subject | null;
}

export interface Caller extends Permissions, ReadMode {
  id: string;
  name: string;
  expiresAt: Date | null;
  /** See `tenantOf`. */
  tenantId?: string;
  /** The only mutations that a key may send, if there is such a limit. */
  mutations?: readonly string[] | null;
  /** What is a person's own, and no part of a shared result. Their `subject` is always here. */
  person?: { groups: readonly string[]; grantIds: readonly string[]; subject: Subject };
}

export const NO_AUTHORITY: Authority = { projectId: '', role: 'VIEWER', clusters: [], namespaces: [], registries: [] };

/**
 * Whom the limits that protect callers from each other count the caller as. A key that was made by a key with
 * `namespaces` counts as that one, so that a partner gains nothing by making keys.
 */
export function tenantOf({ tenantId, id }: Caller): string {
  return tenantId ?? id;
}

/** The holder of the admin token. */
export const OPERATOR: Caller = {
  id: 'admin',
  name: 'admin',
  expiresAt: null,
  projectId: null,
  role: 'ADMIN',
  clusters: null,
  namespaces: null,
  registries: null,
};

/** The gateway itself, at work in the background. */
export const SYSTEM: Caller = { ...OPERATOR, id: 'system', name: 'system' };

/** Whether a key's name reads like that of the admin token or of the gateway, in any case or width. */
export function isReservedName(name: string): boolean {
  const plain = name.normalize('NFKC').replace(/[\s\p{Default_Ignorable_Code_Point}]/gu, '');
  return [OPERATOR.name, SYSTEM.name].includes(plain.toLowerCase());
}

/**
 * A caller with the same permissions and no identity, for a result that others will be sent too. A person under a
 * cluster's RBAC shares with nobody, and keeps the id by which their own runs are known.
 */
export function anonymous({ grants, subject, id = '', ...caller }: Permissions & { id?: string }): Caller {
  return { id: subject ? id : '', name: '', expiresAt: null, ...authorityOf(caller), grants, subject };
}

/** Only the fields of an `Authority`. */
export function authorityOf({ projectId, role, clusters, namespaces, registries }: Authority): Authority {
  return { projectId, role, clusters, namespaces, registries };
}

/** A person's grants, or a key's own authority. With `projectId`, only those in that project. */
export function authoritiesOf(caller: Permissions, projectId?: string): readonly Authority[] {
  const all = caller.grants ?? [caller];
  return projectId === undefined ? all : all.filter((each) => (each.projectId ?? projectId) === projectId);
}

/** The caller, confined to a project that it sees, so that a bare name means what has that name there. */
export function inProject<T extends Permissions>(caller: T, projectId: string): T {
  return caller.grants ? { ...caller, grants: authoritiesOf(caller, projectId) } : { ...caller, projectId };
}

/** The caller as a reader of one cluster. Every role may read, so a person reads wherever any of their grants does. */
export function inCluster<T extends Permissions>(caller: T, cluster: { id: string; projectId: string }): T {
  if (!caller.grants) return caller;
  const scopes = caller.grants.filter((grant) => seesCluster(grant, cluster)).map(({ namespaces }) => namespaces);
  const namespaces = scopes.includes(null) ? null : [...new Set(scopes.flatMap((each) => each ?? []))].sort();
  const { id, projectId } = cluster;
  return {
    ...caller,
    ...NO_AUTHORITY,
    grants: undefined,
    projectId,
    clusters: scopes.length > 0 ? [id] : [],
    namespaces,
  };
}

/** The caller, with only the grants that pass `test`. Undefined if it has no such authority. */
export function withOnly<T extends Permissions>(caller: T, test: (authority: Authority) => boolean): T | undefined {
  const passing = authoritiesOf(caller).filter(test);
  return passing.length === 0 ? undefined : caller.grants ? { ...caller, grants: passing } : caller;
}

export function isPerson({ subject }: Permissions): boolean {
  return subject !== undefined;
}

/** A grant has no expiry and no list of mutations, so a key that has either would get round it by making one. */
export function makesGrants(caller: Caller): boolean {
  return isPerson(caller) || (!caller.expiresAt && !caller.mutations);
}

/** What a refusal calls the source of the caller's authority. */
export function holderOf(caller: Permissions): string {
  return isPerson(caller) ? 'grant' : 'key';
}

export function seesProject(caller: Permissions, projectId: string): boolean {
  return authoritiesOf(caller, projectId).length > 0;
}

export function seesCluster(caller: Permissions, cluster: { id: string; projectId: string }): boolean {
  return authoritiesOf(caller, cluster.projectId).some(({ clusters }) => clusters?.includes(cluster.id) ?? true);
}

export function seesNamespace({ namespaces }: Scope, namespace: string): boolean {
  return namespaces === null || scopeHas(namespaces, namespace);
}

/** Whether the scope lets a DEVELOPER create and delete this namespace. To be named in it is not enough. */
export function managesNamespace({ namespaces }: Scope, namespace: string): boolean {
  return namespaces === null || scopeHas(namespaces.filter(isPattern), namespace);
}

/** The first list in which `inner` allows something that `outer` does not. */
export function widerList(inner: Scope, outer: Scope): keyof Scope | undefined {
  return (['clusters', 'namespaces', 'registries'] as const).find((list) => {
    const allowed = outer[list];
    return allowed !== null && !inner[list]?.every((each) => scopeHas(allowed, each));
  });
}

export function hasRole(authority: Authority, role: Role): boolean {
  return ROLES.indexOf(authority.role) >= ROLES.indexOf(role);
}

/** For a read by a person, in some grant. */
export function requireRole(caller: Permissions, role: Role): void {
  if (authoritiesOf(caller).some((each) => hasRole(each, role))) return;
  const held = ROLES.findLast((each) => authoritiesOf(caller).some((it) => it.role === each)) ?? 'VIEWER';
  throw new Failure('FORBIDDEN', `this takes the ${role} role, and the ${holderOf(caller)}'s is ${held}`);
}

export function isScoped({ clusters, namespaces, registries }: Scope): boolean {
  return (clusters ?? namespaces ?? registries) !== null;
}

export function isUnscoped(scope: Scope): boolean {
  return !isScoped(scope);
}

export function isOperator(caller: Permissions): boolean {
  return caller.projectId === null;
}

export function isUnscopedAdmin(authority: Authority): boolean {
  return authority.role === 'ADMIN' && !isScoped(authority);
}

export function requireUnscopedAdmin(caller: Permissions): void {
  requireRole(caller, 'ADMIN');
  if (authoritiesOf(caller).some(isUnscopedAdmin)) return;
  throw new Failure('FORBIDDEN', `this takes an ADMIN ${holderOf(caller)} without a scope`);
}

export function requireOperator(caller: Permissions, what: string): void {
  if (!isOperator(caller)) throw new Failure('FORBIDDEN', `${what} takes the admin token`);
}

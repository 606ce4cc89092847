import type { ReadMode } from '../../data/dependencies.ts';
import { Failure } from '../../lib/errors.ts';

export const ROLES = ['VIEWER', 'DEVELOPER', 'ADMIN'] as const;
export type Role = (typeof ROLES)[number];

/** A null list means no restriction. */
export interface Scope {
  clusters: readonly string[] | null;
  namespaces: readonly string[] | null;
  registries: readonly string[] | null;
}

/** All that decides what a caller may see. Two callers with equal permissions get equal answers. */
export interface Permissions extends Scope {
  /** Null for the operator, who reaches every project. */
  projectId: string | null;
  role: Role;
}

export interface Caller extends Permissions, ReadMode {
  id: string;
  name: string;
  expiresAt: Date | null;
  /** See `tenantOf`. */
  tenantId?: string;
}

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

/** A caller with the same permissions and no identity, for a result that others will be sent too. */
export function anonymous({ projectId, role, clusters, namespaces, registries }: Permissions): Caller {
  return { id: '', name: '', expiresAt: null, projectId, role, clusters, namespaces, registries };
}

export function seesProject(caller: Permissions, projectId: string): boolean {
  return caller.projectId === null || caller.projectId === projectId;
}

export function seesCluster(caller: Permissions, cluster: { id: string; projectId: string }): boolean {
  return seesProject(caller, cluster.projectId) && (caller.clusters?.includes(cluster.id) ?? true);
}

export function seesNamespace(caller: Permissions, namespace: string): boolean {
  return caller.namespaces?.includes(namespace) ?? true;
}

/** The first list in which `inner` allows something that `outer` does not. */
export function widerList(inner: Scope, outer: Scope): keyof Scope | undefined {
  return (['clusters', 'namespaces', 'registries'] as const).find((list) => {
    const allowed = outer[list];
    return allowed !== null && !inner[list]?.every((each) => allowed.includes(each));
  });
}

export function requireRole(caller: Permissions, role: Role): void {
  if (ROLES.indexOf(caller.role) >= ROLES.indexOf(role)) return;
  throw new Failure('FORBIDDEN', `this takes the ${role} role, and the key's is ${caller.role}`);
}

export function isScoped({ clusters, namespaces, registries }: Scope): boolean {
  return (clusters ?? namespaces ?? registries) !== null;
}

export function isOperator(caller: Permissions): boolean {
  return caller.projectId === null;
}

export function isUnscopedAdmin(caller: Permissions): boolean {
  return caller.role === 'ADMIN' && !isScoped(caller);
}

export function requireUnscopedAdmin(caller: Permissions): void {
  requireRole(caller, 'ADMIN');
  if (isScoped(caller)) throw new Failure('FORBIDDEN', 'this takes an ADMIN key without a scope');
}

export function requireOperator(caller: Permissions, what: string): void {
  if (!isOperator(caller)) throw new Failure('FORBIDDEN', `${what} takes the admin token`);
}

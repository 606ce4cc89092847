import { and, asc, eq, type SQL, sql } from 'drizzle-orm';
import { listingByName } from '../../db/listing.ts';
import { advisoryLock, notify, orConflict, type Sql } from '../../db/sql.ts';
import { policies, policyNamespaces, policyRegistries } from '../../db/tables/pull-secrets.ts';
import { registries } from '../../db/tables/registries.ts';
import { objectKey } from '../../kube/objects.ts';
import { Failure } from '../../lib/errors.ts';
import { newId } from '../../lib/ids.ts';
import { type Listing, listingOf } from '../../lib/listing.ts';
import { checkName, isPrintable } from '../../lib/names.ts';
import type { AuditedMutation } from '../access/audited-mutation.ts';
import { authoritiesOf, type Caller, isUnscoped, requireUnscopedAdmin, withOnly } from '../access/caller.ts';
import type { Cluster, ClusterClient } from '../clusters/cluster.ts';
import type { Clusters } from '../clusters/clusters.ts';
import type { Registries, Registry } from '../registries/registries.ts';
import { readSpec, type SpecInput } from './spec.ts';

export type Policy = typeof policies.$inferSelect;

const REGISTRIES_LOCK = 'registries of policies';
const IS_LIVE = eq(policies.deleted, false);
const NEXT_REVISION = sql`${policies.revision} + 1`;

/** Stores policies and reads them. Their clusters' reconcilers do the rest. A key with a scope sees none. */
export class Policies {
  constructor(
    private readonly sql: Sql,
    private readonly clusters: Clusters,
    private readonly registries: Registries,
  ) {}

  /** Creates or replaces a policy. It revives a deleted one of that name, so that its Secrets stay without a gap. */
  async set(audit: AuditedMutation, { cluster }: ClusterClient, input: SpecInput & { name: string }): Promise<Policy> {
    requireUnscopedAdmin(audit.caller);
    const [name, spec] = [checkName('name', input.name), readSpec(input)];
    const used = await this.registries.requireAll(audit.caller, cluster.record.projectId, input.registries ?? []);
    const names = [...used.map((it) => it.name), ...spec.sourceSecrets.map((it) => objectKey(it.namespace, it.name))];
    audit.note({ data: { secretName: spec.secretName, sources: names } });
    const sources = names.map((each) => ({ name: each, error: null }));
    const set = { spec, sources, state: 'PENDING', reason: null, deleted: false } as const;
    const storing = audit.commit(async (tx) => {
      await advisoryLock(tx, REGISTRIES_LOCK);
      const [policy] = await tx
        .insert(policies)
        .values({ id: newId('PullSecretPolicy'), clusterId: cluster.id, name, ...set })
        .onConflictDoUpdate({ target: [policies.clusterId, policies.name], set: { ...set, revision: NEXT_REVISION } })
        .returning();
      if (!policy) throw new Error('an upsert returned no row');
      await useRegistries(tx, policy, used);
      return policy;
    });
    return orConflict(storing, 'the cluster or one of the registries has just been removed');
  }

  async delete(audit: AuditedMutation, { cluster }: ClusterClient, name: string): Promise<string> {
    requireUnscopedAdmin(audit.caller);
    return audit.commit(async (tx) => {
      const [policy] = await tx
        .update(policies)
        .set({ deleted: true, revision: NEXT_REVISION })
        .where(and(eq(policies.clusterId, cluster.id), eq(policies.name, checkName('name', name)), IS_LIVE))
        .returning();
      if (!policy) throw new Failure('NOT_FOUND', `the cluster has no pull secret policy "${name}"`);
      await useRegistries(tx, policy, []);
      return policy.id;
    });
  }

  async find(caller: Caller, id: string): Promise<Policy | undefined> {
    const reader = withOnly(caller, isUnscoped);
    const policy = reader && isPrintable(id) ? await this.#one(eq(policies.id, id)) : undefined;
    return reader && policy && (await this.clusters.find(reader, policy.clusterId)) && policy;
  }

  async named(caller: Caller, { record }: Cluster, name: string): Promise<Policy | undefined> {
    if (!isPrintable(name) || !authoritiesOf(caller, record.projectId).some(isUnscoped)) return undefined;
    return this.#one(and(eq(policies.clusterId, record.id), eq(policies.name, name)));
  }

  list(caller: Caller, { record }: Cluster): Listing<Policy> {
    if (!authoritiesOf(caller, record.projectId).some(isUnscoped)) return listingOf<Policy>([], ({ name }) => name);
    return listingByName(this.sql, policies, and(eq(policies.clusterId, record.id), IS_LIVE));
  }

  managedNamespaces(policy: Policy): Promise<string[]> {
    return managedNamespaces(this.sql, policy);
  }

  async registriesOf({ id }: Policy): Promise<Registry[]> {
    const rows = await this.sql
      .select({ registry: registries })
      .from(policyRegistries)
      .innerJoin(registries, eq(registries.id, policyRegistries.registryId))
      .where(eq(policyRegistries.policyId, id))
      .orderBy(asc(policyRegistries.position));
    return rows.map(({ registry }) => registry);
  }

  async #one(where: SQL | undefined): Promise<Policy | undefined> {
    const [policy] = await this.sql.select().from(policies).where(and(where, IS_LIVE));
    return policy;
  }
}

export async function managedNamespaces(db: Sql, { id }: Policy): Promise<string[]> {
  const { namespace, policyId } = policyNamespaces;
  const rows = await db.select({ namespace }).from(policyNamespaces).where(eq(policyId, id));
  return rows.map((row) => row.namespace).sort();
}

/** Removes a registry from all policies, in the transaction that deletes it, so that none can add it meanwhile. */
export async function takeOutOfPolicies(tx: Sql, registryId: string): Promise<void> {
  await advisoryLock(tx, REGISTRIES_LOCK);
  await tx.delete(policyRegistries).where(eq(policyRegistries.registryId, registryId));
}

async function useRegistries(tx: Sql, { id: policyId, clusterId }: Policy, used: Registry[]): Promise<void> {
  await tx.delete(policyRegistries).where(eq(policyRegistries.policyId, policyId));
  const rows = used.map(({ id }, position) => ({ policyId, registryId: id, position }));
  if (rows.length > 0) await tx.insert(policyRegistries).values(rows);
  await notify(tx, 'pull_secrets', clusterId);
}

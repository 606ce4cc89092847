import { isDeepStrictEqual } from 'node:util';
import { eq, getTableName } from 'drizzle-orm';
import { ReadPlanner } from '../../data/read-planner.ts';
import type { TableChanges } from '../../data/table-changes.ts';
import type { Sql } from '../../db/sql.ts';
import { projects } from '../../db/tables/access.ts';
import { clusters } from '../../db/tables/clusters.ts';
import { ClusterConnection, type ConnectionSettings } from '../../kube/connection.ts';
import { coalesced } from '../../lib/coalesce.ts';
import { Failure } from '../../lib/errors.ts';
import type { FairScheduler } from '../../lib/fair-scheduler.ts';
import { isId } from '../../lib/ids.ts';
import { type Listing, listingOf } from '../../lib/listing.ts';
import type { AuditedMutation } from '../access/audited-mutation.ts';
import { type Caller, inProject, type Permissions, seesCluster } from '../access/caller.ts';
import { pickByName } from '../access/references.ts';
import { Cluster, type ClusterClient, type ClusterRecord } from './cluster.ts';
import type { EndpointResolver } from './endpoint-resolver.ts';

/** The registered clusters, kept in memory with their connections, and brought up to date from the table. */
export class Clusters {
  readonly #entries = new Map<string, { cluster: Cluster; connection: ClusterConnection }>();
  readonly #listeners: (() => void)[] = [];
  #closed = false;

  constructor(
    private readonly sql: Sql,
    private readonly endpoints: EndpointResolver,
    private readonly settings: Omit<ConnectionSettings, 'project'> & {
      restrictsPreemption: boolean;
      usageMs: number;
      reviewMs: number;
    },
    private readonly fairScheduler: FairScheduler,
    private readonly tableChanges: TableChanges,
  ) {}

  get connections(): ClusterConnection[] {
    return [...this.#entries.values()].map((entry) => entry.connection);
  }

  /** The requests sent so far, by cluster id. */
  get requestCounts(): [string, number][] {
    return [...this.#entries].map(([id, { connection }]) => [id, connection.client.requests]);
  }

  /** By id, `project/name` or name. The operator's bare name is in `default`, or else unique among projects. */
  async find(caller: Caller, reference: string): Promise<Cluster | undefined> {
    const known = this.#match(caller, reference);
    if (known) return known;
    // Another replica may have registered it a moment ago.
    await this.refresh();
    return this.#match(caller, reference);
  }

  /** The cluster as it is registered now, or as it last was. */
  current(cluster: Cluster): Cluster {
    return this.#entries.get(cluster.id)?.cluster ?? cluster;
  }

  /** The caller's client for a cluster. It fails with NOT_FOUND if there is none. */
  async clientFor(caller: Caller, reference: string): Promise<ClusterClient> {
    const cluster = await this.find(caller, reference);
    if (!cluster) throw new Failure('NOT_FOUND', `there is no cluster "${reference}"`);
    return cluster.for(caller);
  }

  /** Like `clientFor`, and names the cluster in the mutation's activity entry. */
  async clientForMutation(audit: AuditedMutation, reference: string): Promise<ClusterClient> {
    const client = await this.clientFor(audit.caller, reference);
    const { id, projectId, name } = client.cluster.record;
    audit.note({ projectId, clusterId: id, data: { cluster: name } });
    return client;
  }

  /** The ids of the clusters that `references` name within one project. */
  async idsIn(caller: Caller, projectId: string, references: string[]): Promise<string[]> {
    const ids: string[] = [];
    for (const reference of references)
      ids.push((await this.clientFor(inProject(caller, projectId), reference)).cluster.id);
    return ids;
  }

  visibleTo(caller: Permissions): Cluster[] {
    return [...this.#entries.values()]
      .map(({ cluster }) => cluster)
      .filter(({ record }) => seesCluster(caller, record));
  }

  /** Those of the caller's clusters whose own RBAC applies to people. */
  reviewedAmong(caller: Permissions): Cluster[] {
    return this.visibleTo(caller).filter(({ record }) => record.authorization === 'KUBERNETES');
  }

  list(caller: Caller, projectId?: string): Listing<Cluster> {
    const listed = this.visibleTo(caller).filter(({ record }) => (projectId ?? record.projectId) === record.projectId);
    return listingOf(listed, ({ record }) => `${record.projectName}/${record.name}`);
  }

  /** Calls `listener` whenever the clusters may have changed. */
  onRefresh(listener: () => void): void {
    this.#listeners.push(listener);
  }

  readonly refresh = coalesced(async () => {
    const rows = await this.sql
      .select({ row: clusters, projectName: projects.name })
      .from(clusters)
      .innerJoin(projects, eq(projects.id, clusters.projectId));
    if (this.#closed) return;
    const ids = new Set(rows.map(({ row }) => row.id));
    for (const [id, { cluster, connection }] of this.#entries) {
      if (ids.has(id)) continue;
      this.#entries.delete(id);
      this.#invalidate(cluster.record);
      connection.close(new Failure('NOT_FOUND', 'the cluster has been removed'));
    }
    for (const { row, projectName } of rows) {
      const { kubeconfig: _, ...record } = row;
      this.#put({ ...record, projectName }, () => this.endpoints.stored(row));
    }
    for (const listener of this.#listeners) listener();
  });

  close(): void {
    this.#closed = true;
    for (const connection of this.connections) connection.close(new Failure('UNAVAILABLE', 'the gateway is stopping'));
  }

  #put(record: ClusterRecord, endpoint: () => ReturnType<EndpointResolver['stored']>): void {
    const entry = this.#entries.get(record.id);
    if (isDeepStrictEqual(entry?.cluster.record, record)) return;
    this.#invalidate(record);
    if (entry) {
      if (entry.cluster.record.revision !== record.revision) entry.connection.redirect(endpoint());
      entry.cluster.record = record;
    } else {
      const connection = new ClusterConnection(endpoint(), { ...this.settings, project: record.projectId });
      const planner = new ReadPlanner(connection, this.fairScheduler, this.settings.usageMs);
      const cluster = new Cluster(record, planner, this.settings.restrictsPreemption, this.settings.reviewMs);
      this.#entries.set(record.id, { cluster, connection });
    }
  }

  /** Live queries read the clusters here, so the table's own notification comes too early for them. */
  #invalidate({ projectId }: ClusterRecord): void {
    this.tableChanges.invalidate(getTableName(clusters), projectId);
  }

  #match(caller: Caller, reference: string): Cluster | undefined {
    if (isId('Cluster', reference)) {
      const cluster = this.#entries.get(reference)?.cluster;
      return cluster && seesCluster(caller, cluster.record) ? cluster : undefined;
    }
    const named = this.visibleTo(caller).filter(
      ({ record }) => record.name === reference || `${record.projectName}/${record.name}` === reference,
    );
    return pickByName('cluster', reference, named, ({ record }) => record.projectName);
  }
}

import { and, desc, eq, gt, inArray, like, max, not, type SQL, sql } from 'drizzle-orm';
import type { Sql } from '../../db/sql.ts';
import { runs as table } from '../../db/tables/runs.ts';
import { KINDS } from '../../kube/kinds.ts';
import { composeId, idParts } from '../../lib/ids.ts';
import { type Listing, listingOf } from '../../lib/listing.ts';
import { isDnsLabel } from '../../lib/names.ts';
import type { Caller } from '../access/caller.ts';
import type { Cluster } from '../clusters/cluster.ts';
import type { Clusters } from '../clusters/clusters.ts';
import type { Run, RunStatus } from '../runs/run.ts';
import type { ObjectReference } from '../writes/change.ts';
import { type DeployDetails, type DeployName, type DeployRun, isDeployRun, targetOf } from './deploy.ts';
import { lastInventory } from './inventory.ts';
import { type SealedRuns, unseal } from './sealed.ts';

/** The address of a deploy. Only its runs are stored, so a deploy exists for a caller who may see one of those. */
export interface Deploy extends DeployName {
  id: string;
  cluster: Cluster;
}

/** How many runs after the current one are looked at for what they have changed. */
const MAX_LATER_RUNS = 10;

const IS_TAKE_DOWN = sql`(${table.status} = 'SUCCEEDED' and ${table.details} -> 'inventory' = '[]'
  and not jsonb_path_exists(${table.details}, '$.changes[*] ? (@.action != "DELETED")'))`;

/** Finds deploys and their runs. Dry runs have targets of their own, and so are never among those. */
export class DeployReader {
  constructor(private readonly deps: SealedRuns & { sql: Sql; clusters: Clusters }) {}

  /** By namespace and name, without those whose last run took them down. */
  async list(caller: Caller, cluster: Cluster, namespace: string | undefined): Promise<Listing<Deploy>> {
    const { sql, runs } = this.deps;
    // As in any list, a namespace outside the scope is refused.
    if (namespace !== undefined) cluster.for(caller).collection(KINDS.Deployment, namespace);
    const where = and(
      eq(table.projectId, cluster.record.projectId),
      eq(table.clusterId, cluster.id),
      like(table.target, 'deploy %'),
      namespace === undefined ? undefined : eq(table.namespace, namespace),
    );
    const visible = await runs.visibleAmong(caller, where);
    const newest = sql
      .select({ number: max(table.number) })
      .from(table)
      .where(visible)
      .groupBy(table.target);
    const rows = await sql
      .select({ namespace: table.namespace, name: table.name })
      .from(table)
      .where(and(where, inArray(table.number, newest), not(IS_TAKE_DOWN)));
    const deploys = rows.map(({ namespace, name }) => deployOf(cluster, { namespace: namespace ?? '', name }));
    return listingOf(deploys, ({ namespace, name }) => `${namespace}/${name}`);
  }

  async find(caller: Caller, cluster: Cluster, address: DeployName): Promise<Deploy | undefined> {
    if (!isDnsLabel(address.namespace) || !isDnsLabel(address.name)) return undefined;
    const deploy = deployOf(cluster, address);
    const [any] = await this.#newest(deploy, await this.deps.runs.visibleAmong(caller, isOf(deploy)), 1);
    return any && deploy;
  }

  async findById(caller: Caller, id: string): Promise<Deploy | undefined> {
    const [clusterId = '', namespace = '', name = ''] = idParts(id);
    const cluster = await this.deps.clusters.find(caller, clusterId);
    const deploy = cluster && (await this.find(caller, cluster, { namespace, name }));
    return deploy?.id === id ? deploy : undefined;
  }

  /** Newest first. */
  async revisions(caller: Caller, deploy: Deploy, status?: RunStatus[]): Promise<Listing<Run<DeployDetails>>> {
    const { id, projectId } = deploy.cluster.record;
    const listing = await this.deps.runs.list(caller, projectId, { target: targetOf(id, deploy), status });
    // Only a deploy's runs have such a target.
    return listing as Listing<Run<DeployDetails>>;
  }

  /** The last run that succeeded. If that is hidden from the caller there is none, since an earlier one is not current. */
  async current(caller: Caller, deploy: Deploy): Promise<DeployRun | undefined> {
    const [last] = await this.#newest(deploy, eq(table.status, 'SUCCEEDED'), 1);
    return last && this.#visible(caller, last.id);
  }

  /** The current run, and then those that have begun to write since, as far as the caller may see them. */
  async writers(caller: Caller, deploy: Deploy): Promise<DeployRun[]> {
    const [current] = await this.#newest(deploy, eq(table.status, 'SUCCEEDED'), 1);
    const hasWritten = and(gt(table.number, current?.number ?? 0), sql`${table.details} -> 'inventory' is not null`);
    const later = await this.#newest(deploy, hasWritten, MAX_LATER_RUNS);
    const found = [...(current ? [current] : []), ...later.reverse()].map(({ id }) => this.#visible(caller, id));
    return (await Promise.all(found)).filter((run) => run !== undefined);
  }

  /** Names all that the deploy may have left, whatever the caller may see. */
  inventory(deploy: Deploy): Promise<ObjectReference[]> {
    return lastInventory(this.deps.sql, targetOf(deploy.cluster.id, deploy));
  }

  /** The sealed parts of a run that the caller has been given. */
  unseal(run: Run) {
    return unseal(this.deps, run);
  }

  #newest(deploy: Deploy, where: SQL | undefined, limit: number) {
    return this.deps.sql
      .select({ id: table.id, number: table.number })
      .from(table)
      .where(and(isOf(deploy), where))
      .orderBy(desc(table.number))
      .limit(limit);
  }

  async #visible(caller: Caller, id: string): Promise<DeployRun | undefined> {
    const run = await this.deps.runs.find(caller, id);
    return run && isDeployRun(run) ? run : undefined;
  }
}

function deployOf(cluster: Cluster, { namespace, name }: DeployName): Deploy {
  return { id: composeId('Deploy', [cluster.id, namespace, name]), cluster, namespace, name };
}

function isOf(deploy: Deploy): SQL {
  return eq(table.target, targetOf(deploy.cluster.id, deploy));
}

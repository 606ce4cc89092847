import type { RuleFilter } from '../../db/tables/alerts.ts';
import { type Kind, qualifiedName } from '../../kube/kinds.ts';
import { objectKey } from '../../kube/objects.ts';
import { Budget } from '../../lib/budget.ts';
import { Failure } from '../../lib/errors.ts';
import { PAGE_SIZE } from '../../lib/listing.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { Resource } from '../resources/resource.ts';
import type { Searcher } from '../search/search.ts';
import { healthOfResource } from '../workloads/related-health.ts';
import type { Observation } from './alert-state.ts';
import { isBetweenCrashes } from './crash-loop.ts';

/** A rule may name a kind that only some clusters have, and the others must not be asked for it in every round. */
const MISSING_KIND_MS = 30_000;
/** A rule's size was paid for by the mutation that set it. */
const UNLIMITED = { maxCost: Number.POSITIVE_INFINITY, maxResultBytes: Number.POSITIVE_INFINITY };

/** An alert's key, such as `deployments.apps/shop/web`. No part can hold a slash. */
export function alertKey({ kind, object: { metadata } }: Resource): string {
  return [qualifiedName(kind), metadata.namespace, metadata.name].join('/');
}

/** What one rule finds in one cluster at one moment. Each kind is searched alone, so one that fails hides no other. */
export class RuleReading {
  readonly matches = new Map<string, Resource>();
  /** Why some objects may be missing. */
  readonly failures: Failure[] = [];
  /** The kinds of which every match is here. */
  readonly #complete = new Map<string, Kind>();

  private constructor(
    readonly client: ClusterClient,
    private readonly filter: RuleFilter,
  ) {}

  static async of(searcher: Searcher, client: ClusterClient, filter: RuleFilter): Promise<RuleReading> {
    const reading = new RuleReading(client, filter);
    await Promise.all(filter.kinds.map((name) => reading.#noting(reading.#search(searcher, name))));
    return reading;
  }

  async observe(key: string): Promise<Observation> {
    if (this.matches.has(key)) return 'MATCHES';
    const [kindName = '', namespace, name = ''] = key.split('/');
    const kind = this.#complete.get(kindName);
    // With no failure, the kind has left the rule or the cluster.
    if (!kind) return this.failures.length > 0 ? 'UNKNOWN' : 'CLEAR';
    return (await this.#noting(this.#observeUnmatched(kind, namespace || undefined, name))) ?? 'UNKNOWN';
  }

  async #search(searcher: Searcher, name: string): Promise<void> {
    const { caller, cluster } = this.client;
    const kind = await this.client.findKind(name, MISSING_KIND_MS);
    if (!kind) return;
    const request = { filter: { ...this.filter, kinds: [name] }, first: PAGE_SIZE.max };
    const found = await searcher.search(caller, new Budget(UNLIMITED, async () => undefined), [cluster], request);
    for (const row of found.rows) this.matches.set(alertKey(row), row);
    if (found.unavailableClusters.length > 0) throw new Failure('UNAVAILABLE', `its ${kind.plural} cannot be listed`);
    if (found.hasNextPage) throw new Failure('LIMIT_EXCEEDED', `more than ${PAGE_SIZE.max} ${kind.plural} match`);
    this.#complete.set(qualifiedName(kind), kind);
  }

  /** Crashes count only under a rule that looks for them, and only while the rule still selects the object. */
  async #observeUnmatched(kind: Kind, namespace: string | undefined, name: string): Promise<Observation> {
    const { health, namespaces, labelSelector } = this.filter;
    if (!health.includes('DEGRADED') || namespaces?.includes(namespace ?? '') === false) return 'CLEAR';
    const { reader, caller, cluster } = this.client;
    const object = (await reader.list(kind, { namespace, labelSelector })).get(objectKey(namespace, name));
    if (!object) return 'CLEAR';
    // A search passes over relations that it cannot read. This fails, so that their loss is not taken for a recovery.
    await healthOfResource(caller, { cluster, kind, object });
    return (await isBetweenCrashes(caller, { cluster, kind, object })) ? 'BETWEEN_CRASHES' : 'CLEAR';
  }

  async #noting<T>(work: Promise<T>): Promise<T | undefined> {
    try {
      return await work;
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      this.failures.push(error);
      return undefined;
    }
  }
}

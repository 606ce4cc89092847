import { Dependencies } from '../../data/dependencies.ts';
import { type Kind, qualifiedName } from '../../kube/kinds.ts';
import type { Budget } from '../../lib/budget.ts';
import { Failure, failedWith, invalid } from '../../lib/errors.ts';
import { endsWithin } from '../../lib/wait.ts';
import type { Caller } from '../access/caller.ts';
import type { Cluster } from '../clusters/cluster.ts';
import { HEALTH_STATES, type HealthState } from '../workloads/health-state.ts';
import { criteriaOf, type ResourceFilter } from './filter.ts';
import type { Order, OrderTerm } from './order.ts';
import type { Criteria } from './row.ts';
import type { SearchView } from './search-view.ts';
import type { SearchViews } from './search-views.ts';
import { type Paging, Window, type WindowRows } from './window.ts';

export interface SearchRequest extends Paging {
  filter: ResourceFilter;
  orderBy?: OrderTerm[];
}

export interface SearchResults extends WindowRows {
  order: Order;
  totalCount: number;
  healthCounts: { state: HealthState; count: number }[];
  unavailableClusters: Cluster[];
}

interface Search {
  caller: Caller;
  budget: Budget;
  /** Holds the views. */
  dependencies: Dependencies;
  filter: ResourceFilter;
  criteria: Criteria;
}

/** What one cluster has for a search. */
interface Source {
  cluster: Cluster;
  views: SearchView[];
  /** The names among the filter's kinds that it has. */
  kinds: string[];
  /** Why the caller may not ask for some of it. */
  refusals: unknown[];
  /** Why some of it is missing, besides its views' own failures. */
  failures: unknown[];
}

/** How long a cluster that lacks a kind is not asked again. It is short, since a user may just have installed the CRD. */
const NO_SUCH_KIND_MS = 1000;
/** In the units of an operation's cost. */
const COST = { view: 100, skippedRow: 0.2 };

/** Finds objects of several kinds in several clusters, in one order. */
export class Searcher {
  constructor(
    private readonly views: SearchViews,
    /** How long one of several clusters may give no sign of life before the others' results go without it. */
    private readonly silenceMs: number,
  ) {}

  async search(caller: Caller, budget: Budget, clusters: Cluster[], request: SearchRequest): Promise<SearchResults> {
    const criteria = criteriaOf(request.filter, request.orderBy);
    const window = new Window(criteria.order, request);
    const dependencies = caller.dependencies ?? new Dependencies(() => undefined);
    const search = { caller, budget, dependencies, filter: request.filter, criteria };
    const open = (cluster: Cluster) =>
      clusters.length > 1 ? this.#unlessSilent(search, cluster) : this.#open(search, cluster);
    try {
      const results = resultsOf(search, await Promise.all(clusters.map(open)), window);
      budget.spend(COST.skippedRow * Math.min(window.offset, results.totalCount), 'search');
      return results;
    } finally {
      if (!caller.dependencies) dependencies.close();
    }
  }

  async #unlessSilent(search: Search, cluster: Cluster): Promise<Source> {
    const opening = this.#open(search, cluster);
    // The rows that a cluster last had are worth a wait, although it is known to be down.
    if (search.caller.allowsStale) await endsWithin(opening, this.silenceMs);
    if (await cluster.answersDuring(opening, this.silenceMs)) return opening;
    const invalidate = () => search.dependencies.invalidate();
    opening.then(invalidate, invalidate);
    return {
      cluster,
      views: [],
      kinds: [],
      refusals: [],
      failures: [new Failure('UNAVAILABLE', 'the cluster does not answer')],
    };
  }

  async #open({ caller, budget, dependencies, filter, criteria }: Search, cluster: Cluster): Promise<Source> {
    const [client, { labelSelector }] = [cluster.for(caller), filter];
    const source: Source = { cluster, views: [], kinds: [], refusals: [], failures: [] };
    const kinds = new Map<string, Kind>();
    const lookUps = await Promise.allSettled(filter.kinds.map((name) => client.findKind(name, NO_SUCH_KIND_MS)));
    for (const [index, lookUp] of lookUps.entries()) {
      if (lookUp.status === 'rejected') source.failures.push(lookUp.reason);
      if (lookUp.status === 'rejected' || !lookUp.value) continue;
      source.kinds.push(filter.kinds[index] ?? '');
      kinds.set(qualifiedName(lookUp.value), lookUp.value);
    }
    for (const kind of kinds.values()) {
      const namespaces = filter.namespaces ? (kind.namespaced ? [...new Set(filter.namespaces)] : []) : [undefined];
      budget.spend(COST.view * namespaces.length, 'search');
      for (const namespace of namespaces) {
        const selectors = { namespace, labelSelector };
        try {
          const readScope = await client.mayList(kind, namespace);
          source.views.push(this.views.hold({ client, kind, selectors, readScope, criteria }, dependencies));
        } catch (error) {
          source[failedWith(error, 'FORBIDDEN') ? 'refusals' : 'failures'].push(error);
        }
      }
    }
    await Promise.all(source.views.map((view) => view.refresh()));
    return source;
  }
}

/** Nothing is awaited here, so the window, the counts and the dependencies are all of one moment. */
function resultsOf({ filter, criteria, dependencies }: Search, sources: Source[], window: Window): SearchResults {
  const failuresOf = ({ failures, views }: Source) => [...failures, ...views.flatMap(({ failure }) => failure ?? [])];
  const unavailable = sources.filter((source) => failuresOf(source).length > 0);
  const fatal = unavailable
    .flatMap(failuresOf)
    .find((each) => !failedWith(each, 'UNAVAILABLE', 'FORBIDDEN', 'NOT_FOUND'));
  if (fatal) throw fatal;
  const unknown = filter.kinds.find((name) => !sources.some(({ kinds }) => kinds.includes(name)));
  if (unknown !== undefined && sources.length > 0 && unavailable.length === 0)
    throw invalid('filter.kinds', `no cluster has a kind "${unknown}"; \`Cluster.kinds\` lists those that one has`);

  const all = sources.flatMap(({ views }) => views);
  // What the caller may not see is simply not found, unless that is all that it has asked for.
  const [refusal] = sources.flatMap(({ refusals }) => refusals);
  if (refusal && all.length === 0 && unavailable.length === 0) throw refusal;
  const views = all.filter(({ failure }) => !failure);
  const rows = window.read(views.map((view) => view.rows));
  for (const view of views) view.follow(dependencies, rows);
  if (all.some(({ endedAt }) => endedAt !== undefined)) dependencies.poll();
  const countOf = (state?: HealthState) => views.reduce((sum, view) => sum + (view.rows.counts.get(state) ?? 0), 0);
  const healthCounts = HEALTH_STATES.map((state) => ({ state, count: countOf(state) })).filter(
    ({ count }) => count > 0,
  );
  return {
    ...rows,
    order: criteria.order,
    totalCount: healthCounts.reduce((sum, { count }) => sum + count, countOf(undefined)),
    healthCounts,
    unavailableClusters: unavailable.map(({ cluster }) => cluster),
  };
}

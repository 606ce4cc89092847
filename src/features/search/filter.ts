import { checkSelectorSize, parseLabelSelector } from '../../kube/label-selector.ts';
import { Failure, invalid } from '../../lib/errors.ts';
import { checkNamespace } from '../../lib/names.ts';
import type { Caller } from '../access/caller.ts';
import { inProject } from '../access/caller.ts';
import type { Projects } from '../access/projects.ts';
import type { Cluster } from '../clusters/cluster.ts';
import type { Clusters } from '../clusters/clusters.ts';
import type { HealthState } from '../workloads/health-state.ts';
import { Order, type OrderTerm } from './order.ts';
import type { Criteria } from './row.ts';
import { wordsOf } from './text.ts';

export interface ResourceFilter {
  kinds: string[];
  project?: string;
  clusters?: string[];
  namespaces?: string[];
  labelSelector?: string;
  text?: string;
  health?: HealthState[];
}

const MAX_LENGTHS = { kinds: 100, clusters: 1000, namespaces: 1000 };

/** Checks a filter, and gives what it asks of each object. */
export function criteriaOf(filter: ResourceFilter, orderBy?: OrderTerm[]): Criteria {
  if (filter.kinds.length === 0) throw invalid('filter.kinds', 'name at least one kind, such as Deployment');
  checkLength(filter, 'kinds');
  checkLength(filter, 'namespaces');
  for (const namespace of filter.namespaces ?? []) checkNamespace('filter.namespaces', namespace);
  checkSelectorSize(filter.labelSelector, 'filter.labelSelector');
  parseLabelSelector(filter.labelSelector ?? '', 'filter.labelSelector');
  const health = filter.health && [...new Set(filter.health)].sort();
  return { words: wordsOf(filter.text), health, order: new Order(orderBy) };
}

/** The clusters that a filter spans, by project and name. */
export async function clustersOf(
  { clusters, projects }: { clusters: Clusters; projects: Projects },
  caller: Caller,
  filter: ResourceFilter,
): Promise<Cluster[]> {
  checkLength(filter, 'clusters');
  const project = filter.project === undefined ? undefined : await projects.find(caller, filter.project);
  if (filter.project !== undefined && !project)
    throw new Failure('NOT_FOUND', `there is no project "${filter.project}"`);
  const within = project ? inProject(caller, project.id) : caller;
  const named = new Set<Cluster>();
  for (const reference of new Set(filter.clusters)) named.add((await clusters.clientFor(within, reference)).cluster);
  const all = await clusters.list(within).read(undefined, Number.POSITIVE_INFINITY);
  return filter.clusters ? all.filter((cluster) => named.has(cluster)) : all;
}

function checkLength(filter: ResourceFilter, list: keyof typeof MAX_LENGTHS): void {
  if ((filter[list]?.length ?? 0) > MAX_LENGTHS[list])
    throw new Failure('LIMIT_EXCEEDED', `filter.${list} has at most ${MAX_LENGTHS[list]} entries`);
}

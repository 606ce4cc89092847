import { unless } from '../../lib/errors.ts';
import type { Caller } from '../access/caller.ts';
import type { Resource } from '../resources/resource.ts';
import { bytes, type Compute, millicores } from '../usage/compute.ts';
import { hasUsage, usageOf } from '../usage/usage.ts';
import { healthOf } from '../workloads/health.ts';
import { HEALTH_STATES, type HealthState } from '../workloads/health-state.ts';
import { summarise } from '../workloads/pod-status.ts';
import { correctionFor, healthOfResource } from '../workloads/related-health.ts';
import { isPod } from '../workloads/workloads.ts';
import type { Order, OrderField, SortKey, SortValue } from './order.ts';
import { hasWords, statusOf } from './text.ts';

/** What a search asks of each object that its selectors give. */
export interface Criteria {
  words: string[];
  health?: HealthState[];
  order: Order;
}

export interface Row extends Resource {
  key: SortKey;
  health: HealthState | undefined;
}

/** Makes the row of an object whose health or usage lies in other objects. Undefined if it does not match. */
export type RowReader = (caller: Caller) => Promise<Row | undefined>;

interface Facts {
  health: HealthState | undefined;
  usage?: Compute;
}

const VALUES: Record<OrderField, (resource: Resource, facts: Facts) => SortValue | undefined> = {
  NAME: ({ object }) => object.metadata.name,
  NAMESPACE: ({ object }) => object.metadata.namespace,
  CLUSTER: ({ cluster }) => cluster.record.name,
  KIND: ({ kind }) => kind.kind,
  CREATED_AT: ({ object }) => object.metadata.creationTimestamp,
  HEALTH: (_, { health }) => health && HEALTH_STATES.indexOf(health),
  STATUS: statusOf,
  RESTARTS: (resource) => (isPod(resource) ? summarise(resource.object).restarts : undefined),
  CPU: (_, { usage }) => usage && millicores(usage),
  MEMORY: (_, { usage }) => usage && bytes(usage),
};

/** An object's row, or undefined if it does not match. `source` tells its cluster and kind from their namesakes. */
export function rowOf(resource: Resource, criteria: Criteria, source: string): Row | RowReader | undefined {
  if (!hasWords(resource, criteria.words)) return undefined;
  const own = healthOf(resource.object);
  const needsUsage = criteria.order.fields.some((field) => field === 'CPU' || field === 'MEMORY') && hasUsage(resource);
  if (!needsUsage && !correctionFor(resource, own)) return rowWith(resource, criteria, source, { health: own?.state });
  return async (caller) => {
    // The row stands as well as it can. The failure is reported by `health` or `usage`, if that is selected.
    const orElse = <T>(reading: Promise<T>, fallback: T) =>
      unless(reading, 'UNAVAILABLE', 'FORBIDDEN', 'NOT_FOUND', 'LIMIT_EXCEEDED').then((value) => value ?? fallback);
    const health = await orElse(Promise.resolve(healthOfResource(caller, resource)), own);
    const usage = needsUsage ? await orElse(usageOf(caller, resource), undefined) : undefined;
    return rowWith(resource, criteria, source, { health: health?.state, usage });
  };
}

function rowWith(
  resource: Resource,
  { health: wanted, order }: Criteria,
  source: string,
  facts: Facts,
): Row | undefined {
  const [{ cluster, kind, object }, { health }] = [resource, facts];
  if (wanted && !(health && wanted.includes(health))) return undefined;
  const key = order.fields.map((field) => VALUES[field](resource, facts) ?? null);
  key.push(cluster.record.name, kind.kind, object.metadata.namespace ?? '', object.metadata.name, source);
  return { cluster, kind, object, key, health };
}

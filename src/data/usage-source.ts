import { LRUCache } from 'lru-cache';
import type { Store } from '../kube/cache/store.ts';
import type { Scope } from '../kube/cache/view.ts';
import type { Kind } from '../kube/kinds.ts';
import { type KubeObject, keyOf } from '../kube/objects.ts';
import { failedWith, unless } from '../lib/errors.ts';
import type { ReadMode } from './dependencies.ts';
import { Poller } from './poller.ts';

/** Quantities by resource, for each container of a pod or for a whole node. */
export type Usage = (Record<string, unknown> | undefined)[];

interface Metrics extends KubeObject {
  usage?: Usage[number];
  containers?: { usage?: Usage[number] }[];
}

/** By the object's key. Undefined if the cluster has no metrics API, and FORBIDDEN if it may not be listed this widely. */
type Sample = Map<string, Usage> | undefined | 'FORBIDDEN';

function metricsKind(kind: string, plural: string, namespaced: boolean): Kind {
  const names = { kind, plural, singular: plural, shortNames: [] };
  return { group: 'metrics.k8s.io', version: 'v1beta1', ...names, namespaced, verbs: ['get', 'list'] };
}

const [POD_METRICS, NODE_METRICS] = [
  metricsKind('PodMetrics', 'pods', true),
  metricsKind('NodeMetrics', 'nodes', false),
];

export function metricsKindOf({ kind }: KubeObject): Kind {
  return kind === 'Pod' ? POD_METRICS : NODE_METRICS;
}

/** One cluster's metrics API, which cannot be watched. All pods, or all nodes, are listed at most once an interval. */
export class UsageSource {
  /** Failures are kept too, so that they cost no more requests than answers do. */
  readonly #samples: LRUCache<string, Promise<Sample>>;
  readonly #poller: Poller<Sample>;

  constructor(
    private readonly list: (scope: Scope, tenant: string) => Promise<{ store: Store }>,
    intervalMs: number,
  ) {
    this.#samples = new LRUCache({ ttl: intervalMs, ttlAutopurge: true });
    this.#poller = new Poller(intervalMs);
  }

  async of(object: KubeObject, mode: ReadMode, tenant: string): Promise<Usage | undefined> {
    const [kind, { namespace }] = [metricsKindOf(object), object.metadata];
    const whole = await this.#sample({ kind }, mode, tenant);
    const sample = whole === 'FORBIDDEN' ? await this.#sample({ kind, namespace }, mode, tenant) : whole;
    return sample === 'FORBIDDEN' ? undefined : sample?.get(keyOf(object));
  }

  #sample(scope: Scope, mode: ReadMode, tenant: string): Promise<Sample> {
    const key = `${scope.kind.plural}/${scope.namespace ?? ''}`;
    return this.#poller.read(key, mode, () => {
      const sample = this.#samples.get(key) ?? this.#load(scope, tenant);
      if (!this.#samples.has(key)) this.#samples.set(key, sample);
      return sample;
    });
  }

  async #load(scope: Scope, tenant: string): Promise<Sample> {
    try {
      const listed = await unless(this.list(scope, tenant), 'NOT_FOUND');
      const usageIn = ({ usage, containers }: Metrics) => containers?.map((each) => each.usage) ?? [usage];
      return listed && new Map(Array.from(listed.store.values(), (metrics) => [keyOf(metrics), usageIn(metrics)]));
    } catch (error) {
      const canNarrow = scope.kind.namespaced && scope.namespace === undefined;
      if (canNarrow && failedWith(error, 'FORBIDDEN')) return 'FORBIDDEN';
      throw error;
    }
  }
}

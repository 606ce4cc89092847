import { LRUCache } from 'lru-cache';
import type { Dependencies } from '../../data/dependencies.ts';
import { fullName } from '../../kube/kinds.ts';
import { digest } from '../../lib/digest.ts';
import { Failure } from '../../lib/errors.ts';
import { anonymous, tenantOf } from '../access/caller.ts';
import { SearchView, type ViewServices, type ViewSpec } from './search-view.ts';

/** A view that nobody holds is kept for the next page. Each notes every change, so their number is bounded. */
const IDLE = { max: 500, ttl: 10_000, ttlAutopurge: true };
/** How long a view that has failed gives its failure, before another is tried. */
const REFUSAL_MS = 2000;

/** The views of all searches. Callers with equal permissions share one. */
export class SearchViews {
  readonly #views = new Map<string, SearchView>();
  readonly #idle = new LRUCache<string, SearchView>({
    ...IDLE,
    dispose: (view, key, reason) => {
      if (reason !== 'evict' && reason !== 'expire') return;
      view.end(new Failure('UNAVAILABLE', 'the search was idle'));
      this.#views.delete(key);
    },
  });

  constructor(private readonly services: ViewServices) {}

  /** The view, which is kept until `dependencies` is closed. */
  hold(spec: ViewSpec, dependencies: Dependencies): SearchView {
    const { client, kind, selectors, readScope, criteria } = spec;
    const [{ cluster }, tenantId] = [client, tenantOf(client.caller)];
    const caller = { ...anonymous(client.caller), allowsStale: client.caller.allowsStale === true };
    const what = [fullName(kind), selectors, readScope, criteria.words, criteria.health, criteria.order.name];
    const key = digest(JSON.stringify([cluster.id, cluster.record.name, caller, ...what]));
    const known = this.#views.get(key);
    const isUsable = known && (known.endedAt ?? Number.POSITIVE_INFINITY) > Date.now() - REFUSAL_MS;
    const view: SearchView = isUsable
      ? known
      : new SearchView({ ...spec, client: cluster.for({ ...caller, tenantId }) }, this.services, () => {
          if (this.#views.get(key) === view) this.#idle.set(key, view);
        });
    this.#views.set(key, view);
    this.#idle.delete(key);
    view.hold(dependencies, tenantId);
    return view;
  }
}

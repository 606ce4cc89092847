import { compareText } from '../../lib/listing.ts';
import type { Kind } from '../kinds.ts';
import { type KubeObject, keyOf, objectKey } from '../objects.ts';
import { byKey, byNamespace, type Index, inNamespace, type Selector, selectorFor, type Term } from './indexes.ts';
import type { PendingWrites } from './pending-writes.ts';
import type { Store } from './store.ts';

/** The objects of a kind in all namespaces or in one, or the one object of a name. */
export interface Scope {
  kind: Kind;
  namespace?: string;
  name?: string;
}

export interface Contents {
  store: Store;
  writes?: PendingWrites;
}

/** An index's objects have to be sorted, so with more than this a walk through the store finds a page sooner. */
const MAX_SORTED = 1000;

const inOrder = (objects: KubeObject[]) => objects.sort((a, b) => compareText(keyOf(a), keyOf(b)));

/** The part of a store that is within a scope and passes a selector, as it is now, with pending writes laid over it. */
export class View {
  constructor(
    protected contents: Contents,
    readonly scope: Scope,
    private readonly selector?: Selector,
  ) {}

  includes(object: KubeObject): boolean {
    const { namespace, name } = object.metadata;
    const isInScope = (this.scope.namespace ?? namespace) === namespace && (this.scope.name ?? name) === name;
    return isInScope && (this.selector?.matches(object) ?? true);
  }

  get(key: string): KubeObject | undefined {
    const object = (this.contents.writes ?? this.contents.store).get(key);
    return object && this.includes(object) ? object : undefined;
  }

  /** In order, after the key `after`. Nothing may be awaited before the last has been taken. */
  values(after = ''): Iterable<KubeObject> {
    const pending = this.pendingKeys();
    return pending.length > 0 ? this.#merged(pending, after) : this.stored(after);
  }

  /** Like `values`, but without the pending writes: what the mirror's observers have been told. */
  *stored(after = ''): Generator<KubeObject> {
    const { store } = this.contents;
    const { namespace, name } = this.scope;
    const term = this.#rarestTerm();
    let candidates: Iterable<KubeObject>;
    if (name !== undefined || (term && store.countOf(term) <= MAX_SORTED)) {
      const found = term ? store.find(term) : [store.get(objectKey(namespace, name ?? '')) ?? []].flat();
      candidates = inOrder(found).filter((object) => keyOf(object) > after);
    } else candidates = store.values(namespace, after);
    for (const object of candidates) if (this.includes(object)) yield object;
  }

  count(): number {
    const isWhole = !this.selector && this.scope.name === undefined && this.pendingKeys().length === 0;
    if (isWhole) return this.contents.store.count(this.scope.namespace);
    let count = 0;
    for (const _ of this.values()) count++;
    return count;
  }

  /** The objects that `index` files under `value`, in no order. */
  find(index: Index, value: string): KubeObject[] {
    const { matches } = selectorFor(index, value);
    const found = this.contents.store.find({ index, values: [value] }).filter((object) => this.includes(object));
    const pending = new Set(this.pendingKeys());
    if (pending.size === 0) return found;
    const written = [...pending].flatMap((key) => this.get(key) ?? []).filter(matches);
    return [...found.filter((object) => !pending.has(keyOf(object))), ...written];
  }

  /** The keys within the scope whose last write the mirror has yet to see. */
  pendingKeys(): string[] {
    const { writes } = this.contents;
    if (!writes?.size) return [];
    const prefix = this.scope.namespace === undefined ? '' : `${this.scope.namespace}/`;
    return writes.keys().filter((key) => key.startsWith(prefix));
  }

  /** The term that an observer of this view is filed under. None means every object. */
  protected term(): Term | undefined {
    const { namespace, name } = this.scope;
    if (name !== undefined) return { index: byKey, values: [objectKey(namespace, name)] };
    return this.#rarestTerm() ?? (namespace === undefined ? undefined : { index: byNamespace, values: [namespace] });
  }

  #rarestTerm(): Term | undefined {
    const [{ store }, { namespace }] = [this.contents, this.scope];
    const terms = this.selector?.terms.map((term) => (namespace === undefined ? term : inNamespace(term, namespace)));
    return terms?.sort((a, b) => store.countOf(a) - store.countOf(b))[0];
  }

  *#merged(pending: string[], after: string): Generator<KubeObject> {
    const replaced = new Set(pending);
    const written = inOrder(pending.filter((key) => key > after).flatMap((key) => this.get(key) ?? []));
    for (const object of this.stored(after)) {
      const key = keyOf(object);
      while (written[0] && keyOf(written[0]) <= key) yield* written.splice(0, 1);
      if (!replaced.has(key)) yield object;
    }
    yield* written;
  }
}

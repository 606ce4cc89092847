import btree from 'sorted-btree';
import { compareText } from '../../lib/listing.ts';
import { type KubeObject, keyOf } from '../objects.ts';

const BTree = btree.default;

/** The values under which an index files an object. The function itself is the index's name. */
export type Index<T> = (object: T) => readonly string[];

export const byOwner: Index<KubeObject> = ({ metadata }) => metadata.ownerReferences?.map((owner) => owner.uid) ?? [];

/** Objects in the API server's order, so that a page or a namespace costs the same however many there are. */
export class Store<T extends KubeObject = KubeObject> {
  readonly #tree = new BTree<string, T>(undefined, compareText);
  readonly #counts = new Map<string | undefined, number>();
  readonly #indexes = new Map<Index<T>, Map<string, Set<T>>>();

  get(key: string): T | undefined {
    return this.#tree.get(key);
  }

  count(namespace?: string): number {
    return namespace === undefined ? this.#tree.size : (this.#counts.get(namespace) ?? 0);
  }

  /** The objects of one namespace or of all, in order, after the key `after`. The store must not change meanwhile. */
  *values(namespace?: string, after = ''): Generator<T> {
    const prefix = namespace === undefined ? '' : `${namespace}/`;
    for (const [key, object] of this.#tree.entries(after > prefix ? after : prefix)) {
      if (!key.startsWith(prefix)) return;
      if (key !== after) yield object;
    }
  }

  /** The objects that `index` files under `value`. An index is built on first use and kept up from then on. */
  find(index: Index<T>, value: string): Iterable<T> {
    let entries = this.#indexes.get(index);
    if (!entries) {
      entries = new Map();
      this.#indexes.set(index, entries);
      for (const object of this.#tree.values()) file(entries, index, object);
    }
    return entries.get(value) ?? [];
  }

  set(object: T): void {
    const key = keyOf(object);
    const before = this.#tree.get(key);
    if (before) this.#unlist(before);
    this.#tree.set(key, object);
    this.#counts.set(object.metadata.namespace, (this.#counts.get(object.metadata.namespace) ?? 0) + 1);
    for (const [index, entries] of this.#indexes) file(entries, index, object);
  }

  delete(object: T): void {
    if (this.#tree.delete(keyOf(object))) this.#unlist(object);
  }

  #unlist(object: T): void {
    const { namespace } = object.metadata;
    const left = (this.#counts.get(namespace) ?? 0) - 1;
    if (left > 0) this.#counts.set(namespace, left);
    else this.#counts.delete(namespace);
    for (const [index, entries] of this.#indexes) {
      for (const value of index(object)) {
        const filed = entries.get(value);
        if (filed?.delete(object) && filed.size === 0) entries.delete(value);
      }
    }
  }
}

function file<T>(entries: Map<string, Set<T>>, index: Index<T>, object: T): void {
  for (const value of index(object)) entries.set(value, (entries.get(value) ?? new Set<T>()).add(object));
}

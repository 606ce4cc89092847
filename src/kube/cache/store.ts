import btree from 'sorted-btree';
import { compareText } from '../../lib/listing.ts';
import { type KubeObject, keyOf, sizeOf } from '../objects.ts';
import { type Index, MultiMap, type Term } from './indexes.ts';

const BTree = btree.default;

/** Objects in the API server's order, so that a page or a namespace costs the same however many there are. */
export class Store {
  bytes = 0;
  readonly #tree = new BTree<string, KubeObject>(undefined, compareText);
  readonly #counts = new Map<string | undefined, number>();
  readonly #indexes = new Map<Index, MultiMap<KubeObject>>();

  constructor(objects: Iterable<KubeObject> = []) {
    for (const object of objects) this.set(object);
  }

  get(key: string): KubeObject | undefined {
    return this.#tree.get(key);
  }

  count(namespace?: string): number {
    return namespace === undefined ? this.#tree.size : (this.#counts.get(namespace) ?? 0);
  }

  /** The objects of one namespace or of all, in order, after the key `after`. The store must not change meanwhile. */
  *values(namespace?: string, after = ''): Generator<KubeObject> {
    const prefix = namespace === undefined ? '' : `${namespace}/`;
    for (const [key, object] of this.#tree.entries(after > prefix ? after : prefix)) {
      if (!key.startsWith(prefix)) return;
      if (key !== after) yield object;
    }
  }

  /** A term's objects, in no order. */
  find({ index, values }: Term): KubeObject[] {
    const entries = this.#entriesOf(index);
    return values.flatMap((value) => [...(entries.get(value) ?? [])]);
  }

  countOf({ index, values }: Term): number {
    const entries = this.#entriesOf(index);
    return values.reduce((sum, value) => sum + (entries.get(value)?.size ?? 0), 0);
  }

  set(object: KubeObject): void {
    const key = keyOf(object);
    const before = this.#tree.get(key);
    if (before) this.#unlist(before);
    this.#tree.set(key, object);
    this.bytes += sizeOf(object);
    this.#counts.set(object.metadata.namespace, (this.#counts.get(object.metadata.namespace) ?? 0) + 1);
    for (const [index, entries] of this.#indexes) entries.add(index(object), object);
  }

  delete(object: KubeObject): void {
    if (this.#tree.delete(keyOf(object))) this.#unlist(object);
  }

  /** An index is built on first use and kept up from then on. */
  #entriesOf(index: Index): MultiMap<KubeObject> {
    let entries = this.#indexes.get(index);
    if (!entries) {
      entries = new MultiMap();
      this.#indexes.set(index, entries);
      for (const object of this.#tree.values()) entries.add(index(object), object);
    }
    return entries;
  }

  #unlist(object: KubeObject): void {
    const { namespace } = object.metadata;
    const left = (this.#counts.get(namespace) ?? 0) - 1;
    if (left > 0) this.#counts.set(namespace, left);
    else this.#counts.delete(namespace);
    this.bytes -= sizeOf(object);
    for (const [index, entries] of this.#indexes) entries.delete(index(object), object);
  }
}

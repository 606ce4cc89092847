import { type KubeObject, keyOf } from '../objects.ts';

/** The values under which an index files an object. The function itself is the index's name. */
export type Index<T = KubeObject> = (object: T) => readonly string[];

/** Stands for the objects that `index` files under any of `values`. */
export interface Term<T = KubeObject> {
  index: Index<T>;
  values: readonly string[];
}

/** A test of objects. Whatever passes it is among the objects of each of its terms, so any one term narrows a search. */
export interface Selector<T = KubeObject> {
  matches(object: T): boolean;
  terms: Term<T>[];
}

export const byKey: Index = (object) => [keyOf(object)];
export const byNamespace: Index = ({ metadata }) => [metadata.namespace ?? ''];
export const byOwner: Index = ({ metadata }) => metadata.ownerReferences?.map((owner) => owner.uid) ?? [];
export const byLabel: Index = ({ metadata }) => Object.entries(metadata.labels ?? {}).map((pair) => pair.join('='));

export function selectorFor<T>(index: Index<T>, value: string): Selector<T> {
  return { matches: (object) => index(object).includes(value), terms: [{ index, values: [value] }] };
}

export function allOf<T>(selectors: Selector<T>[]): Selector<T> | undefined {
  if (selectors.length < 2) return selectors[0];
  return {
    matches: (object) => selectors.every((each) => each.matches(object)),
    terms: selectors.flatMap(({ terms }) => terms),
  };
}

const NAMESPACED = new WeakMap<Index<never>, Index<never>>();

/** The same term for one namespace, so that `app=web` does not find every tenant's pods. */
export function inNamespace<T extends KubeObject>({ index, values }: Term<T>, namespace: string): Term<T> {
  // What is kept for an index takes the same objects as that index.
  let namespaced = NAMESPACED.get(index) as Index<T> | undefined;
  namespaced ??= (object) => index(object).map((value) => `${object.metadata.namespace}/${value}`);
  NAMESPACED.set(index, namespaced);
  return { index: namespaced, values: values.map((value) => `${namespace}/${value}`) };
}

/** Items filed under texts. */
export class MultiMap<Item> {
  readonly #sets = new Map<string, Set<Item>>();

  get isEmpty(): boolean {
    return this.#sets.size === 0;
  }

  get(value: string): ReadonlySet<Item> | undefined {
    return this.#sets.get(value);
  }

  add(values: readonly string[], item: Item): void {
    for (const value of values) this.#sets.set(value, (this.#sets.get(value) ?? new Set<Item>()).add(item));
  }

  delete(values: readonly string[], item: Item): void {
    for (const value of values) {
      const filed = this.#sets.get(value);
      if (filed?.delete(item) && filed.size === 0) this.#sets.delete(value);
    }
  }
}

import type { KubeObject } from '../objects.ts';
import { type Index, MultiMap, type Term } from './indexes.ts';

export interface Observer<T = KubeObject> {
  /** One object came (no `before`), changed, or went (`gone`, with `object` as it was last seen). */
  changed(object: T, before: T | undefined, gone: boolean): void;
  stateChanged(): void;
}

const EVERYTHING: Term = { index: () => [''], values: [''] };

/** A mirror's observers, each filed under a term. A change costs the same however many do not care about it. */
export class Observers implements Observer {
  readonly #all = new Set<Observer>();
  readonly #filed = new Map<Index, MultiMap<Observer>>();

  /** The observer hears of objects that were or are among the term's. Returns the function that removes it. */
  add(observer: Observer, { index, values } = EVERYTHING): () => void {
    const filed = this.#filed.get(index) ?? new MultiMap();
    this.#filed.set(index, filed);
    filed.add(values, observer);
    this.#all.add(observer);
    return () => {
      if (!this.#all.delete(observer)) return;
      filed.delete(values, observer);
      if (filed.isEmpty && this.#filed.get(index) === filed) this.#filed.delete(index);
    };
  }

  changed(object: KubeObject, before: KubeObject | undefined, gone: boolean): void {
    const concerned = new Set<Observer>();
    for (const [index, filed] of this.#filed) {
      for (const value of before ? [...index(object), ...index(before)] : index(object)) {
        for (const observer of filed.get(value) ?? []) concerned.add(observer);
      }
    }
    for (const observer of concerned) observer.changed(object, before, gone);
  }

  stateChanged(): void {
    for (const observer of this.#all) observer.stateChanged();
  }
}

import { type KubeObject, keyOf } from '../objects.ts';
import type { Store } from './store.ts';

type Write = { version: number; object: KubeObject } | { version: number; deletedUid: string; until: number };

/** The answer to a deletion has no resourceVersion, so nothing says when a mirror that lacks the object has passed it. */
const DELETION_MS = 30_000;

const versionOf = (object: KubeObject | undefined) => Number(object?.metadata.resourceVersion ?? 0);

/** This replica's writes that a mirror's watch has not yet brought. Reads lay them over the store, so nobody waits. */
export class PendingWrites {
  readonly #writes = new Map<string, Write>();

  constructor(private readonly store: Store) {}

  get size(): number {
    return this.#writes.size;
  }

  put(object: KubeObject): void {
    const [key, version] = [keyOf(object), versionOf(object)];
    if (version > (this.#writes.get(key)?.version ?? 0)) this.#writes.set(key, { version, object });
  }

  delete(key: string, deletedUid: string): void {
    const earlier = this.#writes.get(key);
    // The name may have been taken again before the deletion's answer came.
    if (earlier && 'object' in earlier && earlier.object.metadata.uid !== deletedUid) return;
    this.#writes.set(key, { version: earlier?.version ?? 0, deletedUid, until: Date.now() + DELETION_MS });
  }

  clear(): void {
    this.#writes.clear();
  }

  /** Takes over another mirror's writes to these keys. */
  adopt(other: PendingWrites, keys: string[]): void {
    for (const key of keys) {
      const write = other.#writes.get(key);
      if (write) this.#writes.set(key, write);
    }
  }

  /** Forgets the writes that a mirror at this version has seen. */
  forgetUpTo(version: number): void {
    const now = Date.now();
    for (const [key, write] of this.#writes) {
      const isSeen = 'object' in write ? write.version <= version : write.until < now && !this.#differs(key);
      if (isSeen) this.#writes.delete(key);
    }
  }

  /** The object as of the last write to it. */
  get(key: string): KubeObject | undefined {
    const [stored, write] = [this.store.get(key), this.#writes.get(key)];
    if (!write) return stored;
    if ('object' in write) return versionOf(stored) >= write.version ? stored : write.object;
    return stored?.metadata.uid === write.deletedUid || versionOf(stored) <= write.version ? undefined : stored;
  }

  /** The keys of the objects in which the store is behind. */
  keys(): string[] {
    return [...this.#writes.keys()].filter((key) => this.#differs(key));
  }

  #differs(key: string): boolean {
    return this.get(key) !== this.store.get(key);
  }
}

import { randomBytes } from 'node:crypto';
import { sizeOf } from '../../kube/objects.ts';
import { type ChangeType, changeKey, NetChanges, type ResourceChange } from './changes.ts';
import type { Resource } from './resource.ts';

/** All entries about one object share its latest version, so the journal holds no older ones. */
interface Slot {
  key: string;
  resource: Resource;
  entries: number;
}

const MAX_ENTRIES = 10_000;
/** Of deleted objects, which the journal alone keeps in memory. */
const MAX_DELETED_BYTES = 16 * 2 ** 20;
const MAX_AGE_MS = 5 * 60_000;

/** A topic's recent changes, from which a cursor is continued. A cursor counts changes, and suits one journal only. */
export class Journal {
  readonly #epoch = randomBytes(9).toString('base64url');
  readonly #entries = new Map<number, { type: ChangeType; slot: Slot; at: number; bytes: number }>();
  readonly #slots = new Map<string, Slot>();
  #count = 0;
  #deletedBytes = 0;

  get cursor(): string {
    return `${this.#epoch}.${this.#count}`;
  }

  append(changes: ResourceChange[]): void {
    const at = Date.now();
    for (const { type, resource } of changes) {
      const key = changeKey(resource);
      const slot = this.#slots.get(key) ?? { key, resource, entries: 0 };
      slot.resource = resource;
      slot.entries++;
      this.#slots.set(key, slot);
      const bytes = type === 'DELETED' ? sizeOf(resource.object) : 0;
      this.#deletedBytes += bytes;
      this.#entries.set(this.#count++, { type, slot, at, bytes });
    }
    this.#forgetOlderThan(at - MAX_AGE_MS);
  }

  /** The net changes since `cursor`, if it is one of this journal's and they are all still here. */
  since(cursor: string): ResourceChange[] | undefined {
    const [, epoch, count] = /^([\w-]+)\.(\d+)$/.exec(cursor) ?? [];
    if (epoch !== this.#epoch || Number(count) > this.#count) return undefined;
    const net = new NetChanges();
    for (let number = Number(count); number < this.#count; number++) {
      const entry = this.#entries.get(number);
      if (!entry) return undefined;
      net.add({ type: entry.type, resource: entry.slot.resource });
    }
    return net.take();
  }

  #forgetOlderThan(time: number): void {
    for (let number = this.#count - this.#entries.size; number < this.#count; number++) {
      const entry = this.#entries.get(number);
      const fits = this.#entries.size <= MAX_ENTRIES && this.#deletedBytes <= MAX_DELETED_BYTES;
      if (!entry || (entry.at >= time && fits)) return;
      this.#entries.delete(number);
      this.#deletedBytes -= entry.bytes;
      if (--entry.slot.entries === 0) this.#slots.delete(entry.slot.key);
    }
  }
}

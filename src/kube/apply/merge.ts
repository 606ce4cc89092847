import { isDeepStrictEqual } from 'node:util';
import { isFields } from '../manifests/manifest.ts';
import { valueAt } from '../objects.ts';
import { type FieldSet, isLeaf, type Ownership } from './managed-fields.ts';

interface Owners {
  ours?: FieldSet;
  theirs?: FieldSet;
}

/** The key fields of list items that the API server fills in. */
const KEY_DEFAULTS: Record<string, unknown> = { protocol: 'TCP' };

/**
 * What a server-side apply of `body` leaves, worked out locally: the body's fields are set, those that the manager
 * owned and the body lacks are removed, and other managers' fields stay. The field sets say which lists have keys.
 */
export class LocalMerge {
  readonly object: Record<string, unknown>;
  /** For each merged map and list that the body has too: the body's value, and what other managers own of it. */
  readonly #sources = new WeakMap<object, { body: object; theirs?: FieldSet }>();

  constructor(live: object, body: object, ownership: Ownership) {
    this.object = this.#map({ ...live }, { ...body }, ownership);
  }

  /**
   * Settles a fault that the API server has found at `path`, by giving the body's value to the smallest part around it
   * that differs: the field, its map, or that map's list. Undefined if none differs, so that the body is at fault.
   */
  preferBody(path: string[]): { path: string[]; wasTheirs: boolean } | undefined {
    const isInListItem = Array.isArray(valueAt(this.object, path.slice(0, -2)));
    const parts = [path, path.slice(0, -1), ...(isInListItem ? [path.slice(0, -2)] : [])];
    // All of `spec` or `metadata` would take every other manager's fields with it.
    for (const part of parts.filter(({ length }) => length > 1)) {
      const [parent, key = ''] = [valueAt(this.object, part.slice(0, -1)), part.at(-1)];
      const value = valueAt(parent, [key]);
      const [around, own] = [this.#sourceOf(parent), this.#sourceOf(value)];
      if (!around || typeof parent !== 'object' || !parent || (Array.isArray(parent) && !own)) continue;
      const wanted = own?.body ?? valueAt(around.body, [key]);
      if (isDeepStrictEqual(value, wanted)) continue;
      if (wanted === undefined) Reflect.deleteProperty(parent, key);
      else Reflect.set(parent, key, wanted);
      return { path: part, wasTheirs: (own?.theirs ?? around.theirs?.[`f:${key}`]) !== undefined };
    }
    return undefined;
  }

  #sourceOf(value: unknown) {
    return typeof value === 'object' && value ? this.#sources.get(value) : undefined;
  }

  /** Undefined if the field goes. `body` is undefined for a field that the body lacks. */
  #value(live: unknown, body: unknown, owners: Owners): unknown {
    const { ours, theirs } = owners;
    if (body === undefined && !ours) return live;
    if (body === undefined && !theirs) return undefined;
    // A value that is owned without its parts is atomic, like a selector or a command.
    const isAtomic = (ours ?? theirs) !== undefined && isLeaf({ ...ours, ...theirs });
    if (!isAtomic && isFields(live) && isFields(body ?? {}))
      return this.#map(live, isFields(body) ? body : undefined, owners);
    if (!isAtomic && Array.isArray(live) && Array.isArray(body ?? []) && (ours ?? theirs))
      return this.#list(live, Array.isArray(body) ? body : undefined, owners);
    return body === undefined ? live : body;
  }

  #map(live: Record<string, unknown>, body: Record<string, unknown> | undefined, { ours, theirs }: Owners) {
    const entries = Object.keys({ ...live, ...body }).map((key): [string, unknown] => {
      const owners = { ours: ours?.[`f:${key}`], theirs: theirs?.[`f:${key}`] };
      return [key, this.#value(valueAt(live, [key]), valueAt(body, [key]), owners)];
    });
    const merged = Object.fromEntries(entries.filter(([, value]) => value !== undefined));
    if (body) this.#sources.set(merged, { body, theirs });
    return merged;
  }

  /** The body's items come in its order, and other managers' items keep their places among them. */
  #list(live: unknown[], body: unknown[] | undefined, owners: Owners): unknown[] {
    const idOf = itemIdIn({ ...owners.ours, ...owners.theirs });
    const ownersOf = (item: unknown) => ({ ours: owners.ours?.[idOf(item)], theirs: owners.theirs?.[idOf(item)] });
    const [liveById, bodyIds] = [new Map(live.map((item) => [idOf(item), item])), new Set(body?.map(idOf))];
    const pending = (body ?? []).toReversed();
    const repeated = new Set(
      body
        ?.map(idOf)
        .sort()
        .filter((id, index, ids) => id === ids[index - 1]),
    );
    const merged: unknown[] = [];
    const takeNext = () => {
      const item = pending.pop();
      // Items that share a key cannot be told apart, so they are taken as written.
      merged.push(repeated.has(idOf(item)) ? item : this.#value(liveById.get(idOf(item)), item, ownersOf(item)));
      return liveById.has(idOf(item));
    };
    for (const item of live) {
      const { ours, theirs } = ownersOf(item);
      if (bodyIds.has(idOf(item))) while (pending.length > 0 && !takeNext());
      else if (!ours || (theirs && (isLeaf(theirs) || theirs['.']))) merged.push(item);
    }
    while (pending.length > 0) takeNext();
    if (body) this.#sources.set(merged, { body, theirs: owners.theirs });
    return merged;
  }
}

/** Makes the function that gives a list item's key in the list's field set. */
function itemIdIn(set: FieldSet): (item: unknown) => string {
  const keyed = Object.keys(set).filter((key) => key.startsWith('k:'));
  const names = [...new Set(keyed.flatMap((key) => Object.keys(JSON.parse(key.slice(2)))))].sort();
  if (names.length === 0) return (item) => `v:${goJson(item)}`;
  return (item) =>
    `k:${goJson(Object.fromEntries(names.map((name) => [name, valueAt(item, [name]) ?? KEY_DEFAULTS[name]])))}`;
}

/** Go escapes these characters in JSON. */
function goJson(value: unknown): string {
  return JSON.stringify(value).replace(/[<>&]/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`);
}

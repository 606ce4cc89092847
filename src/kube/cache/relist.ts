import { type KubeObject, keyOf, type Metadata } from '../objects.ts';
import type { Store } from './store.ts';

/** Some of a list's objects. The last part has the list's version. */
export interface ListPart<T = KubeObject> {
  objects: T[];
  resourceVersion?: string;
}

export interface ListSource {
  list(signal: AbortSignal): AsyncIterable<ListPart>;
  /** Its objects may have nothing but `metadata`. */
  listMetadata(signal: AbortSignal): AsyncIterable<ListPart>;
  /** The object as it was in the list of this version. */
  getAt(metadata: Metadata, resourceVersion: string, signal: AbortSignal): Promise<KubeObject[]>;
}

/** A smaller store is not worth more than one request. */
const MIN_BYTES = 1_000_000;
/** Each changed object costs a request. */
const MAX_CHANGED = 100;
const AT_ONCE = 10;

/**
 * A whole list for a store that may already have most of it. It asks for metadata alone, and then for the objects that
 * differ. If too many do, it starts over with an ordinary list.
 */
export async function* listChanges(
  source: ListSource,
  store: Store,
  signal: AbortSignal,
): AsyncGenerator<ListPart & { startsOver?: boolean }> {
  if (store.bytes >= MIN_BYTES && (yield* compare(source, store, signal))) return;
  yield { objects: [], startsOver: true };
  yield* source.list(signal);
}

async function* compare(source: ListSource, store: Store, signal: AbortSignal): AsyncGenerator<ListPart, boolean> {
  const changed: Metadata[] = [];
  let version = '';
  for await (const { objects, resourceVersion } of source.listMetadata(signal)) {
    const same = objects.flatMap((listed) => {
      const [known, { metadata }] = [store.get(keyOf(listed)), listed];
      if (known?.metadata.uid === metadata.uid && known.metadata.resourceVersion === metadata.resourceVersion)
        return known;
      changed.push(metadata);
      return [];
    });
    if (changed.length > MAX_CHANGED) return false;
    version = resourceVersion ?? version;
    yield { objects: same, resourceVersion };
  }
  while (changed.length > 0) {
    const getting = changed.splice(0, AT_ONCE).map((metadata) => source.getAt(metadata, version, signal));
    // An aggregated API may be unable to read at a version. Any other failure meets the ordinary list too.
    const found = await Promise.all(getting).catch(() => undefined);
    if (!found?.every(({ length }) => length === 1)) return false;
    yield { objects: found.flat() };
  }
  return true;
}

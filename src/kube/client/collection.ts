import { invalid } from '../../lib/errors.ts';
import { LineSplitter } from '../../lib/lines.ts';
import type { ListWatcher } from '../cache/reflector.ts';
import type { ListPart } from '../cache/relist.ts';
import { trim } from '../cache/trim.ts';
import { apiVersionOf, type Kind } from '../kinds.ts';
import type { KubeObject, Metadata, WatchEvent } from '../objects.ts';
import { ApiError, type Status } from './api-error.ts';
import { parseAnswer } from './body.ts';
import type { KubeRequest, Transport } from './client.ts';
import { ListSplitter } from './list-splitter.ts';

interface ListPage {
  metadata: { resourceVersion?: string; continue?: string; remainingItemCount?: number };
  items?: unknown[] | null;
}

type Query = KubeRequest['query'];

/** As in kubectl. The API server compresses only a page of more than 128 KB. */
const PAGE_SIZE = 500;
const METADATA = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json';
/** Longer than any object's name, and short enough for any proxy's URL. */
const MAX_NAME_LENGTH = 1024;

/** The objects of one kind, in one namespace or in all, as the API server has them. Whatever it returns is trimmed. */
export class Collection<T extends KubeObject = KubeObject> implements ListWatcher {
  constructor(
    protected readonly client: Transport,
    readonly kind: Kind,
    readonly namespace: string | undefined,
    /** Limits lists and watches to this one object. */
    private readonly only?: string,
  ) {}

  async get(name: string): Promise<T> {
    return trim(await this.getUntrimmed(name));
  }

  /** Gets the object with a Secret's values, which must never reach a response or a log. */
  getUntrimmed(name: string): Promise<T> {
    return this.client.json<T>({ path: this.path(name) });
  }

  list(signal?: AbortSignal): AsyncGenerator<ListPart<T>> {
    return this.#pages({ path: this.path(), query: named(this.only), signal });
  }

  /** Those that a field selector picks, which must be few. */
  async select(fieldSelector: string, signal?: AbortSignal): Promise<T[]> {
    const found: T[] = [];
    for await (const { objects } of this.#pages({ path: this.path(), query: { fieldSelector }, signal }))
      found.push(...objects);
    return found;
  }

  listMetadata(signal: AbortSignal): AsyncGenerator<ListPart> {
    return this.#pages({ path: this.path(), query: named(this.only), accept: METADATA, signal });
  }

  async getAt({ namespace, name }: Metadata, resourceVersion: string, signal: AbortSignal): Promise<T[]> {
    const path = new Collection(this.client, this.kind, namespace).path();
    const query = { ...named(name), resourceVersion, resourceVersionMatch: 'Exact' };
    const found: T[] = [];
    for await (const { objects } of this.#pages({ path, query, signal })) found.push(...objects);
    return found;
  }

  async probe(signal: AbortSignal): Promise<{ resourceVersion: string; count?: number }> {
    const request = { path: this.path(), query: { ...named(this.only), limit: 1 }, accept: METADATA, signal };
    const { metadata, items } = await this.client.json<ListPage>(request);
    const remaining = metadata.continue ? metadata.remainingItemCount : 0;
    const count = remaining === undefined ? undefined : remaining + (items?.length ?? 0);
    return { resourceVersion: metadata.resourceVersion ?? '', count };
  }

  async watch(
    resourceVersion: string,
    signal: AbortSignal,
    watchSeconds = this.client.timeouts.watchSeconds,
  ): Promise<AsyncIterable<WatchEvent<T>[]>> {
    const { watchGraceMs } = this.client.timeouts;
    const from = { resourceVersion, allowWatchBookmarks: true, timeoutSeconds: watchSeconds };
    const query = { watch: true, ...from, ...named(this.only) };
    const deadline = Date.now() + watchSeconds * 1000 + watchGraceMs;
    const response = await this.client.open({ path: this.path(), query, signal });
    return parseEvents(this.client.chunks(response, () => Math.max(deadline - Date.now(), watchGraceMs)));
  }

  /** Fails with the server's own message unless it can select this kind by `fields`. */
  async checkSelectable(fields: string[]): Promise<void> {
    // With a name to match, the server reads one key rather than the whole collection.
    const fieldSelector = [...fields.map((field) => `${field}=`), 'metadata.name=-'].join(',');
    await this.client.json({ path: this.path(), query: { fieldSelector, limit: 1 } });
  }

  /** The body of a streaming subresource, such as a pod's `log`. See `KubeClient.chunks` for `idleTimeoutMs`. */
  async stream(
    name: string,
    subresource: string,
    request: Pick<KubeRequest, 'query' | 'signal'>,
    idleTimeoutMs?: () => number,
  ): Promise<AsyncIterable<Buffer>> {
    const path = `${this.path(name)}/${subresource}`;
    return this.client.chunks(await this.client.open({ ...request, path, accept: '*/*' }), idleTimeoutMs);
  }

  async *#pages(request: KubeRequest): AsyncGenerator<ListPart<T>> {
    // The items of a list do not say what they are.
    const type = { apiVersion: apiVersionOf(this.kind), kind: this.kind.kind };
    let next: string | undefined;
    do {
      const query = { ...request.query, limit: PAGE_SIZE, continue: next };
      const splitter = new ListSplitter();
      for await (const chunk of this.client.chunks(await this.client.open({ ...request, query, compressed: true }))) {
        yield { objects: splitter.push(chunk).map((text) => trim({ ...type, ...parseAnswer<T>(text) })) };
      }
      const { metadata } = parseAnswer<ListPage>(splitter.envelope());
      yield { objects: [], resourceVersion: metadata.resourceVersion ?? '' };
      next = metadata.continue;
    } while (next);
  }

  protected path(name?: string): string {
    const { group, version, plural } = this.kind;
    const scope = this.namespace === undefined ? '' : `/namespaces/${segment('namespace', this.namespace)}`;
    const collection = `${group ? `/apis/${group}` : '/api'}/${version}${scope}/${plural}`;
    return name === undefined ? collection : `${collection}/${segment('name', name)}`;
  }
}

/** The API server decodes a path before it routes it, so escaping alone would not keep a name to its segment. */
const NO_SEGMENT = /^\.{0,2}$|[/%\p{Cs}]/u;

export function canBeName(name: string): boolean {
  return name.length <= MAX_NAME_LENGTH && !NO_SEGMENT.test(name) && !/\p{Cc}/u.test(name);
}

function segment(argument: string, name: string): string {
  if (NO_SEGMENT.test(name)) throw invalid(argument, 'cannot be empty, "." or "..", or hold "/" or "%"');
  return encodeURIComponent(name);
}

function named(name: string | undefined): Query {
  return { fieldSelector: name && `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}` };
}

async function* parseEvents<T extends KubeObject>(chunks: AsyncIterable<Buffer>): AsyncGenerator<WatchEvent<T>[]> {
  const splitter = new LineSplitter();
  for await (const chunk of chunks) {
    const events: WatchEvent<T>[] = [];
    for (const line of splitter.push(chunk)) {
      const event: WatchEvent<T> | { type: 'ERROR'; object: Status } = JSON.parse(line);
      if (event.type === 'ERROR') {
        yield events;
        throw new ApiError(event.object);
      }
      events.push({ type: event.type, object: trim(event.object) });
    }
    yield events;
  }
}

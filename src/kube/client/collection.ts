import { invalid } from '../../lib/errors.ts';
import { LineSplitter } from '../../lib/lines.ts';
import type { ListWatcher } from '../cache/reflector.ts';
import { trim } from '../cache/trim.ts';
import { apiVersionOf, type Kind } from '../kinds.ts';
import type { KubeObject, WatchEvent } from '../objects.ts';
import { ApiError, type Status } from './api-error.ts';
import type { KubeClient, KubeRequest } from './client.ts';

interface ListPage<T> {
  metadata: { resourceVersion?: string; continue?: string };
  items: T[] | null;
}

/** A page is parsed in one go, so pages are sized by their text: 500 pods held up the event loop for 200 ms. */
const PAGE = { length: 450_000, first: 100, least: 20, most: 1000 };

/** The objects of one kind, in one namespace or in all, as the API server has them. Whatever it returns is trimmed. */
export class Collection<T extends KubeObject = KubeObject> implements ListWatcher<T> {
  constructor(
    protected readonly client: KubeClient,
    readonly kind: Kind,
    readonly namespace: string | undefined,
  ) {}

  async get(name: string): Promise<T> {
    return trim(await this.getUntrimmed(name));
  }

  /** Gets the object with a Secret's values, which must never reach a response or a log. */
  getUntrimmed(name: string): Promise<T> {
    return this.client.json<T>({ path: this.path(name) });
  }

  async *list(signal?: AbortSignal): AsyncGenerator<{ objects: T[]; resourceVersion: string }> {
    let next: string | undefined;
    let limit = PAGE.first;
    do {
      const request = { path: this.path(), query: { limit, continue: next }, signal };
      const { value: page, length } = await this.client.measuredJson<ListPage<T>>(request);
      limit = Math.min(Math.max(Math.round((limit * PAGE.length) / length), PAGE.least), PAGE.most);
      // The items of a list do not say what they are.
      const type = { apiVersion: apiVersionOf(this.kind), kind: this.kind.kind };
      const objects = (page.items ?? []).map((item) => trim({ ...type, ...item }));
      yield { objects, resourceVersion: page.metadata.resourceVersion ?? '' };
      next = page.metadata.continue;
    } while (next);
  }

  async watch(resourceVersion: string, signal: AbortSignal): Promise<AsyncIterable<WatchEvent<T>[]>> {
    const { watchSeconds, watchGraceMs } = this.client.timeouts;
    const query = { watch: true, resourceVersion, allowWatchBookmarks: true, timeoutSeconds: watchSeconds };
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

  protected path(name?: string): string {
    const { group, version, plural } = this.kind;
    const scope = this.namespace === undefined ? '' : `/namespaces/${segment('namespace', this.namespace)}`;
    const collection = `${group ? `/apis/${group}` : '/api'}/${version}${scope}/${plural}`;
    return name === undefined ? collection : `${collection}/${segment('name', name)}`;
  }
}

/** The API server decodes a path before it routes it, so escaping alone would not keep a name to its segment. */
function segment(argument: string, name: string): string {
  if (/^\.{0,2}$|[/%\p{Cs}]/u.test(name)) throw invalid(argument, 'cannot be empty, "." or "..", or hold "/" or "%"');
  return encodeURIComponent(name);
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

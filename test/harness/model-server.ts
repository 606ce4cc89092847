import { Watch } from '../../src/data/object-list.ts';
import { Capacity } from '../../src/kube/cache/capacity.ts';
import { Mirror } from '../../src/kube/cache/mirror.ts';
import type { ListWatcher } from '../../src/kube/cache/reflector.ts';
import { ApiError, ClusterTimeout } from '../../src/kube/client/api-error.ts';
import { KINDS } from '../../src/kube/kinds.ts';
import type { KubeObject, Metadata, WatchEvent } from '../../src/kube/objects.ts';
import { Failure } from '../../src/lib/errors.ts';
import { sleep, Wakeup } from '../../src/lib/wait.ts';

export type Break = 'end' | 'cut' | 'silence' | 'expire';

const PAGE_SIZE = 200;
const LATENCY_MS = 10;
const BREAKS: Record<Break, Error | undefined> = {
  end: undefined,
  cut: new Failure('UNAVAILABLE', 'cut'),
  silence: new ClusterTimeout(25_000),
  expire: new ApiError({ code: 410 }),
};

/** One collection of an API server, in memory, whose lists and watches take time and can be broken at any point. */
export class ModelServer implements ListWatcher {
  readonly objects = new Map<string, KubeObject>();
  /** When each list was asked for. */
  readonly lists: number[] = [];
  /** When each probe was. */
  readonly probes: number[] = [];
  /** While set, every request fails with it. */
  refusal: Error | undefined;
  /** Undefined stands for a change to another collection. */
  readonly #history: (WatchEvent<KubeObject> | undefined)[] = [];
  readonly #changed = new Wakeup();
  readonly #breaks: Break[] = [];
  #compacted = 0;

  put(name: string, labels: Record<string, string> = {}): void {
    const uid = this.objects.get(name)?.metadata.uid;
    const metadata = { name, labels, uid: uid ?? `uid-${this.#version}`, resourceVersion: '' };
    this.objects.set(name, this.#record(uid ? 'MODIFIED' : 'ADDED', { apiVersion: 'v1', kind: 'Thing', metadata }));
  }

  delete(name: string): void {
    const object = this.objects.get(name);
    if (object && this.objects.delete(name)) this.#record('DELETED', object);
  }

  /** A write elsewhere in the cluster, which moves the version on without an event. */
  writeElsewhere(): void {
    this.#history.push(undefined);
  }

  /** Breaks the open watch. Events that it has not yet sent are never sent. */
  break(how: Break): void {
    this.#breaks.push(how);
    this.#changed.wake();
  }

  /** Watches and lists from before now get 410. */
  compact(): void {
    this.#compacted = this.#version;
  }

  async *list(signal: AbortSignal) {
    this.lists.push(Date.now());
    const [objects, version] = [[...this.objects.values()], this.#version];
    for (let at = 0; at === 0 || at < objects.length; at += PAGE_SIZE) {
      await this.#answer(version, signal);
      // As over a network, nothing is the same object twice.
      yield { objects: objects.slice(at, at + PAGE_SIZE).map((each) => ({ ...each })), resourceVersion: `${version}` };
    }
  }

  listMetadata(signal: AbortSignal) {
    return this.list(signal);
  }

  async getAt({ name }: Metadata, resourceVersion: string, signal: AbortSignal) {
    await this.#answer(Number(resourceVersion), signal);
    const last = this.#history
      .slice(0, Number(resourceVersion) - 1)
      .findLast((event) => event?.object.metadata.name === name);
    return last && last.type !== 'DELETED' ? [{ ...last.object }] : [];
  }

  async probe(signal: AbortSignal) {
    this.probes.push(Date.now());
    await this.#answer(Number.POSITIVE_INFINITY, signal);
    return { resourceVersion: `${this.#version}`, count: this.objects.size };
  }

  async watch(resourceVersion: string, signal: AbortSignal, seconds?: number) {
    await this.#answer(Number.POSITIVE_INFINITY, signal);
    return this.#events(Number(resourceVersion), signal, seconds && Date.now() + seconds * 1000);
  }

  async *#events(from: number, signal: AbortSignal, endsAt: number | undefined) {
    if (from < this.#compacted) throw BREAKS.expire;
    const breaks = this.#breaks.length;
    for (let version = from; !signal.aborted; ) {
      const hasNews = () => version < this.#version || this.#breaks.length > breaks;
      if (!(await this.#changed.until(hasNews, signal, endsAt && endsAt - Date.now()))) return;
      await sleep(LATENCY_MS, signal);
      const how = this.#breaks[breaks];
      if (how === 'end') return;
      if (how) throw BREAKS[how];
      const events = this.#history.slice(version - 1, version - 1 + PAGE_SIZE);
      version += events.length;
      if (events.some(Boolean)) yield events.filter((event) => event !== undefined);
    }
  }

  get #version(): number {
    return this.#history.length + 1;
  }

  #record(type: WatchEvent<KubeObject>['type'], from: KubeObject): KubeObject {
    const object = { ...from, metadata: { ...from.metadata, resourceVersion: `${this.#version + 1}` } };
    this.#history.push({ type, object });
    this.#changed.wake();
    return object;
  }

  async #answer(version: number, signal: AbortSignal): Promise<void> {
    await sleep(LATENCY_MS, signal);
    if (this.refusal) throw this.refusal;
    if (version < this.#compacted) throw BREAKS.expire;
  }
}

/** A mirror of the server that belongs to no set of mirrors, and has room for anything. */
export function mirrorOf(server: ModelServer): Mirror {
  const capacity = new Capacity({ objects: 1e9, bytes: 1e12, watches: 1 });
  const mirror: Mirror = new Mirror({ kind: KINDS.ConfigMap }, server, {
    project: '',
    capacity,
    replacement: () => mirror,
    stateChanged: () => undefined,
  });
  return mirror;
}

export function watchOf(mirror: Mirror, matches: (object: KubeObject) => boolean = () => true): Watch {
  return new Watch(mirror.scope.kind, [mirror.hold(mirror.scope, () => ['tenant'], { matches, terms: [] })]);
}

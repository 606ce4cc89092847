import { Failure, failedWith } from '../../lib/errors.ts';
import type { KubeClient } from '../client/client.ts';
import { Collection } from '../client/collection.ts';
import type { WriteListener } from '../client/writer.ts';
import { apiVersionOf, type Kind, qualifiedName } from '../kinds.ts';
import { type KubeObject, objectKey } from '../objects.ts';
import type { Capacity } from './capacity.ts';
import { Mirror, type MirrorOwner } from './mirror.ts';
import type { Seed } from './reflector.ts';
import type { Scope } from './view.ts';

export interface MirrorSettings {
  /** How long a mirror that nobody uses is kept. */
  idleMs: number;
  capacity: Capacity;
  /** The id of the cluster's project. */
  project: string;
}

/** How long a refusal is remembered, so that asking for each of many objects costs one request. */
const REFUSAL_MS = 2000;
const SWEEP_MS = 500;

const keyOfScope = (version: string, namespace = '', name = '') => `${version}/${namespace}/${name}`;

/** One cluster's mirrors. They are shared, and stop when idle. The reader decides which to start. */
export class Mirrors implements WriteListener {
  /** How many writes this replica has made to the cluster. */
  writeCount = 0;
  /** By the kind's qualified name, and then by version and scope. */
  readonly #kinds = new Map<string, Map<string, Mirror>>();
  readonly #sweeper = setInterval(() => this.#sweep(), SWEEP_MS).unref();
  readonly #owner: MirrorOwner;
  #closed: Failure | undefined;

  constructor(
    private readonly client: KubeClient,
    readonly settings: MirrorSettings,
    onStateChange: (mirror: Mirror) => void,
  ) {
    this.#owner = {
      ...settings,
      replacement: (scope, seed) => {
        const own = this.#own(scope);
        return own && own.state !== 'ended' ? own : this.#start(scope, seed());
      },
      stateChanged: (mirror) => {
        if (mirror.state === 'ended') {
          mirror.keepUntil = failedWith(mirror.failure, 'NOT_FOUND') || mirror.isIdle ? 0 : Date.now() + REFUSAL_MS;
        }
        if (!this.#closed) onStateChange(mirror);
      },
    };
  }

  get running(): Mirror[] {
    return [...this.#kinds.values()].flatMap((each) => [...each.values()]).filter(({ state }) => state !== 'ended');
  }

  /** The running mirrors of a kind, in any version. */
  of(kind: Kind): Mirror[] {
    return [...(this.#kinds.get(qualifiedName(kind))?.values() ?? [])].filter(({ state }) => state !== 'ended');
  }

  /** The scope's own mirror, which may just have been refused; else a wider one that has finished its first list. */
  covering(scope: Scope): Mirror | undefined {
    if (this.#closed) throw this.#closed;
    const own = this.#own(scope);
    if (own) return own;
    const { kind, namespace, name } = scope;
    if (name === undefined && namespace === undefined) return undefined;
    const hasListed = (mirror?: Mirror) => (mirror?.hasListed && mirror.state !== 'ended' ? mirror : undefined);
    return (
      (name === undefined ? undefined : hasListed(this.#own({ kind, namespace }))) ?? hasListed(this.#own({ kind }))
    );
  }

  /** The scope's own mirror, which is started if need be. */
  ensure(scope: Scope): Mirror {
    if (this.#closed) throw this.#closed;
    return this.#own(scope) ?? this.#start(scope);
  }

  /** Keeps the mirror for the idle time from now. */
  touch(mirror: Mirror): void {
    if (mirror.state !== 'ended') mirror.keepUntil = Date.now() + this.settings.idleMs;
  }

  async written(scope: Scope, object: KubeObject): Promise<void> {
    this.writeCount++;
    for (const mirror of this.#holding(scope)) {
      const { kind } = mirror.scope;
      const fits = object.kind === kind.kind && object.apiVersion === apiVersionOf(kind);
      // A subresource answers with another kind. If the object cannot be read, the watch still brings the write.
      const read = () =>
        new Collection(this.client, kind, scope.namespace).get(scope.name ?? '').catch(() => undefined);
      const shown = fits ? object : await read();
      if (shown && !mirror.hasSeen(shown.metadata.resourceVersion)) mirror.writes.put(shown);
    }
  }

  deleted(scope: Scope, uid: string): void {
    this.writeCount++;
    for (const mirror of this.#holding(scope)) mirror.writes.delete(objectKey(scope.namespace, scope.name ?? ''), uid);
  }

  restart(reason: Failure): void {
    for (const mirrors of this.#kinds.values()) {
      for (const [key, mirror] of mirrors) {
        if (mirror.state === 'ended') mirrors.delete(key);
        else mirror.restart(reason);
      }
    }
  }

  close(reason: Failure): void {
    this.#closed = reason;
    clearInterval(this.#sweeper);
    for (const mirror of this.running) mirror.end(reason);
    this.#kinds.clear();
  }

  #own({ kind, namespace, name }: Scope): Mirror | undefined {
    const mirror = this.#kinds.get(qualifiedName(kind))?.get(keyOfScope(kind.version, namespace, name));
    return mirror && (mirror.state !== 'ended' || mirror.keepUntil > Date.now()) ? mirror : undefined;
  }

  #start(scope: Scope, seed?: Seed): Mirror {
    const { kind, namespace, name } = scope;
    const mirror = new Mirror(scope, new Collection(this.client, kind, namespace, name), this.#owner, seed);
    const mirrors = this.#kinds.get(qualifiedName(kind)) ?? new Map<string, Mirror>();
    this.#kinds.set(qualifiedName(kind), mirrors.set(keyOfScope(kind.version, namespace, name), mirror));
    return mirror;
  }

  /** The mirrors that one object belongs in. */
  #holding({ kind, namespace, name }: Scope): Mirror[] {
    return this.of(kind).filter(
      ({ scope }) => (scope.namespace ?? namespace) === namespace && (scope.name ?? name) === name,
    );
  }

  #sweep(): void {
    for (const [name, mirrors] of this.#kinds) {
      for (const [key, mirror] of mirrors) {
        const whole = this.#own({ kind: mirror.scope.kind });
        // A mirror whose followers have moved ends at once, or their next reads would find it and keep it running.
        if (whole && whole !== mirror && !whole.isIdle && mirror.joinIfLevel(whole)) mirror.keepUntil = 0;
        if (mirror.keepUntil > Date.now() || (mirror.holds.size > 0 && mirror.state !== 'ended')) continue;
        mirrors.delete(key);
        mirror.end(new Failure('UNAVAILABLE', 'the mirror was idle'));
      }
      if (mirrors.size === 0) this.#kinds.delete(name);
    }
  }
}

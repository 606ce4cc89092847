import { CachedPromise } from '../lib/cached-promise.ts';
import { reasonOf } from '../lib/errors.ts';
import { ApiError } from './client/api-error.ts';
import type { KubeClient } from './client/client.ts';

export interface ClusterStatus {
  state: 'CONNECTED' | 'UNREACHABLE' | 'UNAUTHORIZED';
  message?: string;
  /** When this replica first found the cluster in this state. */
  since: Date;
}

const KEEP_MS = 2000;

/** Whether the gateway reaches a cluster. It asks for `/api`, which every user may read, but not an anonymous one. */
export class StatusProbe {
  readonly #status = new CachedPromise<ClusterStatus>(KEEP_MS);
  #last: ClusterStatus | undefined;
  #isProbing = false;

  constructor(private readonly client: KubeClient) {}

  get(): Promise<ClusterStatus> {
    return this.#status.get(() => this.#probe());
  }

  /** Asks again if a mirror's state contradicts the last answer, so that `since` is right although nobody has asked. */
  noteMirror(isLive: boolean): void {
    const wasConnected = (this.#last?.state ?? 'CONNECTED') === 'CONNECTED';
    if (isLive === wasConnected || this.#isProbing) return;
    this.#status.clear();
    void this.get();
  }

  forget(): void {
    this.#status.clear();
  }

  async #probe(): Promise<ClusterStatus> {
    this.#isProbing = true;
    const found = await this.client.json({ path: '/api' }).then(
      () => ({ state: 'CONNECTED' as const }),
      (error) => ({ state: this.#stateAfter(error), message: reasonOf(error) }),
    );
    this.#isProbing = false;
    this.#last = { ...found, since: this.#last?.state === found.state ? this.#last.since : new Date() };
    return this.#last;
  }

  #stateAfter(error: unknown): ClusterStatus['state'] {
    const isRefused = error instanceof ApiError && (error.status === 401 || error.status === 403);
    return isRefused || this.client.lacksCredentials ? 'UNAUTHORIZED' : 'UNREACHABLE';
  }
}

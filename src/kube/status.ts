import { CachedPromise } from '../lib/cached-promise.ts';
import { reasonOf } from '../lib/errors.ts';
import { endsWithin } from '../lib/wait.ts';
import { ApiError } from './client/api-error.ts';
import type { KubeClient } from './client/client.ts';

export interface ClusterStatus {
  state: 'CONNECTED' | 'UNREACHABLE' | 'UNAUTHORIZED';
  message?: string;
  /** When this replica first found the cluster in this state. */
  since: Date;
}

const KEEP_MS = 2000;
const QUICK_MS = 100;

/** Whether the gateway reaches a cluster. It asks for `/api`, which every user may read, but not an anonymous one. */
export class StatusProbe {
  readonly #status = new CachedPromise<ClusterStatus>(KEEP_MS);
  #last: ClusterStatus | undefined;
  /** When each probe that is still waiting began, oldest first. */
  readonly #waiting = new Set<{ since: number }>();

  constructor(private readonly client: KubeClient) {}

  get(): Promise<ClusterStatus> {
    return this.#status.get(() => this.#probe());
  }

  /**
   * Waits for `work` to end, however it does, and gives true. It gives false as soon as the cluster is found to be out of
   * reach, or has left a probe unanswered for `silenceMs`. Quick work causes no probe.
   */
  async answersDuring(work: Promise<unknown>, silenceMs: number): Promise<boolean> {
    const timeLeft = () => {
      const [oldest] = this.#waiting;
      return Math.max((oldest?.since ?? Date.now()) + silenceMs - Date.now(), 0);
    };
    const isSuspect = (this.#last?.state ?? 'CONNECTED') !== 'CONNECTED' || timeLeft() === 0;
    for (let ms = isSuspect ? 0 : QUICK_MS; !(await endsWithin(work, ms)); ms = KEEP_MS) {
      const outcome = Promise.race([
        this.get().then(({ state }) => state === 'CONNECTED'),
        work.then(
          () => true,
          () => true,
        ),
      ]);
      if (!(await endsWithin(outcome, timeLeft())) || !(await outcome)) return false;
    }
    return true;
  }

  /** Asks again if a mirror's state contradicts the last answer, so that `since` is right although nobody has asked. */
  noteMirror(isLive: boolean): void {
    const wasConnected = (this.#last?.state ?? 'CONNECTED') === 'CONNECTED';
    if (isLive === wasConnected || this.#waiting.size > 0) return;
    this.#status.clear();
    void this.get();
  }

  forget(): void {
    this.#status.clear();
  }

  async #probe(): Promise<ClusterStatus> {
    const probe = { since: Date.now() };
    this.#waiting.add(probe);
    const found = await this.client.json({ path: '/api' }).then(
      () => ({ state: 'CONNECTED' as const }),
      (error) => ({ state: this.#stateAfter(error), message: reasonOf(error) }),
    );
    // An answer also speaks for the older probes, which may be stuck on connections that have died.
    if (found.state === 'CONNECTED') this.#waiting.clear();
    this.#waiting.delete(probe);
    this.#last = { ...found, since: this.#last?.state === found.state ? this.#last.since : new Date() };
    return this.#last;
  }

  #stateAfter(error: unknown): ClusterStatus['state'] {
    const isRefused = error instanceof ApiError && (error.status === 401 || error.status === 403);
    return isRefused || this.client.lacksCredentials ? 'UNAUTHORIZED' : 'UNREACHABLE';
  }
}

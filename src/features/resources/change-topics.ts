import { setTimeout as sleep } from 'node:timers/promises';
import { fullName, qualifiedName } from '../../kube/kinds.ts';
import { Failure, invalid } from '../../lib/errors.ts';
import type { Feed } from '../../lib/feed.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { ChangeTopic, type WatchSource } from './change-topic.ts';
import type { ChangeBatch } from './changes.ts';
import { type Selection, type Selectors, select } from './selection.ts';

interface Entry {
  topic: ChangeTopic;
  release(): void;
  /** Set if the topic fell back on the context's namespace. It ends the topic if all namespaces can now be watched. */
  reconsider?(): Promise<void>;
}

const RECONSIDER_MS = 10_000;
const MAX_KINDS = 50;
const MAX_IDLE_TOPICS = 500;

/** The open topics. One that nobody reads is kept for `idleMs`, so that a client that comes back can continue. */
export class ChangeTopics {
  readonly #open = new Map<string, Entry>();
  /** Longest idle first. */
  readonly #idle = new Map<ChangeTopic, NodeJS.Timeout>();

  constructor(private readonly idleMs: number) {}

  get topics(): ChangeTopic[] {
    return [...this.#open.values()].map((entry) => entry.topic);
  }

  async subscribe(
    client: ClusterClient,
    args: Selectors & { kinds: string[]; after?: string },
  ): Promise<Feed<ChangeBatch>> {
    if (args.kinds.length === 0) throw invalid('kinds', 'name at least one kind');
    if (args.kinds.length > MAX_KINDS) throw new Failure('LIMIT_EXCEEDED', `a stream has at most ${MAX_KINDS} kinds`);
    const kinds = await Promise.all(args.kinds.map((name) => client.kind(name, 'kinds')));
    const distinct = new Map(kinds.map((kind) => [qualifiedName(kind), kind]));
    const selections = await Promise.all([...distinct.values()].map((kind) => select(client, kind, args)));
    const key = JSON.stringify([
      client.cluster.id,
      selections
        .map(({ kind, namespaces }) => [fullName(kind), kind.namespaced ? namespaces : client.caller.namespaces])
        .sort(),
      args.labelSelector || '',
      args.fieldSelector || '',
    ]);
    await this.#open.get(key)?.reconsider?.();
    const topic = this.#open.get(key)?.topic ?? (await this.#start(key, client, selections));
    this.#wake(topic);
    const feed = await topic.subscribe(args.after);
    // The last subscriber may have left while this one was waiting to join.
    this.#wake(topic);
    return feed;
  }

  async #start(key: string, client: ClusterClient, selections: Selection[]): Promise<ChangeTopic> {
    const { sources, release, narrowed } = await acquireSources(client, selections);
    const raced = this.#open.get(key);
    if (raced) {
      release();
      return raced.topic;
    }
    const entry: Entry = { topic: new ChangeTopic(sources, () => this.#review(key, entry)), release };
    this.#open.set(key, entry);
    if (narrowed > 0) {
      entry.reconsider = () => endIfWider(entry.topic, narrowed, acquireSources(client, selections));
      void keepReconsidering(entry);
    }
    return entry.topic;
  }

  #review(key: string, entry: Entry): void {
    const { topic } = entry;
    if (this.#open.get(key) !== entry) return;
    this.#wake(topic);
    if (topic.ended) {
      this.#open.delete(key);
      entry.release();
      return;
    }
    this.#idle.set(topic, setTimeout(() => retire(topic), this.idleMs).unref());
    const [oldest] = this.#idle.keys();
    if (oldest && this.#idle.size > MAX_IDLE_TOPICS) retire(oldest);
  }

  #wake(topic: ChangeTopic): void {
    clearTimeout(this.#idle.get(topic));
    this.#idle.delete(topic);
  }
}

function retire(topic: ChangeTopic): void {
  topic.end(new Failure('UNAVAILABLE', 'the stream was idle'));
}

async function keepReconsidering({ topic, reconsider }: Entry): Promise<void> {
  while (!topic.ended) {
    await sleep(RECONSIDER_MS, undefined, { ref: false });
    if (!topic.ended) await reconsider?.();
  }
}

async function endIfWider(topic: ChangeTopic, narrowed: number, acquiring: ReturnType<typeof acquireSources>) {
  // A failure here is ignored, since the topic's own mirrors report it too.
  const now = await acquiring.catch(() => undefined);
  now?.release();
  if (!now || now.narrowed >= narrowed || now.sources.some(({ reflector }) => reflector.state !== 'live')) return;
  topic.end(new Failure('UNAVAILABLE', "the cluster's credentials now see all namespaces: subscribe again"));
}

/** Acquires every mirror that the selections need, or none. `narrowed` counts those that fell back on one namespace. */
async function acquireSources(client: ClusterClient, selections: Selection[]) {
  const { cluster } = client;
  const outcomes = await Promise.allSettled(
    selections.flatMap(({ kind, namespaces, matches }) =>
      namespaces.map(async (wanted): Promise<WatchSource & { release(): void; isNarrowed: boolean }> => {
        const { reflector, release, namespace } = await client.acquire(kind, wanted);
        const describe: WatchSource['describe'] = (object) => ({
          cluster,
          kind,
          object,
          wide: namespace === undefined,
        });
        return { reflector, release, namespace: namespace, matches, describe, isNarrowed: namespace !== wanted };
      }),
    ),
  );
  const sources = outcomes.flatMap((outcome) => (outcome.status === 'fulfilled' ? [outcome.value] : []));
  const release = () => {
    for (const source of sources) source.release();
  };
  const refusal = outcomes.find((outcome) => outcome.status === 'rejected');
  if (!refusal) return { sources, release, narrowed: sources.filter((each) => each.isNarrowed).length };
  release();
  throw refusal.reason;
}

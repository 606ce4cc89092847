import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { Watch } from '../../data/object-list.ts';
import type { ReadScope, Selectors } from '../../data/selection.ts';
import type { Capacity } from '../../kube/cache/capacity.ts';
import { actionOn } from '../../kube/client/access-review.ts';
import { fullName, type Kind, qualifiedName } from '../../kube/kinds.ts';
import { digest } from '../../lib/digest.ts';
import { Failure, invalid } from '../../lib/errors.ts';
import type { Feed } from '../../lib/feed.ts';
import { tenantOf } from '../access/caller.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { whileAllowed } from '../clusters/reviewed-stream.ts';
import { ChangeTopic, type WatchSource } from './change-topic.ts';
import type { ChangeBatch } from './changes.ts';
import { type SelectionProbe, SelectionWatch } from './selection-watch.ts';

interface Entry {
  topic: ChangeTopic;
  /** The length of its selectors. */
  size: number;
  /** Set if the topic fell back on the context's namespace. It ends the topic if all namespaces can now be watched. */
  reconsider?(): Promise<void>;
  /** Set while nobody reads it. */
  idle?: { timer: NodeJS.Timeout; tenant: string };
}

const RECONSIDER_MS = 10_000;
const MAX_KINDS = 50;
/** The idle topics that are kept for each tenant, and the characters of their selectors. */
const IDLE = { max: 500, maxSize: 500_000 };

/** The open topics. One that nobody reads is kept for `idleMs`, so that a client that comes back can continue. */
export class ChangeTopics {
  readonly #open = new Map<string, Entry>();
  /** By tenant, so that nobody can push out another's cursors. */
  readonly #idle = new Map<string, LRUCache<Entry, Entry>>();

  constructor(
    private readonly idleMs: number,
    private readonly capacity: Capacity,
  ) {}

  get topics(): ChangeTopic[] {
    return [...this.#open.values()].map((entry) => entry.topic);
  }

  /** With `probe`, an object is also sent when what that reads of it changes. Such a topic is the selection's own. */
  async subscribe(
    client: ClusterClient,
    args: Selectors & { kinds: string[]; after?: string },
    probe?: SelectionProbe,
  ): Promise<AsyncIterableIterator<ChangeBatch>> {
    if (args.kinds.length === 0) throw invalid('kinds', 'name at least one kind');
    if (args.kinds.length > MAX_KINDS) throw new Failure('LIMIT_EXCEEDED', `a stream has at most ${MAX_KINDS} kinds`);
    const named = await Promise.all(args.kinds.map((name) => client.kind(name, 'kinds')));
    const kinds = [...new Map(named.map((kind) => [qualifiedName(kind), kind])).values()];
    const check = (current: ClusterClient) =>
      Promise.all(kinds.map((kind) => watchable(current, kind, args.namespace)));
    return whileAllowed(client, check, () => this.#join(client, kinds, args, probe));
  }

  async #join(
    client: ClusterClient,
    kinds: Kind[],
    args: Selectors & { after?: string },
    probe?: SelectionProbe,
  ): Promise<Feed<ChangeBatch>> {
    const selectors = {
      namespace: args.namespace,
      labelSelector: args.labelSelector || '',
      fieldSelector: args.fieldSelector || '',
    };
    const selections = await Promise.all(kinds.map((kind) => client.reader.select(kind, selectors)));
    const scopes = selections.map(({ kind, namespaces, only }) => [fullName(kind), namespaces, only]).sort();
    const key = digest(
      JSON.stringify([client.cluster.id, scopes, selectors.labelSelector, selectors.fieldSelector, probe?.key]),
    );
    await this.#open.get(key)?.reconsider?.();
    const entry = this.#open.get(key) ?? (await this.#start(key, client, kinds, selectors, probe));
    this.#wake(entry);
    return entry.topic.subscribe(args.after, tenantOf(client.caller));
  }

  async #start(
    key: string,
    client: ClusterClient,
    kinds: Kind[],
    selectors: Selectors,
    probe?: SelectionProbe,
  ): Promise<Entry> {
    let topic: ChangeTopic | undefined;
    const creator = tenantOf(client.caller);
    const holders = () => topic?.tenants ?? [creator];
    const sources = await watchAll(client, kinds, selectors, holders);
    const raced = this.#open.get(key);
    if (raced) {
      for (const { watch } of sources) watch.close();
      return raced;
    }
    const owner = { project: client.cluster.record.projectId, capacity: this.capacity, holders, creator };
    const followed = sources.map((source) => {
      const watch = probe && new SelectionWatch(source, probe, owner);
      return watch ? { watch, describe: watch.describe } : source;
    });
    topic = new ChangeTopic(followed, () => this.#review(key, entry));
    const entry: Entry = { topic, size: `${selectors.labelSelector} ${selectors.fieldSelector}`.length };
    this.#open.set(key, entry);
    if (countNarrowed(sources) > 0) {
      entry.reconsider = () => endIfWider(entry.topic, countNarrowed(sources), watchAll(client, kinds, selectors));
      void keepReconsidering(entry);
    }
    return entry;
  }

  #review(key: string, entry: Entry): void {
    const { topic, size } = entry;
    if (this.#open.get(key) !== entry) return;
    this.#wake(entry);
    if (topic.ended) {
      this.#open.delete(key);
      return;
    }
    const tenant = topic.lastTenant;
    entry.idle = { timer: setTimeout(() => retire(entry), this.idleMs).unref(), tenant };
    const kept =
      this.#idle.get(tenant) ??
      new LRUCache<Entry, Entry>({ ...IDLE, disposeAfter: (each, _, reason) => reason === 'evict' && retire(each) });
    this.#idle.set(tenant, kept);
    kept.set(entry, entry, { size });
  }

  #wake(entry: Entry): void {
    if (!entry.idle) return;
    const { timer, tenant } = entry.idle;
    entry.idle = undefined;
    clearTimeout(timer);
    const kept = this.#idle.get(tenant);
    kept?.delete(entry);
    if (kept?.size === 0) this.#idle.delete(tenant);
  }
}

/** Where a person may list a kind. It fails unless they may watch it there too. */
async function watchable(client: ClusterClient, kind: Kind, namespace: string | undefined): Promise<ReadScope> {
  const readScope = await client.mayList(kind, namespace);
  // Namespaces that are read one by one are allowed by `get`.
  const mayList = kind.namespaced || (await client.rbac?.allows(actionOn('list', kind)));
  if (mayList)
    await Promise.all(readScope.namespaces.map((each) => client.rbac?.require(actionOn('watch', kind, each))));
  return readScope;
}

function retire({ topic }: Entry): void {
  topic.end(new Failure('UNAVAILABLE', 'the stream was idle'));
}

function countNarrowed(sources: WatchSource[]): number {
  return sources.filter(({ watch }) => watch.narrowedTo).length;
}

async function keepReconsidering({ topic, reconsider }: Entry): Promise<void> {
  while (!topic.ended) {
    await sleep(RECONSIDER_MS, undefined, { ref: false });
    if (!topic.ended) await reconsider?.();
  }
}

async function endIfWider(topic: ChangeTopic, narrowed: number, watching: Promise<WatchSource[]>): Promise<void> {
  // A failure here is ignored, since the topic's own watches report it too.
  const sources = await watching.catch(() => undefined);
  const isWider = sources && countNarrowed(sources) < narrowed && sources.every(({ watch }) => watch.state === 'live');
  for (const { watch } of sources ?? []) watch.close();
  if (isWider)
    topic.end(new Failure('UNAVAILABLE', "the cluster's credentials now see all namespaces: subscribe again"));
}

async function watchAll(
  { cluster, reader }: ClusterClient,
  kinds: Kind[],
  selectors: Selectors,
  holders?: () => string[],
): Promise<(WatchSource & { watch: Watch })[]> {
  const watches = await reader.watchAll(kinds, selectors, holders);
  return watches.map((watch) => ({ watch, describe: (object) => ({ cluster, kind: watch.kind, object }) }));
}

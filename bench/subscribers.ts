import { LRUCache } from 'lru-cache';
import { WebSocket } from 'ws';
import { Wakeup } from '../src/lib/wait.ts';
import type { Churn } from './churn.ts';

/** What a list on a dashboard asks for. */
export const FIELDS = 'id name namespace resourceVersion createdAt labels';
export const CHANGES = `subscription ($namespace: String, $after: String) {
  resourceChanges(cluster: "lab", kinds: ["ConfigMap"], namespace: $namespace, after: $after) {
    reset state cursor changes { type resource { ${FIELDS} } }
  }
}`;

interface SubscriberOptions {
  token?: string;
  namespace?: string;
}

interface Message {
  bytes: Buffer;
  type: string;
  state?: string;
  cursor?: string;
  /** The numbers of the changes in it. */
  changes: number[];
}

interface Subscriber extends SubscriberOptions {
  ws?: WebSocket;
  live: boolean;
  cursor?: string;
  /** The count and the sum of the changes' numbers, which together show a loss or a repeat. */
  count: number;
  sum: number;
}

/** Many graphql-ws subscribers in one process, kept cheap so that the machine is left to the server. */
export class Subscribers {
  /** For every delivered change, the milliseconds since it was sent to the API server. */
  delays: number[] = [];
  /** The messages that the first subscriber got, and when. */
  recording: { at: number; text: string }[] = [];
  readonly #url: string;
  readonly #query: string;
  readonly #churn: Churn;
  readonly #subscribers: Subscriber[];
  /** The latest messages, by their length. */
  readonly #parsed = new LRUCache<number, Message[]>({ max: 1000, memoMethod: () => [] });
  readonly #heard = new Wakeup();
  #firstChange = 0;
  #live = 0;

  constructor(url: string, query: string, churn: Churn, options: SubscriberOptions[]) {
    this.#url = url.replace('http', 'ws');
    this.#query = query;
    this.#churn = churn;
    this.#subscribers = options.map((each) => ({ ...each, live: false, count: 0, sum: 0 }));
  }

  /** Connects all at once, each from its cursor. With `untilLive`, resolves when all are LIVE; else, subscribed. */
  async connect(untilLive = true): Promise<void> {
    this.#live = 0;
    for (const subscriber of this.#subscribers) this.#connect(subscriber, untilLive);
    const isFull = await this.#heard.until(() => this.#live === this.#subscribers.length, undefined, 120_000);
    if (!isFull) throw new Error(`only ${this.#live} subscribers came up`);
  }

  drop(): void {
    for (const subscriber of this.#subscribers)
      subscriber.ws
        ?.removeAllListeners()
        .on('error', () => undefined)
        .terminate();
  }

  /** Forgets what has come so far. */
  restartCount(): void {
    this.#firstChange = this.#churn.sentAt.length;
    [this.delays, this.recording] = [[], []];
    for (const subscriber of this.#subscribers) Object.assign(subscriber, { count: 0, sum: 0 });
  }

  /** Waits up to `ms` for the changes since `restartCount`, and says whether each subscriber got each of its own once. */
  async hasHeardAll(ms: number): Promise<boolean> {
    const owed = new Map<string | undefined, { count: number; sum: number }>();
    for (let change = this.#firstChange; change < this.#churn.sentAt.length; change++) {
      const namespace = this.#churn.objectOf(change)?.namespace;
      const { count = 0, sum = 0 } = owed.get(namespace) ?? {};
      owed.set(namespace, { count: count + 1, sum: sum + change });
    }
    const total = this.#subscribers.reduce((all, { namespace }) => all + (owed.get(namespace)?.count ?? 0), 0);
    await this.#heard.until(() => this.delays.length >= total, undefined, ms);
    return this.#subscribers.every(({ namespace, count, sum }) => {
      const expected = owed.get(namespace) ?? { count: 0, sum: 0 };
      return count === expected.count && sum === expected.sum;
    });
  }

  #connect(subscriber: Subscriber, untilLive: boolean): void {
    const ws = new WebSocket(this.#url, 'graphql-transport-ws', { skipUTF8Validation: true, perMessageDeflate: false });
    const send = (message: object) => ws.send(JSON.stringify(message));
    Object.assign(subscriber, { ws, live: false });
    ws.on('open', () => send({ type: 'connection_init', payload: { authorization: `Bearer ${subscriber.token}` } }));
    // As a real client does when a crowded server has turned it away.
    ws.on('error', () => undefined).on('close', () => subscriber.live || this.#connect(subscriber, untilLive));
    ws.on('message', (data: Buffer) => {
      const { type, state, cursor, changes } = this.#read(data);
      const variables = { namespace: subscriber.namespace, after: subscriber.cursor };
      if (type === 'connection_ack') send({ id: '1', type: 'subscribe', payload: { query: this.#query, variables } });
      else if (type !== 'next') throw new Error(`a subscriber got ${data.subarray(0, 500)}`);
      if (!subscriber.live && (state === 'LIVE' || !untilLive)) {
        subscriber.live = true;
        this.#live++;
      }
      subscriber.cursor = cursor ?? subscriber.cursor;
      this.#count(subscriber, changes, data);
      this.#heard.wake();
    });
  }

  /** Most subscribers get the very same bytes, which are parsed once. */
  #read(bytes: Buffer): Message {
    const recent = this.#parsed.memo(bytes.length);
    const known = recent.find((message) => message.bytes.equals(bytes));
    if (known) return known;
    const message = parse(bytes);
    if (recent.unshift(message) > 50) recent.pop();
    return message;
  }

  #count(subscriber: Subscriber, changes: number[], bytes: Buffer): void {
    const at = performance.now();
    if (subscriber === this.#subscribers[0]) this.recording.push({ at, text: bytes.toString() });
    for (const change of changes) {
      if (change < this.#firstChange) continue;
      subscriber.count++;
      subscriber.sum += change;
      this.delays.push(at - (this.#churn.sentAt[change] ?? at));
    }
  }
}

function parse(bytes: Buffer): Message {
  const { type, payload } = JSON.parse(bytes.toString());
  const { state, cursor, reset, changes = [] } = payload?.data?.resourceChanges ?? {};
  const numberOf = (change: { resource: { labels: { change?: string } } }) =>
    Number(change.resource.labels.change ?? -1);
  return { bytes, type, state, cursor, changes: reset ? [] : changes.map(numberOf) };
}

import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import type { Features } from '../api/builder.ts';
import type { Capacity } from '../kube/cache/capacity.ts';

/** The gateway's Prometheus metrics. No label holds a name that a user chose. */
export class Metrics {
  readonly registry = new Registry();
  readonly subscriptions = new Gauge({
    ...this.#named('subscriptions', 'Open subscriptions and live queries.'),
    labelNames: ['transport'],
  });
  readonly sockets = new Gauge(this.#named('websockets', 'Open WebSockets.'));
  readonly batchExecutions = new Counter(
    this.#named('batch_executions_total', 'Batches executed. Subscribers who share a result count once.'),
  );
  readonly liveQueries = new Gauge(this.#named('live_queries', 'Distinct live queries, which subscribers share.'));
  readonly liveExecutions = new Counter(
    this.#named('live_executions_total', 'Executions of live queries. Subscribers who share one count once.'),
  );
  readonly #operations = new Counter({
    ...this.#named('operations_total', 'Operations that have ended, by the code of their first error, or OK.'),
    labelNames: ['transport', 'code'],
  });
  readonly #seconds = new Histogram({
    ...this.#named('operation_seconds', 'How long queries and mutations took to execute.'),
    labelNames: ['type'],
    buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10],
  });

  constructor(
    { clusters, changeTopics, logTopics, runs, scheduler, secrets, terminals, webhookSender }: Features,
    capacity: Capacity,
  ) {
    collectDefaultMetrics({ register: this.registry });
    const reflectors = () => clusters.connections.flatMap((connection) => connection.mirrors.running);
    const topics = () => [...changeTopics.topics, ...logTopics.topics];
    this.#gauge('reflectors', 'Running mirrors. Each holds one watch.', () => reflectors().length);
    this.#gauge('reflectors_stale', 'Mirrors that are out of touch.', () =>
      sum(reflectors(), (it) => +(it.state === 'stale')),
    );
    this.#gauge('mirrored_objects', 'Objects in all mirrors.', () => sum(reflectors(), (it) => it.store.count()));
    this.#gauge('mirrored_bytes', 'The estimated heap of all mirrors and live queries.', () => capacity.used.bytes);
    this.#gauge('topics', 'Distinct streams, which subscribers share.', () => topics().length);
    this.#gauge('feeds', "Subscribers' queues.", () => sum(topics(), (topic) => topic.subscribers));
    this.#gauge('terminals', 'Open terminals.', () => terminals.count);
    this.#gauge('log_followers', 'Container logs being followed.', () => sum(logTopics.topics, (it) => it.followers));
    this.#counter(
      'cluster_requests_total',
      'Requests sent to API servers.',
      'cluster_id',
      () => clusters.requestCounts,
    );
    this.#counter('runs_ended_total', 'Runs that this replica has ended.', 'status', () =>
      Object.entries(scheduler.endings),
    );
    this.#counter('token_renewals_total', 'Tokens asked of clouds, for clusters and registries.', 'outcome', () =>
      Object.entries(secrets.renewals),
    );
    this.#counter('webhook_attempts_total', 'Requests sent to webhooks.', 'outcome', () =>
      Object.entries(webhookSender.attempts),
    );
    new Gauge({
      ...this.#named('runs', 'Unfinished runs, of all replicas. Absent while the database is out of reach.'),
      labelNames: ['kind', 'status'],
      async collect() {
        const [read] = await Promise.allSettled([runs.unfinished()]);
        this.reset();
        for (const { count, ...labels } of read.status === 'fulfilled' ? read.value : []) this.set(labels, count);
      },
    });
  }

  noteOperation(transport: string, code: string, type: string | undefined, ms: number | undefined): void {
    this.#operations.inc({ transport, code });
    if (ms !== undefined) this.#seconds.observe({ type }, ms / 1000);
  }

  #gauge(name: string, help: string, read: () => number): void {
    new Gauge({
      ...this.#named(name, help),
      collect() {
        this.set(read());
      },
    });
  }

  /** A counter whose values a feature keeps. */
  #counter(name: string, help: string, label: string, read: () => [string, number][]): void {
    new Counter({
      ...this.#named(name, help),
      labelNames: [label],
      collect() {
        this.reset();
        for (const [value, count] of read()) this.inc({ [label]: value }, count);
      },
    });
  }

  #named(name: string, help: string) {
    return { name: `fairlead_${name}`, help, registers: [this.registry] };
  }
}

function sum<T>(items: T[], count: (item: T) => number): number {
  return items.reduce((total, item) => total + count(item), 0);
}

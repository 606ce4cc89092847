import { actionOn } from '../../kube/client/access-review.ts';
import { KINDS } from '../../kube/kinds.ts';
import { type Feed, Overrun } from '../../lib/feed.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { whileAllowed } from '../clusters/reviewed-stream.ts';
import type { LogBatch } from './batch.ts';
import { readCursor } from './cursor.ts';
import { LogTopic } from './log-topic.ts';
import { kindsFor, type LogArguments, type LogRequest, readLogRequest } from './request.ts';
import type { LogSettings } from './tailer.ts';

/** The open log topics. Subscribers with the same arguments share one whenever it has the position where they start. */
export class LogTopics {
  readonly #open = new Map<string, Set<LogTopic>>();

  constructor(private readonly settings: LogSettings) {}

  get topics(): LogTopic[] {
    return [...this.#open.values()].flatMap((topics) => [...topics]);
  }

  async subscribe(
    client: ClusterClient,
    args: LogArguments & { after?: string },
  ): Promise<AsyncIterableIterator<LogBatch>> {
    const request = await readLogRequest(client, args);
    const check = async (current: ClusterClient) => {
      for (const kind of kindsFor(request)) await current.mayList(kind, request.namespace);
      await current.rbac?.require(
        actionOn('get', KINDS.Pod, request.namespace, { subresource: 'log', name: args.pod }),
      );
    };
    return whileAllowed(client, check, async () => this.#follow(client, request, args.after));
  }

  /** A reader that falls behind is dropped from its topic. Once it has caught up, it resumes from its last cursor. */
  #follow(client: ClusterClient, request: LogRequest, from: string | undefined): AsyncIterableIterator<LogBatch> {
    let after = from;
    let returned = false;
    let feed = this.#join(client, request, after);
    const iterator: AsyncIterableIterator<LogBatch> = {
      next: async () => {
        try {
          const result = await feed.next();
          if (!result.done) after = result.value.cursor;
          return result;
        } catch (error) {
          if (!(error instanceof Overrun)) throw error;
          if (!returned) feed = this.#join(client, request, after);
          return iterator.next();
        }
      },
      return: () => {
        returned = true;
        return feed.return();
      },
      [Symbol.asyncIterator]: () => iterator,
    };
    return iterator;
  }

  #join(client: ClusterClient, request: LogRequest, after: string | undefined): Feed<LogBatch> {
    const containerCursors = after === undefined ? undefined : readCursor(request.requestHash, after);
    const from =
      after === undefined || containerCursors === undefined ? undefined : { cursor: after, containerCursors };
    // A topic reads as whoever opened it, so one that is impersonated is that person's alone.
    const key = JSON.stringify([request.requestHash, request.tailLines, request.notBefore, client.rbac?.subject]);
    for (const topic of this.#open.get(key) ?? []) {
      const feed = topic.subscribe(from?.cursor);
      if (feed) return feed;
    }
    const topics = this.#open.get(key) ?? new Set();
    const topic = new LogTopic(client, { request, from, settings: this.settings }, () => {
      topics.delete(topic);
      if (topics.size === 0) this.#open.delete(key);
    });
    this.#open.set(key, topics.add(topic));
    const feed = topic.subscribe(from?.cursor);
    if (!feed) throw new Error('a new topic refused the cursor that it starts at');
    return feed;
  }
}

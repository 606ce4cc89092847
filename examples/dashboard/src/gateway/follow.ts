import type { GraphQLFormattedError } from 'graphql';
import type { Client, FormattedExecutionResult, SubscribePayload } from 'graphql-ws';

export type Socket = Client;
type Errors = readonly GraphQLFormattedError[];

/** The codes of errors after which the operation is tried again. After UNAUTHENTICATED, the next socket has a fresh token. */
const RETRIED_CODES: unknown[] = ['UNAVAILABLE', 'UNAUTHENTICATED'];

interface Follower<Data> {
  next(result: FormattedExecutionResult<Data, unknown>): void;
  /** What has been received is stale until the next result. */
  lost(reason: string): void;
  /** The operation has ended with errors that trying again would not mend. */
  failed(errors: Errors): void;
  complete(): void;
}

/**
 * Keeps a live query or a stream subscribed through outages, until the returned function is called.
 * `request` is called for each attempt, so that a stream can give its last cursor.
 */
export function follow<Data = Record<string, unknown>>(
  socket: Socket,
  request: () => SubscribePayload,
  follower: Follower<Data>,
): () => void {
  let stop: () => void;

  function attempt(): void {
    let isOver = false;
    const unsubscribe = socket.subscribe<Data>(request(), {
      next(result) {
        if (result.data) follower.next(result);
        else fail(result.errors);
      },
      error: fail,
      complete: () => isOver || follower.complete(),
    });
    stop = () => {
      isOver = true;
      unsubscribe();
    };

    function fail(cause: unknown): void {
      if (isOver) return;
      stop();
      // Anything but a list of errors is a lost connection.
      const errors: Errors = Array.isArray(cause) ? cause : [];
      const [error] = errors;
      if (error && !RETRIED_CODES.includes(error.extensions?.code)) {
        follower.failed(errors);
        return;
      }
      follower.lost(error?.message ?? 'The gateway is out of reach');
      // The jitter keeps all open tabs from returning to a restarted gateway at once.
      const timer = setTimeout(attempt, 500 + Math.random() * 1000);
      stop = () => clearTimeout(timer);
    }
  }

  attempt();
  return () => stop();
}

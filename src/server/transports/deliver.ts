import type { ExecutionResult, GraphQLError } from 'graphql';
import { isAsyncIterable } from 'graphql-yoga';
import { Rejection } from '../errors.ts';
import { type Exchange, isRefusal, type Outcome } from '../exchange.ts';
import { jsonOf } from '../execution/executor.ts';

/** Receives one operation's results. They are bytes, so that a result which many subscribers share is encoded once. */
export interface ResultSink {
  /** A promise says that the client is behind, and resolves once it has caught up. */
  send(json: Buffer): Promise<unknown> | undefined;
  /** Aborts when nothing more is wanted. */
  signal: AbortSignal;
  /** Aborts the signal. */
  stop(): void;
}

/** Sends an operation's results until there are no more or the sink stops. Gives the errors that it failed with. */
export async function deliver(
  outcome: Outcome,
  exchange: Exchange,
  sink: ResultSink,
): Promise<readonly GraphQLError[] | undefined> {
  if (!isAsyncIterable(outcome)) {
    if (isRefusal(outcome)) return outcome.errors;
    // A query or mutation that has begun gets its result, even if its key has ended since.
    if (!sink.signal.aborted) await sink.send(jsonOf(outcome));
    return undefined;
  }
  const { session } = exchange;
  const stopListening = session?.onEnd(() => sink.stop());
  try {
    await forward(outcome[Symbol.asyncIterator](), sink);
    if (sink.signal.aborted && session?.failure) throw session.failure;
    exchange.end();
    return undefined;
  } catch (error) {
    return exchange.refuse(error);
  } finally {
    stopListening?.();
  }
}

async function forward(results: AsyncIterator<ExecutionResult>, { send, signal }: ResultSink): Promise<void> {
  // `signal.aborted` is a slow getter, and this is asked twice for every message to every subscriber.
  let stopped = signal.aborted;
  const stop = () => {
    stopped = true;
    void results.return?.();
  };
  signal.addEventListener('abort', stop);
  try {
    while (!stopped) {
      const { done, value: result } = await results.next();
      if (done || stopped) return;
      if (isRefusal(result)) throw new Rejection(result.errors);
      const behind = send(jsonOf(result));
      if (behind) await behind;
    }
  } finally {
    signal.removeEventListener('abort', stop);
    stop();
  }
}

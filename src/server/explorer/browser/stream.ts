import { createClient } from 'graphql-ws/client';
import { takeCursor, withCursor } from './cursor.ts';
import type { Operation } from './operation.ts';
import { codeOf, failure, type Result, type TokenSource } from './request.ts';

export interface StreamListener {
  result(result: Result): void;
  connection?(isUp: boolean): void;
  /** The stream is over: by itself, or with these errors. */
  end(errors?: Result): void;
}

const RETRY_MS = 1000;
const pause = () => new Promise<void>((resolve) => setTimeout(resolve, RETRY_MS));

/**
 * Follows a stream until `signal` aborts, through lost connections and renewed tokens. It uses a WebSocket because a
 * browser opens only six HTTP/1.1 connections to a server, which server-sent events in a few tabs would use up.
 */
export function follow(operation: Operation, token: TokenSource, signal: AbortSignal, listener: StreamListener): void {
  // graphql-ws reads this object again each time that it reconnects.
  const request = { ...withCursor(operation) };
  let hasWorked = false;

  function connect(): void {
    if (signal.aborted) return;
    let [sentToken, hasResult] = ['', false];
    const client = createClient({
      url: location.origin.replace('http', 'ws') + location.pathname,
      connectionParams: async () => {
        sentToken = await token();
        return { token: sentToken };
      },
      retryAttempts: Number.POSITIVE_INFINITY,
      retryWait: pause,
      shouldRetry: () => true,
      on: { connected: () => report(true), closed: () => report(false), error: () => report(false) },
    });
    let isOver = false;
    const report = (isUp: boolean) => isOver || listener.connection?.(isUp);
    const close = () => {
      isOver = true;
      signal.removeEventListener('abort', close);
      unsubscribe();
    };
    const isCurable = async (errors: Result) => {
      if (codeOf(errors) === 'UNAVAILABLE') return hasWorked;
      // The token has expired, or the person's grants have changed.
      return codeOf(errors) === 'UNAUTHENTICATED' && (hasResult || (await token()) !== sentToken);
    };
    const recover = async (errors: Result) => {
      if (!(await isCurable(errors))) return void (signal.aborted || listener.end(errors));
      if (codeOf(errors) === 'UNAVAILABLE') {
        listener.connection?.(false);
        await pause();
      }
      connect();
    };
    const unsubscribe = client.subscribe(request, {
      next({ data, errors }) {
        const result: Result = { ...(errors && { errors }), ...(data !== undefined && { data }) };
        hasWorked = hasResult = true;
        const cursor = takeCursor(result);
        if (cursor) Object.assign(request, withCursor(operation, cursor));
        if (!isOver) listener.result(result);
      },
      error(errors) {
        if (isOver) return;
        close();
        const reason = errors instanceof CloseEvent ? errors.reason : errors;
        void recover(Array.isArray(errors) ? { errors } : failure(`the connection has failed: ${reason}`));
      },
      complete() {
        if (isOver) return;
        close();
        listener.end();
      },
    });
    signal.addEventListener('abort', close);
  }
  connect();
}

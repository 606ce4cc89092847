import type { TypedDocumentNode } from '@graphql-typed-document-node/core';
import { print } from 'graphql';
import { use, useEffect, useEffectEvent, useState } from 'react';
import { SocketContext } from './connection.ts';
import { follow } from './follow.ts';

type StreamState = 'SYNCING' | 'LIVE' | 'STALE';

interface Batch {
  reset: boolean;
  cursor: string | null;
  state?: StreamState;
}

export interface Stream<Held> {
  held: Held;
  state: StreamState | 'ENDED' | 'FAILED';
  error?: string;
}

/**
 * Folds a subscription's batches into `held`, which a reset empties. When the gateway is out of reach the stream is
 * STALE, and subscribes again with its last cursor. When the variables change, it starts anew.
 */
export function useStream<B extends Batch, Variables extends object, Held>(
  document: TypedDocumentNode<{ batch: B }, Variables>,
  variables: NoInfer<Variables>,
  empty: Held,
  fold: (held: Held, batch: B) => Held,
): Stream<Held> {
  const socket = use(SocketContext);
  const [stream, setStream] = useState<Stream<Held>>({ held: empty, state: 'SYNCING' });

  const subscribe = useEffectEvent(() => {
    if (!socket) throw new Error('useStream needs a SocketContext');
    setStream({ held: empty, state: 'SYNCING' });
    let after: string | null = null;
    const become = (state: Stream<Held>['state'], error?: string) => setStream(({ held }) => ({ held, state, error }));
    return follow<{ batch: B }>(socket, () => ({ query: print(document), variables: { ...variables, after } }), {
      next({ data }) {
        if (!data) return;
        const { batch } = data;
        after = batch.cursor;
        setStream(({ held }) => ({ held: fold(batch.reset ? empty : held, batch), state: batch.state ?? 'LIVE' }));
      },
      lost: (reason) => become('STALE', reason),
      failed: ([error]) => become('FAILED', error?.message),
      complete: () => become('ENDED'),
    });
  });
  // biome-ignore lint/correctness/useExhaustiveDependencies: variables are compared by value.
  useEffect(() => subscribe(), [JSON.stringify(variables)]);
  return stream;
}

import { createClient } from 'graphql-ws';
import { createContext } from 'react';
import { Client, fetchExchange, subscriptionExchange } from 'urql';
import { follow, type Socket } from './follow.ts';

const URL = '/graphql';
const PING_MS = 5000;
const VIEWER = '{ viewer { id } }';

export const SocketContext = createContext<Socket | undefined>(undefined);

export const socketUrl = (path: string) => location.origin.replace('http', 'ws') + path;

/**
 * Live queries and streams share one WebSocket. Mutations go over HTTP, so that none is sent again after a lost connection.
 * `token` is asked for each connection and request, since a person's token is renewed.
 */
export function connect(token: () => Promise<string | undefined>, onRefused: (reason: string) => void) {
  let isOpen = true;
  const socket = openSocket(token);

  const fetchWithToken: typeof fetch = async (url, init) => {
    const headers = new Headers(init?.headers);
    headers.set('authorization', `Bearer ${await token()}`);
    return fetch(url, { ...init, headers });
  };

  const overSocket = subscriptionExchange({
    isSubscriptionOperation: ({ kind, context }) => kind !== 'mutation' && !context.overHttp,
    forwardSubscription: ({ query = '', variables }) => ({
      subscribe: (sink) => ({
        // urql lays each result over the last one, so `errors` and `lost` are always given, or they would never clear.
        unsubscribe: follow(socket, () => ({ query, variables }), {
          next: ({ data, errors = [] }) => sink.next({ data, errors, extensions: { lost: undefined } }),
          lost: (reason) => sink.next({ errors: [], extensions: { lost: reason } }),
          failed: (errors) => sink.next({ errors, extensions: { lost: undefined, failed: true } }),
          complete: sink.complete,
        }),
      }),
    }),
  });
  const urql = new Client({
    url: URL,
    fetch: fetchWithToken,
    preferGetMethod: false,
    exchanges: [overSocket, fetchExchange],
  });

  // The socket's token may only have expired, so the present token is tried before the user is signed out.
  socket.on('message', async (message) => {
    if (message.type !== 'error' || message.payload[0]?.extensions?.code !== 'UNAUTHENTICATED') return;
    const { error } = await urql.query(VIEWER, {}, { overHttp: true });
    const refusal = error?.graphQLErrors.find(({ extensions }) => extensions.code === 'UNAUTHENTICATED');
    if (refusal && isOpen) onRefused(`The gateway does not accept this token: ${refusal.message}`);
  });

  function close(): void {
    isOpen = false;
    socket.terminate();
  }
  return { socket, urql, close };
}

export async function isAccepted(token: string): Promise<boolean> {
  const fetchOptions = { headers: { authorization: `Bearer ${token}` } };
  const client = new Client({ url: URL, fetchOptions, preferGetMethod: false, exchanges: [fetchExchange] });
  return (await client.query(VIEWER, {})).error === undefined;
}

function openSocket(token: () => Promise<string | undefined>): Socket {
  let unanswered: number | undefined;
  const socket: Socket = createClient({
    url: socketUrl(URL),
    connectionParams: async () => ({ token: await token() }),
    // `follow` retries each operation by itself.
    retryAttempts: 0,
    // The socket stays open from one screen to the next.
    lazyCloseTimeout: PING_MS,
    keepAlive: PING_MS,
    on: {
      // A browser does not notice a link that has gone silent.
      ping(received) {
        if (!received) unanswered = setTimeout(() => socket.terminate(), PING_MS);
      },
      pong: () => clearTimeout(unanswered),
      closed: () => clearTimeout(unanswered),
    },
  });
  return socket;
}

import { Client, fetchExchange, subscriptionExchange } from '@urql/core';
import { tokenOf } from './socket.js';

export function connect(url, token, socket) {
  const forwardSubscription = (request) => ({
    subscribe: (sink) => ({ unsubscribe: socket.subscribe(request, sink) }),
  });
  const signedFetch = async (uri, init) =>
    fetch(uri, { ...init, headers: { ...init.headers, authorization: `Bearer ${await tokenOf(token)}` } });
  const exchanges = [fetchExchange, subscriptionExchange({ forwardSubscription })];
  return new Client({ url, fetch: signedFetch, exchanges });
}

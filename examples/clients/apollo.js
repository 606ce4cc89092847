import { ApolloClient, ApolloLink, HttpLink, InMemoryCache } from '@apollo/client';
import { GraphQLWsLink } from '@apollo/client/link/subscriptions';
import generated from './possible-types.js';

export function connect(url, token, socket) {
  const http = new HttpLink({ uri: url, headers: { authorization: `Bearer ${token}` } });
  const link = ApolloLink.split(
    ({ operationType }) => operationType === 'subscription',
    new GraphQLWsLink(socket),
    http,
  );
  const cache = new InMemoryCache({
    possibleTypes: generated.possibleTypes,
    typePolicies: {
      Health: { merge: true },
      PodConnection: { merge: false },
      Subscription: { fields: { live: { merge: false } } },
    },
  });
  return new ApolloClient({ link, cache });
}

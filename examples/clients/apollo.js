import { ApolloClient, ApolloLink, HttpLink, InMemoryCache } from '@apollo/client';
import { SetContextLink } from '@apollo/client/link/context';
import { GraphQLWsLink } from '@apollo/client/link/subscriptions';
import generated from './possible-types.js';
import { tokenOf } from './socket.js';

export function connect(url, token, socket) {
  const auth = new SetContextLink(async () => ({ headers: { authorization: `Bearer ${await tokenOf(token)}` } }));
  const link = ApolloLink.split(
    ({ operationType }) => operationType === 'subscription',
    new GraphQLWsLink(socket),
    auth.concat(new HttpLink({ uri: url })),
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

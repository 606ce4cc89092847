import { DirectiveLocation, GraphQLBoolean, GraphQLDirective, GraphQLInt } from 'graphql';
import { builder, QueryRef } from './builder.ts';

// Both forms of a live query are run by server/plugins/live.ts.

export const THROTTLE_MS = { default: 50, max: 3_600_000 };

const THROTTLE = `The least time between two results after the first: ${THROTTLE_MS.default} by default, and at most an hour.`;
const ALLOW_STALE =
  'While a cluster is out of reach its fields keep their last data, and are not null. `Cluster.status` says when that is.';

export const LiveDirective = new GraphQLDirective({
  name: 'live',
  description:
    'Sends a new result whenever it would differ, over graphql-ws or server-sent events. Plain HTTP gets only the first.',
  locations: [DirectiveLocation.QUERY],
  args: {
    throttleMs: { type: GraphQLInt, description: THROTTLE },
    allowStale: { type: GraphQLBoolean, description: ALLOW_STALE },
  },
});

builder.subscriptionField('live', (t) =>
  t.field({
    description: "Any query's result, and a new one whenever it would differ.",
    type: QueryRef,
    args: {
      throttleMs: t.arg.int({ description: THROTTLE }),
      allowStale: t.arg.boolean({ description: ALLOW_STALE }),
    },
    subscribe(): AsyncIterable<object> {
      throw new Error('a live query has no event stream, and is run by the live plugin');
    },
    resolve: () => ({}),
  }),
);

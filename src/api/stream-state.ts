import { builder } from './builder.ts';

export const StreamStateRef = builder.enumType('StreamState', {
  description: 'Whether a stream is up to date with its cluster.',
  values: {
    SYNCING: { description: 'More of the snapshot or backlog follows.' },
    LIVE: { description: 'The client is up to date, and changes arrive as they happen.' },
    STALE: { description: 'The cluster is out of reach, and the gateway is retrying.' },
  },
});

import { once } from 'node:events';
import { Agent, type IncomingMessage, request } from 'node:http';
import { createClient } from 'graphql-ws';
import { WebSocket } from 'ws';
import { Wakeup } from '../../src/lib/wait.ts';
import type { Client, Variables } from './client.ts';

const STATES = `subscription ($kinds: [String!]!, $namespace: String, $labelSelector: String, $fieldSelector: String) {
  resourceChanges(cluster: "lab", kinds: $kinds, namespace: $namespace, labelSelector: $labelSelector,
    fieldSelector: $fieldSelector) { state changes { type resource { name } } } }`;

/** Sends at full speed. A compressed message is a lighter load, since the gateway inflates 4 KB of it at a time. */
class UncompressedSocket extends WebSocket {
  constructor(url: string, protocol: string) {
    super(url, protocol, { perMessageDeflate: false });
  }
}

/** Opens all of these subscriptions at once, on one socket. Resolves when each is LIVE or has failed. */
export async function openAll({ url, headers }: Client, all: Variables[]) {
  const options = { webSocketImpl: UncompressedSocket, connectionParams: headers, retryAttempts: 0 };
  const socket = createClient({ url: url.replace('http', 'ws'), ...options });
  const [outcomes, heard] = [new Map<Variables, string>(), new Wakeup()];
  const note = (variables: Variables, outcome: string) => {
    outcomes.set(variables, outcome);
    heard.wake();
  };
  for (const variables of all) {
    socket.subscribe<{ resourceChanges: { state: string } }>(
      { query: STATES, variables },
      {
        next: ({ data }) => data?.resourceChanges.state === 'LIVE' && note(variables, 'LIVE'),
        error: (error) => note(variables, Array.isArray(error) ? error[0].message : 'the socket closed'),
        complete: () => undefined,
      },
    );
  }
  await heard.until(() => outcomes.size === all.length);
  /** The distinct ones: LIVE, or an error's message. */
  return { outcomes: () => [...new Set(outcomes.values())].sort(), close: () => socket.dispose() };
}

/** Repeats a query over several connections, and throws the answers away unparsed. `stop` gives their sizes. */
export function repeatQuery({ url, headers }: Client, query: string, connections: number) {
  const agent = new Agent({ keepAlive: true });
  const sizes: number[] = [];
  let isStopping = false;
  const repeat = async () => {
    while (!isStopping) {
      const outgoing = request(url, {
        method: 'POST',
        agent,
        headers: { ...headers, 'content-type': 'application/json' },
      });
      const [response]: IncomingMessage[] = await once(outgoing.end(JSON.stringify({ query })), 'response');
      let size = 0;
      for await (const chunk of response ?? []) size += chunk.length;
      sizes.push(size);
    }
  };
  const repeating = Promise.allSettled(Array.from({ length: connections }, repeat));
  return {
    async stop(): Promise<number[]> {
      isStopping = true;
      for (const outcome of await repeating) if (outcome.status === 'rejected') throw outcome.reason;
      agent.destroy();
      return sizes;
    },
  };
}

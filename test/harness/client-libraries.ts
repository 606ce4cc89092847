import { createRequire } from 'node:module';
import type { Client as Socket } from 'graphql-ws';
import { onTestFinished } from 'vitest';
import { WebSocket } from 'ws';
import { Example } from '../../scripts/demo/example.ts';
import type { Variables } from './client.ts';

// The libraries are no dependencies of the gateway, so the little of them that the tests use is declared here.
interface Source<Value> {
  subscribe(next: (value: Value) => void): { unsubscribe(): void };
}

interface Apollo {
  query(options: { query: unknown; variables: Variables }): Promise<unknown>;

  cache: { extract(): Record<string, unknown> };
}

interface Urql {
  query(query: string, variables: Variables): PromiseLike<{ data: unknown }>;
  subscription(query: string, variables: Variables): Source<{ data: unknown }>;
}

interface RelayRecord {
  __typename: string;
  [field: string]: unknown;
}

interface RelayEnvironment {
  execute(options: { operation: unknown }): { toPromise(): Promise<unknown> };
  executeMutation(options: { operation: unknown }): { toPromise(): Promise<unknown> };
  getStore(): { getSource(): { toJSON(): Record<string, RelayRecord> } };
}

interface RelayRuntime {
  createOperationDescriptor(request: unknown, variables: Variables): unknown;
  requestSubscription(environment: RelayEnvironment, config: object): { dispose(): void };
}

export const clients = new Example('clients');

const load = (file: string) => import(clients.path(file));

/** A `Client`, or the same with a function for a person's token. */
interface Login {
  url: string;
  token: string | undefined | (() => Promise<string>);
}

async function openSocket({ url, token }: Login): Promise<Socket> {
  const { openSocket } = await load('socket.js');
  const socket: Socket = openSocket(url.replace('http', 'ws'), token, { webSocketImpl: WebSocket });
  onTestFinished(() => socket.dispose());
  return (await load('patches.js')).withPatches(socket);
}

export async function connectUrql(client: Login): Promise<Urql> {
  return (await load('urql.js')).connect(client.url, client.token, await openSocket(client));
}

export async function connectApollo(client: Login): Promise<Apollo> {
  return (await load('apollo.js')).connect(client.url, client.token, await openSocket(client));
}

/** One library's live screen of a namespace's pods. Gives the pods that it last rendered. */
export async function showPods(library: string, client: Login, variables: Variables) {
  const [{ connect }, screen, socket] = await Promise.all([
    load(`${library}.js`),
    load(`${library}-live.js`),
    openSocket(client),
  ]);
  const connected = library === 'relay' ? connect(socket) : connect(client.url, client.token, socket);
  let pods: { id: string; name: string; status: string }[] | undefined;
  const live: { unsubscribe(): void } = screen.showPods(connected, variables, (nodes: typeof pods) => {
    pods = nodes;
  });
  onTestFinished(() => live.unsubscribe());
  return () => pods;
}

/** Relay, which runs the compiler's artifacts by name. */
export async function connectRelay(client: Login) {
  const runtime: RelayRuntime = createRequire(clients.path())('relay-runtime');
  const environment: RelayEnvironment = (await load('relay.js')).connect(await openSocket(client));
  const artifact = async (name: string): Promise<unknown> =>
    (await load(`relay/__generated__/${name}.graphql.js`)).default;
  return {
    async send(name: string, variables: Variables = {}): Promise<void> {
      const operation = runtime.createOperationDescriptor(await artifact(name), variables);
      await environment[name.endsWith('Mutation') ? 'executeMutation' : 'execute']({ operation }).toPromise();
    },
    async subscribe(name: string, variables: Variables): Promise<void> {
      const { dispose } = runtime.requestSubscription(environment, { subscription: await artifact(name), variables });
      onTestFinished(dispose);
    },
    /** Those of one type in its store. */
    records: (type: string) =>
      Object.values(environment.getStore().getSource().toJSON()).filter(({ __typename }) => __typename === type),
  };
}

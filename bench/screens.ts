import { once } from 'node:events';
import { WebSocket } from 'ws';
import { Wakeup } from '../src/lib/wait.ts';
import type { Client } from '../test/harness/client.ts';
import type { Churn, ObjectName } from './churn.ts';
import { inParallel } from './pods.ts';

export const SCREEN = `query ($namespace: String!, $name: String!) @live {
  cluster(id: "lab") { resource(kind: "Deployment", namespace: $namespace, name: $name) {
    name health { state message }
    ... on Deployment { readyReplicas problems { code message } pods { nodes { name status restarts } } } } } }`;

const PER_SOCKET = 10;

/** Live queries of one Deployment each, whose pod's restart count is the number of its last change, plus one. */
export class Screens {
  /** From each write to a result that showed it. */
  delays: number[] = [];
  readonly #sockets: WebSocket[] = [];
  readonly #heard = new Wakeup();
  #wanted = 0;
  #started = 0;
  #churn: Churn | undefined;
  #lastChange = -1;

  /** Resolves once each has its first result. */
  async open(client: Client, deployments: ObjectName[]): Promise<void> {
    this.#wanted += deployments.length;
    const groups = Array.from({ length: Math.ceil(deployments.length / PER_SOCKET) }, (_, at) =>
      deployments.slice(at * PER_SOCKET, (at + 1) * PER_SOCKET),
    );
    await inParallel(groups, 16, (group) => this.#connect(client, group));
    if (!(await this.#heard.until(() => this.#started >= this.#wanted, undefined, 120_000)))
      throw new Error(`only ${this.#started} of ${this.#wanted} live queries started`);
  }

  /** Measures the changes that `churn` makes during `work`, and waits until `each` results have shown every one. */
  async during(churn: Churn, work: () => Promise<unknown>, each = 1): Promise<void> {
    [this.#churn, this.#lastChange, this.delays] = [churn, churn.sentAt.length - 1, []];
    await work();
    const expected = each * (churn.sentAt.length - 1 - this.#lastChange);
    if (!(await this.#heard.until(() => this.delays.length >= expected, undefined, 10_000)))
      throw new Error(`${this.delays.length} results came for ${expected} changes`);
  }

  close(): void {
    for (const ws of this.#sockets) ws.terminate();
  }

  async #connect({ url, headers }: Client, deployments: ObjectName[]): Promise<void> {
    const ws = new WebSocket(url.replace('http', 'ws'), 'graphql-transport-ws', { perMessageDeflate: false });
    this.#sockets.push(ws);
    await once(ws, 'open');
    ws.send(JSON.stringify({ type: 'connection_init', payload: headers }));
    await once(ws, 'message');
    const started = new Set<string>();
    ws.on('message', (data) => {
      const { id, payload } = JSON.parse(String(data));
      const restarts = payload?.data?.cluster.resource?.pods.nodes[0]?.restarts;
      if (restarts === undefined || payload.errors) throw new Error(`a live query got ${String(data).slice(0, 500)}`);
      const sentAt = restarts - 1 > this.#lastChange ? this.#churn?.sentAt[restarts - 1] : undefined;
      if (!started.has(id)) this.#started++;
      else if (sentAt !== undefined) this.delays.push(performance.now() - sentAt);
      started.add(id);
      this.#heard.wake();
    });
    for (const [id, variables] of deployments.entries())
      ws.send(JSON.stringify({ id: `${id}`, type: 'subscribe', payload: { query: SCREEN, variables } }));
  }
}

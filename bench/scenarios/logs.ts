import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { createClient } from 'graphql-ws';
import { WebSocket } from 'ws';
import { ensurePrograms } from '../../lab/programs.ts';
import { startStandInKubelet } from '../../lab/stand-in-kubelet.ts';
import type { Client } from '../../test/harness/client.ts';
import type { Environment } from '../environment.ts';
import { type Figure, millisecondsOf, percentile } from '../figure.ts';

const LINES = 1_000_000;
const TEXT = 'level=info msg="request served" method=GET path=/api/items status=200 n=';

/** Without compression, which the API server does not give stern and kubectl either. */
class PlainWebSocket extends WebSocket {
  constructor(url: string, protocol: string) {
    super(url, protocol, { perMessageDeflate: false });
  }
}

/** A million lines that are waiting at a stand-in kubelet, each reader from its start to the last line. */
export async function* logs(environment: Environment): AsyncGenerator<Figure> {
  await ensurePrograms(['kubectl', 'stern'], console.error);
  const kubelet = await startStandInKubelet(environment.kube);
  const container = (await kubelet.createPod({ namespace: 'default', name: 'talker' })).container();
  await container.start();
  for (let from = 0; from < LINES; from += 10_000)
    container.write(Array.from({ length: 10_000 }, (_, at) => TEXT + (from + at)));
  const rateOf = async (read: () => Promise<void>) => {
    const times = [await millisecondsOf(read), await millisecondsOf(read), await millisecondsOf(read)];
    return (1000 * LINES) / percentile(times, 50);
  };

  const { server, key } = await environment.gateway();
  const client = await key(['default']);
  const ours = await rateOf(() => subscribe(client));
  if (environment.profiling) await server.cpuDuring(() => subscribe(client), environment.profile('logs'));
  yield { what: 'Fairlead, to one WebSocket', value: ours, unit: 'lines/s' };
  yield { what: 'peak RSS', value: await server.peakRssMb(), unit: 'MB' };
  const kubectl = await rateOf(() => run(environment, 'kubectl', ['logs', '--follow', 'talker']));
  const stern = await rateOf(() => run(environment, 'stern', ['talker']));
  yield { what: 'kubectl logs -f', value: kubectl, unit: 'lines/s' };
  yield { what: 'stern', value: stern, unit: 'lines/s' };
  yield { what: 'Fairlead against stern', value: ours / stern, unit: 'times', atLeast: 2 };
  yield { what: 'Fairlead against kubectl', value: ours / kubectl, unit: 'times' };
  await kubelet.stop();
}

async function subscribe({ url, headers }: Client): Promise<void> {
  const client = createClient({
    url: url.replace('http', 'ws'),
    webSocketImpl: PlainWebSocket,
    connectionParams: headers,
  });
  const query = `subscription { logs(cluster: "lab", namespace: "default", pod: "talker", since: "2020-01-01T00:00:00Z") {
    cursor lines { time text pod container } } }`;
  let count = 0;
  for await (const { data } of client.iterate<{ logs: { lines: { text: string }[] } }>({ query })) {
    for (const { text } of data?.logs.lines ?? []) assert.equal(Number(text.slice(TEXT.length)), count++);
    if (count === LINES) return;
  }
  assert.fail(`the stream ended after ${count} lines`);
}

async function run(environment: Environment, program: string, args: string[]): Promise<void> {
  const env = { PATH: process.env.PATH, HOME: environment.plane.folder, KUBECONFIG: environment.plane.kubeconfigPath };
  const child = spawn(program, args, { env, stdio: ['ignore', 'pipe', 'ignore'] });
  let count = 0;
  for await (const chunk of child.stdout) {
    for (let at = chunk.indexOf(10); at !== -1; at = chunk.indexOf(10, at + 1)) count++;
    if (count >= LINES) break;
  }
  child.kill();
  assert.equal(count, LINES, `${program} printed ${count} lines`);
}

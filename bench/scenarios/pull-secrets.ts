import { createInterface } from 'node:readline';
import { sleep } from '../../src/lib/wait.ts';
import type { Client } from '../../test/harness/client.ts';
import { readMetric } from '../../test/harness/gateway.ts';
import { configSecret, connectRegistry, secretPath, TestPolicy } from '../../test/harness/pull-secrets.ts';
import type { Environment } from '../environment.ts';
import { type Figure, millisecondsOf, percentile } from '../figure.ts';
import type { MeasuredServer } from '../measured-server.ts';
import { inParallel } from '../pods.ts';

const [FEW, MANY] = [10, 1000];
/** As many as the gateway sends at once. */
const WIDTH = 32;
const CHANGES = 200;
const NAMES = Array.from({ length: MANY }, (_, index) => `team-${index}`);

/** A policy for 1,000 namespaces against as many direct creates, and one namespace's change among 10 and among 1,000. */
export async function* pullSecrets(environment: Environment): AsyncGenerator<Figure> {
  const { server, admin } = await environment.gateway();
  const { kube } = environment;
  const create = (name: string) => kube.post('/api/v1/namespaces', { metadata: { name, labels: { chosen: 'yes' } } });
  const policy = new TestPolicy(admin);
  const registries = [await connectRegistry(admin)];
  const converge = async () => {
    await policy.set({ registries, namespaceSelectors: ['chosen'] });
    while ((await policy.read())?.state !== 'READY') await sleep(50);
  };

  await inParallel(NAMES.slice(0, FEW), WIDTH, create);
  await converge();
  await changeOne(environment, server, admin);
  const few = await changeOne(environment, server, admin);
  await policy.delete();
  // The direct creates must not pay for the gateway's watch, and the policy has to start its mirrors afresh.
  while ((await readMetric(admin, 'fairlead_reflectors')) > 0) await sleep(100);

  await inParallel(NAMES.slice(FEW), WIDTH, create);
  const createAll = () =>
    inParallel(NAMES, WIDTH, (at) => kube.post(secretPath(at), configSecret('direct', { 'r.example': 'robot:first' })));
  const times: number[] = [];
  for (let round = 0; round < 3; round++) {
    times.push(await millisecondsOf(createAll));
    // Else the policy would have to list them.
    await inParallel(NAMES, WIDTH, (at) => kube.delete(secretPath(at, 'direct')));
  }
  const direct = percentile(times, 50);
  const ours = await millisecondsOf(() => server.cpuDuring(converge, environment.profile('pull-secrets')));
  yield { what: '1,000 direct creates', value: direct, unit: 'ms' };
  yield { what: 'a policy for 1,000 namespaces, until READY', value: ours, unit: 'ms' };
  yield { what: 'the policy against the direct creates', value: ours / direct, unit: 'times', atMost: 2 };

  const many = await changeOne(environment, server, admin);
  for (const [what, unit] of Object.entries({ delay: 'ms', cpu: 'ms', requests: '' }) as [keyof typeof few, string][]) {
    yield { what: `one change among 10: ${what}`, value: few[what], unit };
    yield { what: `one change among 1,000: ${what}`, value: many[what], unit, atMost: 1.25 * few[what] };
  }
}

/** What it costs when one namespace is chosen or ceases to be. The delay is a median, and the others are means. */
async function changeOne({ kube }: Environment, server: MeasuredServer, admin: Client) {
  const [namespace = ''] = NAMES;
  const query = { watch: true, fieldSelector: 'metadata.name=pull' };
  const response = await kube.stream(`/api/v1/namespaces/${namespace}/secrets`, { query });
  const lines = createInterface(response);
  const events = lines[Symbol.asyncIterator]();
  await events.next();

  const sent = () => readMetric(admin, 'fairlead_cluster_requests_total');
  const [delays, before] = [[] as number[], await sent()];
  const micros = await server.cpuDuring(async () => {
    for (let change = 0; change < CHANGES; change++) {
      const body = { metadata: { labels: { chosen: change % 2 ? 'yes' : null } } };
      const effect = () => Promise.all([kube.patch(`/api/v1/namespaces/${namespace}`, body), events.next()]);
      delays.push(await millisecondsOf(effect));
      // So that each change has its own status stored.
      await sleep(20);
    }
  });
  lines.close();
  response.destroy();
  return { delay: percentile(delays, 50), cpu: micros / 1000 / CHANGES, requests: ((await sent()) - before) / CHANGES };
}

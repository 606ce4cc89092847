import { Churn, type ObjectName } from '../churn.ts';
import type { BenchGateway, Environment } from '../environment.ts';
import { type Figure, type LoweredLoad, percentile } from '../figure.ts';
import { createDeployment, inParallel, runningStatus } from '../pods.ts';
import { SCREEN, Screens } from '../screens.ts';

const RATE = 200;
const FEW = 100;
const POLLS = 2000;
/** The API server's time goes to the changes, so the objects are small. */
const POD = { containers: [{ name: 'web', image: 'registry.example.com/shop/web:1.42.0' }], nodeName: 'node' };

/** Distinct live queries, each of a Deployment with its pod, health and problems, while the pods change. */
export async function* live(environment: Environment): AsyncGenerator<Figure | LoweredLoad> {
  const { kube, quick } = environment;
  const [count, seconds] = quick ? [1000, 5] : [10_000, 10];
  const namespaces = await Promise.all(Array.from({ length: 10 }, () => kube.createNamespace('live')));
  const all = Array.from({ length: count }, (_, at) => ({ namespace: namespaces[at % 10] ?? '', name: `web-${at}` }));
  await inParallel(all, 16, async ({ namespace, name }) => {
    const ownerReferences = await createDeployment(kube, namespace, name, 1, POD);
    await kube.post(`/api/v1/namespaces/${namespace}/pods`, { metadata: { name, ownerReferences }, spec: POD });
  });
  const restart = ({ namespace, name }: ObjectName, change: number) =>
    kube.put(`/api/v1/namespaces/${namespace}/pods/${name}/status`, {
      metadata: { name, managedFields: [{}] },
      status: runningStatus(change, change + 1),
    });

  const gateway = await environment.gateway();
  const [{ server }, screens, churn] = [gateway, new Screens(), new Churn(all.slice(0, FEW), restart)];
  const keys = await Promise.all(namespaces.map((namespace) => gateway.key([namespace])));
  const open = (deployments: ObjectName[]) =>
    Promise.all(
      keys.map((key, at) =>
        screens.open(
          key,
          deployments.filter((each) => each.namespace === namespaces[at]),
        ),
      ),
    );
  await open(churn.objects);
  const rate = yield* churn.warmUp(RATE);
  const cpuOf = (name: string) =>
    server.cpuDuring(() => screens.during(churn, () => churn.run(rate, seconds)), environment.profile(name));
  await cpuOf('live-warm-up');
  await server.heapBytes();
  const amongFew = await cpuOf('live-few');

  const idle = { heap: await server.heapBytes(), rss: await server.rssMb() };
  await open(all.slice(FEW));
  const heapKb = ((await server.heapBytes()) - idle.heap) / 1024 / (count - FEW);
  const amongAll = await cpuOf('live-all');
  yield { what: `CPU for a change, with ${FEW} live queries open`, value: amongFew / rate / seconds, unit: 'µs' };
  yield { what: `with ${count}, against that`, value: amongAll / amongFew, unit: 'times', atMost: 1.25 };

  for (const object of all.slice(FEW)) churn.objects.push(object);
  const requests = () => gateway.metric('fairlead_cluster_requests_total');
  const before = await requests();
  const liveCpu = (await cpuOf('live')) / seconds;
  yield { what: 'p99 from the write to the result', value: percentile(screens.delays, 99), unit: 'ms', atMost: 100 };
  // Each watch is renewed every 20 s.
  const watches = await gateway.metric('fairlead_reflectors');
  yield {
    what: 'requests to the API server, where only watches are renewed',
    value: (await requests()) - before,
    unit: '',
    atMost: watches,
  };
  yield {
    what: 'RSS for each',
    value: (((await server.rssMb()) - idle.rss) * 1024) / (count - FEW),
    unit: 'KB',
    atMost: 60,
  };
  yield { what: 'heap for each', value: heapKb, unit: 'KB' };
  screens.close();

  const pollCpu = (count * (await cpuOfPoll(gateway, all))) / liveCpu;
  yield {
    what: `CPU of ${count} polls a second, against live`,
    value: pollCpu,
    unit: 'times',
    atLeast: quick ? undefined : 20,
  };
  yield {
    what: 'executions for a change, with 1,000 subscribers to one query',
    value: await executionsWhenShared(gateway, churn),
    unit: '',
    atMost: 1,
  };
}

/** No machine of this size answers them all in a second, so this times one, and the rest is multiplied. */
async function cpuOfPoll({ server, key }: BenchGateway, deployments: ObjectName[]): Promise<number> {
  const client = await key();
  const poll = () =>
    inParallel(Array.from({ length: POLLS }), 16, (_, at) =>
      client.data(SCREEN, { ...deployments[at % deployments.length] }),
    );
  await poll();
  return (await server.cpuDuring(poll)) / POLLS;
}

async function executionsWhenShared(gateway: BenchGateway, churn: Churn): Promise<number> {
  const [screens, changes] = [new Screens(), 20];
  churn.objects.splice(1);
  for (let keys = 0; keys < 10; keys++) await screens.open(await gateway.key(), Array(100).fill(churn.objects[0]));
  const before = await gateway.metric('fairlead_live_executions_total');
  for (let change = 0; change < changes; change++) await screens.during(churn, () => churn.next(), 1000);
  screens.close();
  return ((await gateway.metric('fairlead_live_executions_total')) - before) / changes;
}

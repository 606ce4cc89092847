import assert from 'node:assert/strict';
import { createInterface } from 'node:readline';
import { kubeconfigFor } from '../../lab/kube.ts';
import { startProxy } from '../../lab/proxy.ts';
import { sleep } from '../../src/lib/wait.ts';
import { watch } from '../../test/harness/mirror.ts';
import { Churn } from '../churn.ts';
import type { Environment } from '../environment.ts';
import { type Figure, millisecondsOf, percentile } from '../figure.ts';
import { CHANGES, Subscribers } from '../subscribers.ts';

const COUNT = 100;

/** A change after a quiet spell, as a subscriber gets it and as a watch on the API server does. */
export async function* loneChange(environment: Environment): AsyncGenerator<Figure> {
  const namespace = await environment.kube.createNamespace('lone');
  const churn = await Churn.create(environment.kube, [namespace], 1);
  const { server, key } = await environment.gateway();
  const subscribers = new Subscribers(server.url, CHANGES, churn, [{ namespace, token: (await key()).token }]);
  await subscribers.connect();

  const direct: number[] = [];
  const response = await environment.kube.stream(`/api/v1/namespaces/${namespace}/configmaps`, {
    query: { watch: true },
  });
  const lines = createInterface(response).on('line', (line) => {
    const sentAt = churn.sentAt[Number(JSON.parse(line).object.metadata.labels?.change)];
    if (sentAt) direct.push(performance.now() - sentAt);
  });
  for (let change = 0; change < COUNT; change++) await churn.next().then(() => sleep(150));
  assert((await subscribers.hasHeardAll(5000)) && direct.length === COUNT, 'a change did not arrive');
  lines.close();
  response.destroy();
  subscribers.drop();
  const lags = subscribers.delays.map((delay, change) => delay - (direct[change] ?? Number.NaN));
  yield { what: 'behind a direct watch, median', value: percentile(lags, 50), unit: 'ms', atMost: 10 };
  yield { what: 'behind a direct watch, p95', value: percentile(lags, 95), unit: 'ms', atMost: 10 };
}

/** The worst case: the link goes silent just after a watch has been opened. */
export async function* silentLink(environment: Environment): AsyncGenerator<Figure> {
  const proxy = await startProxy(environment.plane.port);
  const gateway = await environment.gateway(
    kubeconfigFor({ ...environment.plane, server: `https://127.0.0.1:${proxy.port}` }),
  );
  const stream = await watch(await gateway.key(), { namespace: 'default' });
  const secondsUntil = async (state: string) =>
    (await millisecondsOf(() => stream.until(() => stream.last?.state === state))) / 1000;
  proxy.silence();
  yield { what: 'until STALE', value: await secondsUntil('STALE'), unit: 's', atMost: 30 };
  proxy.heal();
  yield { what: 'until LIVE, once the link is back', value: await secondsUntil('LIVE'), unit: 's' };
  stream.close();
  await proxy.stop();
}

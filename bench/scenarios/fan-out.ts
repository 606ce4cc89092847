import assert from 'node:assert/strict';
import { sleep } from '../../src/lib/wait.ts';
import { Churn } from '../churn.ts';
import type { Environment } from '../environment.ts';
import type { LoweredLoad } from '../figure.ts';
import { type Figure, percentile } from '../figure.ts';
import { CHANGES, FIELDS, Subscribers } from '../subscribers.ts';

const SUBSCRIBERS = 1000;
const RATE = 200;

const P99_MS = 250;

/** 1,000 subscribers to one namespace, in which 400 objects change in turn. */
export async function* fanOut(environment: Environment): AsyncGenerator<Figure | LoweredLoad> {
  const namespace = await environment.kube.createNamespace('fan-out');
  const churn = await Churn.create(environment.kube, [namespace], 400);

  const gateway = await environment.gateway();
  const keys = await Promise.all(Array.from({ length: 10 }, () => gateway.key([namespace])));
  const options = Array.from({ length: SUBSCRIBERS }, (_, index) => ({ namespace, token: keys[index % 10]?.token }));
  const subscribers = new Subscribers(gateway.server.url, CHANGES, churn, options);
  await subscribers.connect();
  const rate = yield* churn.warmUp(RATE);
  await subscribers.hasHeardAll(10_000);
  const seconds = environment.quick ? 8 : 15;
  subscribers.restartCount();
  const cpu = await gateway.server.cpuDuring(async () => {
    await churn.run(rate, seconds);
    assert(await subscribers.hasHeardAll(10_000), 'a subscriber missed a change, or got one twice');
  }, environment.profile('fan-out'));
  const ours = cpu / subscribers.delays.length;
  yield { what: 'CPU per delivered change', value: ours, unit: 'µs' };
  yield {
    what: 'p99 from the write to a subscriber',
    value: percentile(subscribers.delays, 99),
    unit: 'ms',
    atMost: P99_MS,
  };
  yield { what: 'peak RSS', value: await gateway.server.peakRssMb(), unit: 'MB', atMost: 300 };
  yield { what: 'upstream watches', value: await gateway.metric('fairlead_reflectors'), unit: '', atMost: 1 };
  subscribers.drop();

  const bare = await bareSend(environment, churn, subscribers.recording, { rate, seconds });
  yield { what: 'bare ws.send of the same batches', value: bare, unit: 'µs' };
  yield { what: 'Fairlead against bare ws.send', value: ours / bare, unit: 'times', atMost: 2 };
  const stock = await stockServer(environment, churn, namespace);
  yield { what: `stock Yoga and graphql-ws, which keeps up at ${stock.rate} changes/s`, value: stock.cpu, unit: 'µs' };
  yield { what: 'stock against Fairlead', value: stock.cpu / ours, unit: 'times', atLeast: 25 };
}

async function bareSend(
  environment: Environment,
  churn: Churn,
  recording: Subscribers['recording'],
  { rate, seconds }: { rate: number; seconds: number },
): Promise<number> {
  const server = await environment.baseline('bare-ws');
  const subscribers = new Subscribers(server.url, '', churn, Array(SUBSCRIBERS).fill({}));
  await subscribers.connect(false);
  const replay = (messages: typeof recording) => fetch(server.url, { method: 'POST', body: JSON.stringify(messages) });
  await replay(recording.slice(0, 60));
  // The API server is kept as busy as it was for the gateway.
  const cpu = await server.cpuDuring(() => Promise.all([replay(recording), churn.run(rate, seconds)]));
  subscribers.drop();
  return cpu / (SUBSCRIBERS * rate * seconds);
}

async function stockServer(
  environment: Environment,
  churn: Churn,
  namespace: string,
): Promise<{ rate: number; cpu: number }> {
  const query = `subscription { resourceChanges { changes { type resource { ${FIELDS} } } } }`;
  for (const rate of [40, 20, 10, 5, 2, 1]) {
    const server = await environment.baseline('stock', { NAMESPACE: namespace });
    const subscribers = new Subscribers(server.url, query, churn, Array(SUBSCRIBERS).fill({ namespace }));
    await subscribers.connect(false);
    await sleep(1000);
    await churn.run(2, 2);
    await sleep(1000);
    subscribers.restartCount();
    let isExact = false;
    const cpu = await server.cpuDuring(async () => {
      await churn.run(rate, 5);
      isExact = await subscribers.hasHeardAll(1000);
    });
    subscribers.drop();
    if (isExact && percentile(subscribers.delays, 99) < P99_MS) return { rate, cpu: cpu / subscribers.delays.length };
  }
  throw new Error('the stock server keeps up at no rate');
}

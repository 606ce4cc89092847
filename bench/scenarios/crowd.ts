import assert from 'node:assert/strict';
import { Churn } from '../churn.ts';
import type { Environment } from '../environment.ts';
import type { LoweredLoad } from '../figure.ts';
import { type Figure, millisecondsOf, percentile } from '../figure.ts';
import { CHANGES, Subscribers } from '../subscribers.ts';

const SUBSCRIBERS = 10_000;
const RATE = 200;

/** 10,000 subscribers over 100 namespaces of 20 objects, each namespace with a key of its own. */
export async function* crowd(environment: Environment): AsyncGenerator<Figure | LoweredLoad> {
  const namespaces = await Promise.all(Array.from({ length: 100 }, () => environment.kube.createNamespace('crowd')));
  const churn = await Churn.create(environment.kube, namespaces, 20);

  const { server, key } = await environment.gateway();
  const teams = await Promise.all(
    namespaces.map(async (namespace) => ({ namespace, token: (await key([namespace])).token })),
  );
  const subscribers = new Subscribers(
    server.url,
    CHANGES,
    churn,
    Array(SUBSCRIBERS / teams.length)
      .fill(teams)
      .flat(),
  );
  const idle = { heap: await server.heapBytes(), rss: await server.rssMb() };
  await subscribers.connect();
  const rate = yield* churn.warmUp(RATE);
  await subscribers.hasHeardAll(10_000);
  subscribers.restartCount();
  await churn.run(Math.ceil(rate / 2), 10);
  assert(await subscribers.hasHeardAll(20_000), 'a subscriber missed a change, or got one twice');
  yield { what: 'p99 at half the rate', value: percentile(subscribers.delays, 99), unit: 'ms' };
  subscribers.restartCount();
  const cpu = await server.cpuDuring(() => churn.run(rate, 15), environment.profile('crowd'));
  assert(await subscribers.hasHeardAll(20_000), 'a subscriber missed a change, or got one twice');
  yield {
    what: 'p99 from the write to a subscriber',
    value: percentile(subscribers.delays, 99),
    unit: 'ms',
    atMost: 250,
  };
  yield { what: 'CPU per delivered change', value: cpu / subscribers.delays.length, unit: 'µs' };
  const rssKb = ((await server.rssMb()) - idle.rss) * 1024;
  yield { what: 'RSS for each subscriber, mirrors included', value: rssKb / SUBSCRIBERS, unit: 'KB', atMost: 40 };
  yield {
    what: 'heap for each subscriber',
    value: ((await server.heapBytes()) - idle.heap) / 1024 / SUBSCRIBERS,
    unit: 'KB',
  };

  subscribers.restartCount();
  subscribers.drop();
  // The API server may well fall behind while 10,000 sockets open, which does not spoil this figure.
  const writes = churn.write(rate, 8);
  let ms = 0;
  await server.cpuDuring(async () => {
    ms = await millisecondsOf(() => subscribers.connect());
  }, environment.profile('reconnect'));
  await writes;
  assert(await subscribers.hasHeardAll(20_000), 'a subscriber that came back missed a change, or got one twice');
  yield { what: 'all LIVE again after dropping at once, as changes go on', value: ms / 1000, unit: 's', atMost: 15 };
  subscribers.drop();
}

import assert from 'node:assert/strict';
import { sleep } from '../../src/lib/wait.ts';
import type { Variables } from '../../test/harness/client.ts';
import { openAll, repeatQuery } from '../../test/harness/load.ts';
import { Churn } from '../churn.ts';
import type { BenchGateway, Environment } from '../environment.ts';
import { type Figure, type LoweredLoad, millisecondsOf, percentile } from '../figure.ts';
import { createNumberedPods } from '../pods.ts';
import { CHANGES, Subscribers } from '../subscribers.ts';

const HEAVY =
  '{ cluster(id: "lab") { pods(first: 5000) { nodes { json events { nodes { reason } } problems { code } } } } }';

/** What one key's load costs the others, over 5,000 pods. */
export async function* neighbours(environment: Environment): AsyncGenerator<Figure | LoweredLoad> {
  await createNumberedPods(environment.kube);
  const churn = await Churn.create(environment.kube, [await environment.kube.createNamespace('churn')], 200);
  yield* openings(await environment.gateway());
  yield* besideHeavyQueries(environment, churn);
  yield* selectors(environment, churn);
}

/** Opens the subscriptions at once, with a key for each 2,000 and a socket for each 20. Returns the way to close them. */
async function openWithKeys({ key }: BenchGateway, all: Variables[]) {
  const keys = await Promise.all(Array.from({ length: Math.ceil(all.length / 2000) }, () => key()));
  const opening = keys.flatMap((client, number) =>
    Array.from({ length: 100 }, (_, socket) => all.slice(number * 2000 + socket * 20).slice(0, 20)).map((part) =>
      openAll(client, part),
    ),
  );
  const sockets = await Promise.all(opening);
  assert.deepEqual([...new Set(sockets.flatMap(({ outcomes }) => outcomes()))], ['LIVE']);
  return () => Promise.all(sockets.map(({ close }) => close()));
}

async function* openings(gateway: BenchGateway): AsyncGenerator<Figure> {
  await gateway.admin.data('{ cluster(id: "lab") { pods { totalCount } } }');
  const all = Array.from({ length: 6000 }, (_, at) => ({ kinds: ['Pod'], labelSelector: `app=web,instance=${at}` }));
  let [ms, close] = [0, async (): Promise<unknown> => undefined];
  const stallMs = await gateway.server.longestStallDuring(async () => {
    ms = await millisecondsOf(async () => {
      close = await openWithKeys(gateway, all);
    });
  });
  await close();
  yield { what: '6,000 distinct subscriptions at once, until all are LIVE', value: ms / 1000, unit: 's', atMost: 10 };
  yield { what: 'longest event-loop stall meanwhile', value: stallMs, unit: 'ms', atMost: 200 };
}

async function* besideHeavyQueries(environment: Environment, churn: Churn): AsyncGenerator<Figure> {
  const { server, key } = await environment.gateway();
  const [greedy, modest] = [await key(), await key()];
  const subscribers = new Subscribers(server.url, CHANGES, churn, [
    { token: modest.token, namespace: churn.objectOf(0)?.namespace },
  ]);
  await subscribers.connect();
  await greedy.data(HEAVY);
  const [small, health]: [number[], number[]] = [[], []];
  subscribers.restartCount();
  const load = repeatQuery(greedy, HEAVY, 8);
  const measure = async () => {
    for (let round = 0; round < 300; round++) {
      small.push(
        await millisecondsOf(() => modest.data('{ cluster(id: "lab") { pods(first: 1) { nodes { name } } } }')),
      );
      health.push(await millisecondsOf(async () => (await fetch(new URL('/healthz', server.url))).text()));
      await churn.next();
      // Longer than the window in which a stream gathers changes.
      await sleep(60);
    }
  };
  await server.cpuDuring(measure, environment.profile('heavy-queries'));
  assert(Math.min(...(await load.stop())) > 10_000_000, 'a heavy query was refused');
  assert(await subscribers.hasHeardAll(10_000), 'the subscriber missed a change');
  subscribers.drop();
  for (const [what, times] of Object.entries({
    'a small query': small,
    'a delivery': subscribers.delays,
    '/healthz': health,
  }))
    yield { what: `p99 of ${what}, beside eight heavy queries`, value: percentile(times, 99), unit: 'ms', atMost: 100 };
}

/** Each change has one subscriber. The other selectors match nothing. */
async function* selectors(environment: Environment, churn: Churn): AsyncGenerator<Figure | LoweredLoad> {
  const rate = yield* churn.warmUp(100);
  const cpuWith = async (count: number) => {
    const gateway = await environment.gateway();
    const all = Array.from({ length: count }, (_, at) => ({
      kinds: ['ConfigMap'],
      ...(at < 200
        ? { fieldSelector: `metadata.name=${churn.objectOf(at)?.name}` }
        : { labelSelector: `app=web,team=t${at}` }),
    }));
    const close = await openWithKeys(gateway, all);
    await churn.run(rate, 10);
    const cpu = await gateway.server.cpuDuring(() => churn.run(rate, 10), environment.profile(`selectors-${count}`));
    await close();
    return cpu / (10 * rate);
  };
  const [few, many] = [await cpuWith(200), await cpuWith(10_000)];
  yield { what: 'CPU for a change, with 200 distinct selectors', value: few, unit: 'µs' };
  yield { what: 'with 10,000 against that', value: many / few, unit: 'times', atMost: 1.5 };
}

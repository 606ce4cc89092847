import assert from 'node:assert/strict';
import { sleep } from '../../src/lib/wait.ts';
import { watch } from '../../test/harness/mirror.ts';
import { listenForWebhooks } from '../../test/harness/receiver.ts';
import { follow, provisionTest } from '../../test/harness/runs.ts';
import { Churn } from '../churn.ts';
import type { Environment } from '../environment.ts';
import type { Figure } from '../figure.ts';
import { CHANGES, Subscribers } from '../subscribers.ts';

const MINUTES = 10;
/** By then the code is compiled, and the journals and the cache of documents are full. */
const WARM_MINUTES = 5;

/** Ten minutes of changes, subscribers who come and go, queries, mutations, webhooks and runs. */
export async function* soak(environment: Environment): AsyncGenerator<Figure> {
  const namespace = await environment.kube.createNamespace('soak');
  const churn = await Churn.create(environment.kube, [namespace], 400);
  const { server, admin, key } = await environment.gateway();
  const [client, receiver] = [await key([namespace]), await listenForWebhooks()];
  await admin.mutate('webhookCreate', { url: receiver.url });
  const subscribers = new Subscribers(server.url, CHANGES, churn, Array(200).fill({ namespace, token: client.token }));
  let count = 0;

  async function visit(): Promise<void> {
    const labelSelector = `visit!=${++count}`;
    (await watch(client, { namespace, labelSelector }, count % 2 ? 'ws' : 'sse')).close();
    await client.data(
      `{ cluster(id: "lab") { resources(kind: "cm", labelSelector: "${labelSelector}") { nodes { id } } } }`,
    );
    await admin.mutate('envGroupSet', {
      cluster: 'lab',
      namespace: 'default',
      name: 'web',
      secrets: { N: `${count}` },
    });
    if (count % 20 > 0) return;
    const progress = follow(admin, (await provisionTest(admin)).run);
    await progress.outcome();
    assert.equal(progress.last?.run.status, 'SUCCEEDED');
  }

  const samples: { heap: number; rss: number }[] = [];
  for (let minute = 1; minute <= MINUTES; minute++) {
    subscribers.restartCount();
    await subscribers.connect();
    const writes = churn.run(50, 60);
    for (const end = Date.now() + 58_000; Date.now() < end; await sleep(100)) await visit();
    await writes;
    assert(await subscribers.hasHeardAll(10_000), 'a subscriber missed a change, or got one twice');
    samples.push({ heap: (await server.heapBytes()) / 2 ** 20, rss: await server.rssMb() });
    subscribers.drop();
  }
  receiver.stop();
  assert(receiver.received.length >= count, 'a webhook was not delivered');
  const [warm, last] = [samples[WARM_MINUTES - 1], samples.at(-1)];
  assert(warm && last);
  yield { what: 'visits: a subscription, a query and a mutation each', value: count, unit: '' };
  yield { what: `heap after minute ${WARM_MINUTES}`, value: warm.heap, unit: 'MB' };
  yield { what: `heap after minute ${MINUTES}`, value: last.heap, unit: 'MB', atMost: warm.heap * 1.1 };
  yield { what: `RSS after minute ${WARM_MINUTES}`, value: warm.rss, unit: 'MB' };
  yield { what: `RSS after minute ${MINUTES}`, value: last.rss, unit: 'MB', atMost: warm.rss * 1.1 };
}

import assert from 'node:assert/strict';
import { sleep } from '../../src/lib/wait.ts';
import { createKey } from '../../test/harness/gateway.ts';
import { listenForWebhooks } from '../../test/harness/receiver.ts';
import type { Environment } from '../environment.ts';
import { type Figure, millisecondsOf } from '../figure.ts';
import { inParallel } from '../pods.ts';

const MUTATIONS = 1500;

/** Mutations that only write to the database, eight at a time, without a webhook and with one. */
export async function* webhooks(environment: Environment): AsyncGenerator<Figure> {
  const [{ admin }, receiver] = [await environment.gateway(), await listenForWebhooks()];
  const mutate = () => inParallel(Array(MUTATIONS).fill(0), 8, () => createKey(admin, { role: 'VIEWER' }));
  await mutate();
  const without = await millisecondsOf(mutate);
  await admin.mutate('webhookCreate', { url: receiver.url });
  const withOne = await millisecondsOf(mutate);
  for (let waited = 0; receiver.received.length < MUTATIONS && waited < 600; waited++) await sleep(100);
  assert(receiver.received.length >= MUTATIONS, 'an entry was not delivered');
  receiver.stop();
  yield { what: 'mutations a second', value: (1000 * MUTATIONS) / without, unit: '' };
  yield { what: 'with a webhook, against that', value: (100 * without) / withOne, unit: '%' };
}

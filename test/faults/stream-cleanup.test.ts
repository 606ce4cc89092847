import { describe, expect, test } from 'vitest';
import { STREAM_TRANSPORTS } from '../harness/client.ts';
import { configMaps } from '../harness/config-maps.ts';
import { useFaultyLinks } from '../harness/faulty-link.ts';
import { useGateway } from '../harness/fixture.ts';
import { useLoggingPods } from '../harness/logging-pods.ts';
import { CHANGES, type ChangeBatch } from '../harness/mirror.ts';
import { LOGS } from '../harness/tail.ts';
import { openWire } from '../harness/wire.ts';

const {
  gateway,
  kube,
  cluster: lab,
} = useGateway({
  FAIRLEAD_IDLE_SECONDS: '0.1',
  FAIRLEAD_HEARTBEAT_SECONDS: '1',
  FAIRLEAD_CLUSTER_TIMEOUT_SECONDS: '3',
});
const loggingPods = useLoggingPods(kube);
const faultyLink = useFaultyLinks(gateway);

const GAUGES = ['subscriptions', 'websockets', 'reflectors', 'topics', 'feeds', 'log_followers'];

/** The names of the gauges that are not zero. */
async function stillHeld(): Promise<string[]> {
  const values = await Promise.all(GAUGES.map((name) => gateway.metric(`fairlead_${name}`)));
  return GAUGES.filter((_, index) => values[index] !== 0);
}

test('1,000 connections that drop at any moment leave no watch, upstream or feed', async () => {
  const { namespace, running } = await loggingPods();
  const web = await running('web', ['hello']);
  const kept = await openWire(gateway.admin, LOGS, { namespace, pod: 'web' }, 'ws');
  await expect.poll(stillHeld).toEqual(GAUGES);
  kept.drop();

  const cycle = async (number: number) => {
    const [query, variables] =
      number % 2
        ? [CHANGES, { namespace: number % 3 ? namespace : `empty-${number % 50}`, labelSelector: `!n${number % 7}` }]
        : [LOGS, { namespace, pod: 'web', tailLines: number % 7 }];
    const wire = await openWire(gateway.admin, query, variables, number % 4 < 2 ? 'ws' : 'sse');
    // At once, while `subscribe` is pending, or when the stream has begun and is quiet.
    if (number % 5 > 2) await wire.stream.until(() => wire.stream.last);
    else for (let turn = number % 5; turn > 0; turn--) await new Promise(setImmediate);
    wire.drop();
  };
  for (let from = 0; from < 1000; from += 20)
    await Promise.all(Array.from({ length: 20 }, (_, at) => cycle(from + at)));
  await expect.poll(stillHeld).toEqual([]);
  await expect.poll(() => web.followers).toBe(0);
});

describe.each(STREAM_TRANSPORTS)('over %s', (transport) => {
  test('a connection that drops while the cluster has not answered leaves nothing', async () => {
    const { proxy, cluster } = await faultyLink(lab);
    proxy.silence();
    const wires = await Promise.all([
      openWire(gateway.admin, CHANGES, { cluster }, transport),
      openWire(gateway.admin, LOGS, { cluster, namespace: 'default', pod: 'web' }, transport),
    ]);
    await expect.poll(() => gateway.metric('fairlead_reflectors')).toBe(2);
    for (const wire of wires) wire.drop();
    await expect.poll(stillHeld).toEqual([]);
  });

  test('a quiet stream has heartbeats, and outlives the time in which a dead peer is found', async () => {
    const maps = await configMaps(kube);
    const wire = await openWire<ChangeBatch>(gateway.admin, CHANGES, maps.variables, transport);
    await expect.poll(() => wire.beats).toBeGreaterThan(5);
    await maps.create('still-here');
    await wire.stream.until(() => wire.stream.last?.changes.length);
    wire.drop();
  });
});

test('a WebSocket that answers no ping is closed, and its streams freed', async () => {
  const wire = await openWire(gateway.admin, CHANGES, (await configMaps(kube)).variables, 'ws');
  await wire.stream.until(() => wire.stream.last);
  wire.pause();
  await expect.poll(stillHeld).toEqual([]);
  wire.drop();
});

test('an event stream whose buffers stay full is closed, and freed', async () => {
  const { namespace, running } = await loggingPods();
  const web = await running('web');
  const wire = await openWire(gateway.admin, LOGS, { namespace, pod: 'web' }, 'sse');
  await expect.poll(() => web.followers).toBe(1);
  wire.pause();
  web.write(Array(3000).fill('x'.repeat(10_000)));
  await expect.poll(stillHeld).toEqual([]);
  wire.drop();
});

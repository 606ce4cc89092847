import { describe, expect, test } from 'vitest';
import { STREAM_TRANSPORTS } from '../harness/client.ts';
import { configMaps } from '../harness/config-maps.ts';
import { useGateway } from '../harness/fixture.ts';
import { useLoggingPods } from '../harness/logging-pods.ts';
import { CHANGES, type ChangeBatch, holdings, namesHeld, watch } from '../harness/mirror.ts';
import { LOGS, type LogBatch, noticesOf, numbered, tail, textsOf } from '../harness/tail.ts';
import { openWire } from '../harness/wire.ts';

// A reader that has stopped answers no ping, and must not be taken for dead while a test runs.
const { gateway, kube } = useGateway({ FAIRLEAD_HEARTBEAT_SECONDS: '600' });
const loggingPods = useLoggingPods(kube);

/** With the data, so that a few batches fill the socket's buffers. */
const HEAVY_CHANGES = CHANGES.replace('resourceVersion', 'resourceVersion ... on ConfigMap { data }');
const PADDING = ` ${'x'.repeat(10_000)}`;
const LINES = 4000;

const numbersIn = (stream: { batches: LogBatch[] }) => textsOf(stream).map((text) => text.replace(PADDING, ''));

describe.each(STREAM_TRANSPORTS)('a client that stops reading over %s', (transport) => {
  test('delays nobody, and is owed one change for each object', async () => {
    const maps = await configMaps(kube, 'busy', 'removed');
    const wire = await openWire<ChangeBatch>(gateway.admin, HEAVY_CHANGES, maps.variables, transport);
    await wire.stream.until(() => wire.stream.last);
    wire.pause();
    const other = await watch(gateway.admin, maps.variables);
    const rounds = 60;
    for (let round = 1; round <= rounds; round++) {
      await maps.fill('busy', { text: `${round}`.padEnd(900_000) });
      await other.until(() => other.batches.length > round);
    }
    await maps.remove('removed');
    await other.until(() => namesHeld(other).length === 1);

    wire.resume();
    await wire.stream.until(() => namesHeld(wire.stream).length === 1);
    expect(holdings(wire.stream.batches)).toMatchObject(await maps.listed());
    // What the socket's buffers took, the 16 batches of its queue, and one for all the rest.
    expect(wire.stream.batches.length).toBeLessThan(rounds - 15);
    wire.drop();
  });

  /** A reader that has stopped while `LINES` lines went by, which another has had in full. */
  async function leftBehind() {
    const { namespace, running } = await loggingPods();
    const web = await running('web');
    const variables = { namespace, pod: 'web' };
    const wire = await openWire<LogBatch>(gateway.admin, LOGS, variables, transport);
    await wire.stream.until(() => wire.stream.last?.state === 'LIVE');
    wire.pause();
    const other = await tail(gateway.admin, variables);
    web.write(numbered(1, LINES).map((line) => line + PADDING));
    await other.until(() => other.last?.lines.at(-1)?.text.startsWith(`line ${LINES} `));
    expect(numbersIn(other)).toEqual(numbered(1, LINES));
    other.close();
    // The stopped reader has been let go: nothing is read or kept for it.
    await expect.poll(() => web.followers).toBe(0);
    return { web, wire, stream: wire.stream };
  }

  test('delays no log, and resumes from its cursor', async () => {
    const { web, wire, stream } = await leftBehind();
    wire.resume();
    web.write('last');
    await stream.until(() => stream.last?.lines.at(-1)?.text === 'last');
    expect([numbersIn(stream), noticesOf(stream)]).toEqual([[...numbered(1, LINES), 'last'], []]);
    wire.drop();
  });

  test('is told when the lines that it missed have been rotated away', async () => {
    const { web, wire, stream } = await leftBehind();
    web.rotate();
    web.write('last');
    wire.resume();
    await stream.until(() => stream.last?.lines.at(-1)?.text === 'last');
    const received = numbersIn(stream);
    expect([received, noticesOf(stream)]).toEqual([[...numbered(1, received.length - 1), 'last'], ['LINES_LOST']]);
    wire.drop();
  });
});

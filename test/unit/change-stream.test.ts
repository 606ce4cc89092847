import fc from 'fast-check';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import type { Cluster } from '../../src/features/clusters/cluster.ts';
import { ChangeTopic } from '../../src/features/resources/change-topic.ts';
import { BATCH_SIZE, type ChangeBatch } from '../../src/features/resources/changes.ts';
import { KINDS } from '../../src/kube/kinds.ts';
import type { KubeObject } from '../../src/kube/objects.ts';
import { Failure } from '../../src/lib/errors.ts';
import type { Feed } from '../../src/lib/feed.ts';
import { ModelServer, mirrorOf, watchOf } from '../harness/model-server.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const DOWN = new Failure('UNAVAILABLE', 'down');
const isChosen = ({ metadata }: KubeObject) => metadata.labels?.chosen === 'true';

/** A client that does only what the contract says, and notes where the stream breaks it. */
class ModelClient {
  readonly held = new Map<string, number>();
  readonly breaches: string[] = [];
  state = 'SYNCING';
  resets = 0;
  changes = 0;
  #cursor: string | undefined;
  #feed: Feed<ChangeBatch> | undefined;
  #credit = 0;
  #reading = false;

  connect(topic: ChangeTopic): void {
    const previous = this.#feed;
    if (!previous && this.#reading) return;
    void previous?.return();
    [this.#feed, this.#reading] = [undefined, true];
    void topic.subscribe(this.#cursor, 'tenant').then((feed) => {
      [this.#feed, this.#reading] = [feed, false];
      return this.read(0);
    });
  }

  /** Reads this many more batches, as they come. */
  async read(batches: number): Promise<void> {
    this.#credit += batches;
    const feed = this.#feed;
    if (this.#reading || !feed) return;
    this.#reading = true;
    for (; this.#credit > 0; this.#credit--) {
      const { done, value } = await feed.next().catch(() => ({ done: true, value: undefined }) as const);
      // A batch that was on its way when the connection dropped never arrives.
      if (done || feed !== this.#feed) return;
      this.#apply(value);
    }
    this.#reading = false;
  }

  stall(): void {
    this.#credit = 0;
  }

  #apply({ reset, changes, state, cursor }: ChangeBatch): void {
    if (reset) this.held.clear();
    const uids = new Set(changes.map(({ resource }) => resource.object.metadata.uid));
    if (uids.size < changes.length) this.breaches.push('two changes of one object');
    if (changes.length > BATCH_SIZE) this.breaches.push('an unbounded batch');
    for (const { type, resource } of changes) {
      const { uid, resourceVersion } = resource.object.metadata;
      const before = this.held.get(uid);
      if ((before === undefined) !== (type === 'ADDED')) this.breaches.push(`${type} is wrong for ${uid}`);
      if (type === 'UPDATED' && Number(resourceVersion) <= (before ?? 0)) this.breaches.push(`no news of ${uid}`);
      if (type === 'DELETED') this.held.delete(uid);
      else this.held.set(uid, Number(resourceVersion));
    }
    this.resets += Number(reset);
    this.changes += changes.length;
    [this.state, this.#cursor] = [state, cursor];
  }
}

async function startModel(clientCount: number) {
  const server = new ModelServer();
  const mirror = mirrorOf(server);
  await vi.advanceTimersByTimeAsync(100);
  // The topic only passes the cluster on.
  const describe = (object: KubeObject) => ({ cluster: {} as Cluster, kind: KINDS.ConfigMap, object });
  const topic = new ChangeTopic([{ watch: watchOf(mirror, isChosen), describe }], () => undefined);
  const clients = Array.from({ length: clientCount }, () => new ModelClient());
  for (const client of clients) client.connect(topic);
  const truth = () =>
    new Map(
      [...server.objects.values()]
        .filter(isChosen)
        .map(({ metadata }) => [metadata.uid, Number(metadata.resourceVersion)]),
    );
  return { server, topic, clients, truth, stop: () => mirror.end(DOWN) };
}

type Model = Awaited<ReturnType<typeof startModel>>;

const step = <Args extends unknown[]>(
  name: string,
  run: (model: Model, ...args: Args) => unknown,
  ...args: { [K in keyof Args]: fc.Arbitrary<Args[K]> }
) =>
  fc
    .tuple<Args>(...args)
    .map((values) => ({ run: (model: Model) => run(model, ...values), toString: () => `${name}(${values})` }));

const name = fc.constantFrom('a', 'b', 'c', 'd', 'e');
const client = fc.nat(2);
const write = step('put', ({ server }, name, chosen) => server.put(name, { chosen: `${chosen}` }), name, fc.boolean());
const wait = step('wait', (_, ms) => vi.advanceTimersByTimeAsync(ms), fc.constantFrom(1, 10, 25, 60, 60, 400, 3000));
const steps = fc.oneof(
  { weight: 6, arbitrary: write },
  { weight: 8, arbitrary: wait },
  { weight: 2, arbitrary: step('delete', ({ server }, name) => server.delete(name), name) },
  {
    weight: 2,
    arbitrary: step(
      'read',
      ({ clients }, at, count) => void clients[at]?.read(count),
      client,
      fc.constantFrom(1, 3, 1000),
    ),
  },
  { weight: 2, arbitrary: step('reconnect', ({ clients, topic }, at) => clients[at]?.connect(topic), client) },
  step('stall', ({ clients }, at) => clients[at]?.stall(), client),
  step('break', ({ server }, how) => server.break(how), fc.constantFrom('end', 'cut', 'silence', 'expire')),
  step('compact', ({ server }) => server.compact()),
  step('elsewhere', ({ server }) => server.writeElsewhere()),
  step('outage', setOutage, fc.boolean()),
  step('flood', flood, fc.boolean()),
  step('trickle', trickle, name),
);

function setOutage({ server }: Model, down: boolean): void {
  server.refusal = down ? DOWN : undefined;
  if (down) server.break('cut');
}

/** More than fits in a batch or a page. */
function flood({ server }: Model, chosen: boolean): void {
  for (let index = 0; index < BATCH_SIZE + 20; index++) server.put(`bulk-${index}`, { chosen: `${chosen}` });
}

/** More batches than a feed queues. */
async function trickle({ server }: Model, name: string): Promise<void> {
  for (let index = 0; index < 20; index++) {
    server.put(name, { chosen: `${index % 7 !== 3}` });
    await vi.advanceTimersByTimeAsync(60);
  }
}

async function settle(model: Model): Promise<void> {
  setOutage(model, false);
  for (const each of model.clients) void each.read(1_000_000);
  await vi.advanceTimersByTimeAsync(30_000);
}

test('a client that follows the contract ends up with what the server has, whatever happens on the way', async () => {
  const property = fc.asyncProperty(fc.array(steps, { maxLength: 80, size: 'max' }), async (history) => {
    const model = await startModel(3);
    for (const each of history) await each.run(model);
    await settle(model);
    const expected = { state: 'LIVE', breaches: [], held: [...model.truth()].sort() };
    for (const { state, breaches, held } of model.clients)
      expect({ state, breaches, held: [...held].sort() }).toEqual(expected);
    model.stop();
  });
  await fc.assert(property, { seed: 20_251_225, numRuns: 300 });
});

test('a reader that has stopped is owed one change for each object, and its queue', async () => {
  const model = await startModel(1);
  for (let round = 0; round < 50; round++) await trickle(model, 'a');
  await settle(model);
  expect(model.clients[0]).toMatchObject({ changes: 17, resets: 1, held: model.truth() });
});

test.each([
  [
    'more than 10,000 changes',
    async (model: Model) => {
      for (let round = 0; round < 20; round++) {
        flood(model, true);
        await vi.advanceTimersByTimeAsync(1000);
      }
    },
  ],
  [
    'more than five minutes',
    async (model: Model) => {
      await trickle(model, 'a');
      await vi.advanceTimersByTimeAsync(5 * 60_000);
      await trickle(model, 'b');
    },
  ],
])('a cursor that is behind by %s gives a reset', async (_, fallBehind) => {
  const model = await startModel(1);
  const [reader] = model.clients;
  void reader?.read(1);
  await fallBehind(model);
  reader?.connect(model.topic);
  await settle(model);
  expect(reader).toMatchObject({ resets: 2, breaches: [], held: model.truth() });
});

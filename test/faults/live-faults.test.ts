import fc from 'fast-check';
import { afterAll, afterEach, beforeAll, expect, inject, test } from 'vitest';
import { Kube, kubeconfigFor, uniqueName } from '../../lab/kube.ts';
import { startProxy } from '../../lab/proxy.ts';
import type { Client } from '../harness/client.ts';
import { configMaps } from '../harness/config-maps.ts';
import { TestGateway } from '../harness/gateway.ts';
import { FORMS, inLab, Live, mapsIn } from '../harness/live.ts';
import { inDatabase, startSharedPostgres } from '../harness/postgres.ts';
import { openWire } from '../harness/wire.ts';

// Live queries are opened on `reading`, while `writing` is another replica.
const plane = inject('cluster');
const [kube, link, database] = [new Kube(plane), await startProxy(plane.port), await startSharedPostgres()];
const settings = { ...database.settings, FAIRLEAD_DATABASE_TIMEOUT_SECONDS: '3', FAIRLEAD_HEARTBEAT_SECONDS: '600' };
const [reading, writing] = [new TestGateway(settings), new TestGateway(settings)];

beforeAll(async () => {
  await Promise.all([reading.start(), writing.start()]);
  await writing.register('lab', kubeconfigFor({ ...plane, server: `https://127.0.0.1:${link.port}` }));
});
afterEach(async () => {
  for (const proxy of [link, database.proxy]) proxy.heal();
  for (const { admin } of [reading, writing]) await expect.poll(() => admin.code('{ project { id } }')).toBe('OK');
});
afterAll(async () => {
  await Promise.all([reading.stop(), writing.stop(), link.stop()]);
  await database.stop();
});

const untilShows = (live: Live, text: string) => expect.poll(() => live.text).toContain(text);
const addProject = (name: string) =>
  inDatabase(database.dataDir, `insert into projects (id, name) values ('prj_${name}', '${name}')`);

test("in a cluster's outage its fields are null, or with allowStale keep their data, and then they come back", async () => {
  const maps = await configMaps(kube, 'before');
  const fields = inLab(`version status { state } ${mapsIn(maps.namespace)}`);
  const [strict, lenient] = [
    await Live.open(reading.admin, fields),
    await Live.open(reading.admin, fields, { args: 'allowStale: true' }),
  ];
  const kept = lenient.text.replace('CONNECTED', 'UNREACHABLE');
  link.refuse();
  await maps.create('during');
  const unavailable = { extensions: { code: 'UNAVAILABLE' } };
  await expect
    .poll(() => strict.last)
    .toMatchObject({
      data: { cluster: { version: null, status: { state: 'UNREACHABLE' }, resources: null } },
      errors: [unavailable, unavailable],
    });
  await expect.poll(() => lenient.text).toBe(kept);
  link.heal();
  for (const live of [strict, lenient]) {
    await expect
      .poll(() => live.last)
      .toMatchObject({ data: { cluster: { version: expect.any(String), resources: { totalCount: 2 } } } });
    await live.untilExact();
  }
  expect(lenient.results.filter(({ errors }) => errors)).toEqual([]);
});

test("in the database's outage rows are UNAVAILABLE, and then they come back with what was written meanwhile", async () => {
  const live = await Live.open(reading.admin, 'projects { nodes { name } }', { form: 'subscription' });
  database.proxy.refuse();
  await untilShows(live, 'UNAVAILABLE');
  await live.untilExact();
  await addProject('meanwhile');
  database.proxy.heal();
  await untilShows(live, 'meanwhile');
});

test('a LISTEN connection that goes silent is replaced, and nothing is missed', async () => {
  const live = await Live.open(reading.admin, 'projects { nodes { name } }');
  const listening = () => inDatabase(database.dataDir, "select pid from pg_stat_activity where query ilike 'listen%'");
  await expect.poll(listening).toHaveLength(2);
  const listeners = await listening();
  // A stopped backend keeps its connection open, and passes nothing on.
  for (const { pid } of listeners) process.kill(Number(pid), 'SIGSTOP');
  try {
    await addProject('unheard');
    await untilShows(live, 'unheard');
  } finally {
    for (const { pid } of listeners) process.kill(Number(pid), 'SIGCONT');
  }
});

test.each(['ws', 'sse'] as const)(
  'a client that stops reading over %s delays nobody, and is owed only the latest result',
  async (transport) => {
    const maps = await configMaps(kube, 'busy');
    const query = `subscription { live { ${inLab(mapsIn(maps.namespace, 'nodes { json(path: "/data/text") }'))} } }`;
    const [wire, other] = [await openWire(reading.admin, query, {}, transport), reading.admin.subscribe(query)];
    await Promise.all([wire.stream, other].map((stream) => stream.until(() => stream.last)));
    wire.pause();
    const rounds = 30;
    for (let round = 1; round <= rounds; round++) {
      await maps.fill('busy', { text: `round ${round}.`.padEnd(900_000) });
      await other.until(() => other.batches.length > round);
    }
    wire.resume();
    await wire.stream.until(() => JSON.stringify(wire.stream.last).includes(`round ${rounds}.`));
    // What the socket's buffers took, and one more.
    expect(wire.stream.batches.length).toBeLessThan(rounds - 10);
    wire.drop();
    other.close();
  },
);

test('through random writes and faults, each of many random live queries ends up as the same query answers', async () => {
  const [namespaces, project] = [
    [await kube.createNamespace('model'), await kube.createNamespace('model')],
    uniqueName('model'),
  ];
  await writing.admin.mutate('projectCreate', { name: project });
  const cluster = await writing.register(
    'own',
    kubeconfigFor({ ...plane, server: `https://127.0.0.1:${link.port}` }),
    project,
  );
  const clients: Client[] = [reading.admin];
  for (const scope of [namespaces, namespaces.slice(1)])
    clients.push(reading.client((await writing.key({ role: 'ADMIN', project, namespaces: scope })).token));

  const [namespace, name, app] = [
    fc.constantFrom(...namespaces),
    fc.constantFrom('a', 'b', 'c'),
    fc.constantFrom('web', 'db'),
  ];
  const podFields = fc.subarray(['status', 'labels', 'health { state }', 'problems { code }', 'owner { name }'], {
    minLength: 1,
  });
  const selector = fc.constantFrom('', 'app=web', 'app!=db', 'app in (web,db)');
  const part = fc
    .tuple(namespace, name, selector, podFields, fc.integer({ min: 1, max: 3 }))
    .chain(([ns, one, labels, of, first]) => {
      const [pods, page] = [
        `{ totalCount pageInfo { hasNextPage endCursor } nodes { name ${of.join(' ')} } }`,
        `labelSelector: "${labels}", first: ${first}`,
      ];
      const named = (kind: string, fields: string) =>
        `resource(kind: "${kind}", namespace: "${ns}", name: "${one}") { id ... on ${kind} { ${fields} } }`;
      return fc.constantFrom(
        ...[
          `pods(namespace: "${ns}", ${page}) ${pods}`,
          mapsIn(ns, 'totalCount edges { cursor node { name labels } }', page),
          named('Pod', of.join(' ')),
          named('Service', `pods ${pods}`),
          `envGroups(namespace: "${ns}") { nodes { name variables secretKeys } }`,
        ].map((fields) => inLab(fields, cluster)),
        `project(id: "${project}") { activity(first: ${first}) { totalCount nodes { type } } }`,
        `project(id: "${project}") { apiKeys { nodes { name role revokedAt } } }`,
      );
    });
  const query = fc.record({
    parts: fc.array(part, { minLength: 1, maxLength: 3 }),
    client: fc.constantFrom(0, 1, 2),
    options: fc.record({
      form: fc.constantFrom(...FORMS),
      transport: fc.constantFrom('ws', 'sse'),
      patches: fc.boolean(),
    }),
  });

  const path = (ns: string, plural: string, one: string) => `/api/v1/namespaces/${ns}/${plural}/${one}`;
  const apply = (ns: string, plural: string, kind: string, one: string, labels: object, rest: object = {}) =>
    kube.patch(path(ns, plural, one), { apiVersion: 'v1', kind, metadata: { name: one, labels }, ...rest }, 'apply');
  const pod = { spec: { containers: [{ name: 'main', image: 'none' }], schedulerName: 'nobody' } };
  // A mutation may meet a fault, and may or may not take effect.
  const steps: Record<string, (ns: string, one: string, app: string) => unknown> = {
    pod: (ns, one, app) => apply(ns, 'pods', 'Pod', one, { app }, pod),
    async status(ns, one, app) {
      await apply(ns, 'pods', 'Pod', one, { app }, pod);
      const conditions = [
        { type: 'PodScheduled', status: app === 'web' ? 'False' : 'True', reason: 'Unschedulable', message: one },
      ];
      await kube.patch(`${path(ns, 'pods', one)}/status`, { status: { conditions } });
    },
    service: (ns, one, app) =>
      apply(ns, 'services', 'Service', one, {}, { spec: { clusterIP: 'None', selector: { app } } }),
    map: (ns, one, app) => apply(ns, 'configmaps', 'ConfigMap', one, { app }),
    remove: (ns, one, app) => kube.deleteIfPossible(path(ns, app === 'web' ? 'pods' : 'configmaps', one)),
    group: (ns, one, app) =>
      (app === 'web' ? reading : writing).admin.failure('envGroupSet', {
        cluster,
        namespace: ns,
        name: `group-${one}`,
        variables: { [app]: one },
      }),
    key: (ns, one) => writing.admin.failure('apiKeyCreate', { project, name: one, role: 'VIEWER', namespaces: [ns] }),
  };
  const faults: Record<string, () => unknown> = {
    none: () => undefined,
    cutCluster: link.cut,
    refuseCluster: link.refuse,
    cutDatabase: database.proxy.cut,
  };
  const step = fc.tuple(fc.constantFrom(...Object.keys(steps)), namespace, name, app);
  const round = fc.record({
    opened: fc.array(query, { minLength: 3, maxLength: 3 }),
    writes: fc.array(step, { minLength: 14, maxLength: 14 }),
  });

  const open: Live[] = [];
  for (const [at, { opened, writes }] of fc.sample(round, { seed: 20_261_229, numRuns: 8 }).entries()) {
    for (const { parts, client, options } of opened)
      open.push(
        new Live(clients[client] ?? reading.admin, parts.map((each, index) => `p${index}: ${each}`).join(' '), options),
      );
    // Signed in before a fault, during which a key that is not yet known would be refused.
    await expect.poll(() => open.every(({ results }) => results.length > 0)).toBe(true);
    for (const [index, [kind, ...args]] of writes.entries()) {
      if (index === 7) Object.values(faults)[at % 4]?.();
      await steps[kind]?.(...args);
    }
    link.heal();
    await expect.poll(() => open.filter(({ text }) => text.includes('UNAVAILABLE'))).toEqual([]);
    for (const live of open) await live.untilExact();
  }
  const repeats = open.flatMap(({ results }) =>
    results.filter((result, at) => JSON.stringify(result) === JSON.stringify(results[at - 1])),
  );
  expect(repeats).toEqual([]);
  // How many results there are depends on timing, but that a query changed at all does not.
  expect(open.filter(({ results }) => results.length > 1).length).toBeGreaterThan(open.length / 2);
}, 300_000);

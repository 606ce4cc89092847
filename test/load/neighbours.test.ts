import { expect, inject, onTestFinished, test } from 'vitest';
import { Kube, kubeconfigFor } from '../../lab/kube.ts';
import { configMaps } from '../harness/config-maps.ts';
import { configMap, Deployer, plain } from '../harness/deploys.ts';
import { openAll, repeatQuery } from '../harness/load.ts';
import { CHANGES, holdings, watch } from '../harness/mirror.ts';
import { largeMaps, partnerNamespaces, startStuckDeploy, times, twoProjects } from '../harness/neighbours.ts';
import { GatewayProcess } from '../harness/process.ts';

const cluster = inject('cluster');
const kube = new Kube(cluster);

test("with a heap of 512 MB and all of a neighbour's loads at once, a subscriber stays LIVE and exact, and a deploy succeeds", async () => {
  const gateway = await new GatewayProcess({
    NODE_OPTIONS: '--max-old-space-size=512',
    FAIRLEAD_LOG_LEVEL: 'warn',
    FAIRLEAD_PATIENCE_SECONDS: '3600',
    FAIRLEAD_MAX_BACKLOG_SECONDS: '3600',
  }).start();
  const { greedy, modest } = await twoProjects(gateway.admin);
  const [large, crowded, own] = [await largeMaps(20), await configMaps(kube), await configMaps(kube, 'first')];
  for (let at = 0; at < 500; at += 20)
    await Promise.all(times(20, (more) => crowded.create(`map-${at + more}`, { number: `${at + more}` })));
  const namespaces = await partnerNamespaces(3);
  const bystander = await modest({ role: 'DEVELOPER' });
  const stream = await watch(bystander, own.variables);

  const fields = 'json again: json events { totalCount } cluster { name }';
  const lists = [large, crowded].map(
    ({ namespace }, at) =>
      `list${at}: resources(kind: "cm", namespace: "${namespace}", first: 5000) { nodes { ${fields} } }`,
  );
  const queries = repeatQuery(await greedy(), `{ cluster(id: "lab") { ${lists} } }`, 8);
  const open = async (all: Record<string, unknown>[], key = greedy()) => {
    const opened = await openAll(await key, all);
    onTestFinished(opened.close);
    return opened.outcomes();
  };
  const selectors = (key: number) =>
    times(2000, (at) => ({ kinds: ['cm'], namespace: crowded.namespace, labelSelector: `number=${at},key!=${key}` }));
  const kinds = ['sa', 'pods', 'services', 'secrets', 'jobs', 'deployments', 'pvc', 'ingresses', 'cronjobs'];
  // Each registration has mirrors of its own, so these fill the heap with few objects in etcd.
  const hoard = async (name: string) => {
    const owner = await greedy({ role: 'ADMIN' });
    await owner.mutate('clusterRegister', { name, kubeconfig: kubeconfigFor(cluster) });
    const hoarding = owner.subscribe<{ state: string }>(CHANGES, { ...large.variables, cluster: name });
    await hoarding.until(() => hoarding.ended || hoarding.last?.state === 'LIVE');
    return hoarding;
  };
  const partner = await greedy({ role: 'DEVELOPER', namespaces });
  const runs = async () => {
    const answers: string[] = [];
    for (let at = 0; at < 30; at++) answers.push(await startStuckDeploy(partner, namespaces, at));
    return answers.filter((answer) => answer === 'it was accepted').length;
  };
  const loads = Promise.all([
    Promise.all(times(3, (key) => open(selectors(key)))),
    open(times(30, (at) => ({ kinds: ['cm'], labelSelector: `${'a=b,'.repeat(975_000)}c=${at}` }))),
    open(
      kinds.map((kind) => ({ kinds: [kind] })),
      greedy({ role: 'VIEWER', namespaces: times(60, (at) => `absent-${at}`) }),
    ),
    Promise.all(times(14, (at) => hoard(`copy-${at}`))),
    runs(),
  ]);

  const deployer = new Deployer(kube, bystander, own.namespace);
  let isLoading = true;
  const [[distinct, huge, wide, hoards, accepted]] = await Promise.all([
    loads.finally(() => {
      isLoading = false;
    }),
    (async () => {
      for (let round = 0; isLoading; round++)
        await deployer.succeed([plain(configMap(`deployed-${round % 5}`, { round: `${round}` }))]);
    })(),
  ]);
  await deployer.succeed([plain(configMap('last'))]);
  expect(Math.max(...(await queries.stop()))).toBeGreaterThan(40_000_000);

  const refusal = expect.stringMatching(/FAIRLEAD_MAX_|a selector has at most/);
  expect({ distinct, huge, wide, accepted }).toEqual({
    distinct: times(3, () => ['LIVE']),
    huge: huge.map(() => refusal),
    wide: ['LIVE'],
    accepted: 25,
  });
  expect(hoards.flatMap(({ errors }) => errors.map(({ message }) => message))).toContainEqual(
    expect.stringContaining('FAIRLEAD_MAX_MIRROR_BYTES'),
  );
  await expect.poll(() => holdings(stream.batches)).toMatchObject(await own.listed());
  expect([stream.ended, stream.batches.filter(({ state }) => state !== 'LIVE')]).toEqual([false, []]);
  expect(gateway.cli.output.stdout).not.toMatch(/lease|"level":"error"/);
});

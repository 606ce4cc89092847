import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { kubeconfigFor } from '../../lab/kube.ts';
import { startProxy } from '../../lab/proxy.ts';
import type { KubeObject } from '../../src/kube/objects.ts';
import {
  alertEntries,
  alertHistory,
  chatTexts,
  createProject,
  installGadgets,
  QUICK_ALERTS,
  setRule,
  untilHistory,
} from '../harness/alerts.ts';
import type { Client } from '../harness/client.ts';
import { allExamples, errorsOf } from '../harness/examples.ts';
import { useGateway } from '../harness/fixture.ts';
import { StandInIssuer } from '../harness/issuer.ts';
import { Live } from '../harness/live.ts';
import { createBareNode } from '../harness/nodes.ts';
import { podStatus } from '../harness/pods.ts';
import { inDatabase } from '../harness/postgres.ts';
import { bind, rule } from '../harness/rbac.ts';
import { startReceiver } from '../harness/receiver.ts';
import { Workloads } from '../harness/workloads.ts';

const { gateway, kube, cluster } = useGateway(
  { FAIRLEAD_CLUSTER_TIMEOUT_SECONDS: '600' },
  { ...QUICK_ALERTS, chatWindowMs: 1000 },
);

/** The ADMIN of a new project, whose cluster goes with the test. */
async function newProject(server = cluster.server, name = 'own') {
  const project = await createProject(gateway.admin, kubeconfigFor({ ...cluster, server }), name);
  onTestFinished(async () => void (await gateway.admin.failure('clusterRemove', { cluster: `${project}/${name}` })));
  return Object.assign(await gateway.key({ role: 'ADMIN', project }), { project });
}

async function addChat(admin: Client) {
  const { url, received } = await startReceiver();
  await admin.mutate('webhookCreate', { url, format: 'SLACK', types: ['alert.*'] });
  return () => chatTexts(received);
}

/** A Deployment `web` of one pod, whose status the test writes. */
async function newDeployment(admin: Client) {
  const node = await createBareNode(kube);
  const at = new Workloads(kube, admin, node.namespace);
  await at.run('Deployment', 'web', node.podSpec);
  const { name: pod } = await vi.waitUntil(async () => (await at.pods('web'))[0], { timeout: 60_000 });
  return { ...node, pod, set: (status: object) => node.setStatus(pod, status) };
}

/** Running and ready, `seconds` after a restart. */
function restarted(seconds: number) {
  const status = podStatus('ready', 1);
  const running = { startedAt: new Date(Date.now() - seconds * 1000).toISOString() };
  const lastState = { terminated: { exitCode: 1 } };
  return {
    ...status,
    containerStatuses: status.containerStatuses.map((each) => ({ ...each, state: { running }, lastState })),
  };
}

const alertsOf = async (client: Client, filter = '{}') =>
  (
    await client.data<{ project: { alerts: { nodes: { name: string }[] } } }>(
      `{ project { alerts(filter: ${filter}) { nodes { name } } } }`,
    )
  ).project.alerts.nodes
    .map(({ name }) => name)
    .sort();

test('a crash loop fires once with its cause, holds while it looks sound, and resolves once it has stayed up', async () => {
  const admin = await newProject();
  const [chat, web] = [await addChat(admin), await newDeployment(admin)];
  const { namespace } = web;
  await setRule(admin, { kinds: ['deploy', 'Pod'], namespaces: [namespace], labelSelector: 'app!=other' });
  const live = await Live.open(
    admin,
    'project { alerts { nodes { state rule kind name namespace cluster { name } resource { name } problems { code hint pod } } } }',
  );
  const ofWeb = async () => (await alertHistory(admin)).filter((each) => each.endsWith(' web'));

  await web.set(podStatus('crashing', 1));
  await expect.poll(() => chat().join()).toContain(`Deployment ${namespace}/web`);
  expect(chat().join()).toContain('• container "main" keeps exiting with code 1. Its logs should say why.');
  const problem = { code: 'CRASH_LOOP', hint: 'Its logs should say why.', pod: web.pod };
  expect((await alertEntries(admin)).find(({ data }) => data.name === 'web')).toMatchObject({
    type: 'alert.firing',
    namespace,
    clusterId: expect.stringMatching(/^cls_/),
    data: { rule: 'rule', cluster: 'own', kind: 'Deployment', problems: [problem] },
  });
  const shown = {
    state: 'FIRING',
    rule: 'rule',
    kind: 'Deployment',
    name: 'web',
    namespace,
    cluster: { name: 'own' },
    resource: { name: 'web' },
    problems: [problem],
  };
  await expect.poll(() => live.text).toContain(JSON.stringify(shown));

  // Another object fires and resolves meanwhile, which shows that the time to resolve has passed.
  await web.set(restarted(1));
  await expect
    .poll(() => new Workloads(kube, gateway.admin, namespace).health('Deployment', 'web'))
    .toMatchObject({ state: 'HEALTHY' });
  await web.addPod('clock');
  await web.setStatus('clock', { phase: 'Failed' });
  await expect.poll(() => alertHistory(admin)).toContain('firing clock');
  await kube.delete(`${web.pods}/clock`);
  await expect.poll(() => alertHistory(admin)).toContain('resolved clock');
  expect(await alertsOf(admin, '{state: FIRING}')).toEqual(['web', web.pod]);

  await web.set(podStatus('crashing', 2));
  await web.set(restarted(3600));
  await expect.poll(ofWeb).toEqual(['firing web', 'resolved web']);
  await expect.poll(() => live.text).toContain(JSON.stringify({ ...shown, state: 'RESOLVED' }));
  await expect.poll(() => chat().join()).toMatch(/Resolved in cluster own \(rule "rule"\)[^\n]*Deployment/);
});

test('an object fires only once it has matched for forSeconds, and again after it has resolved', async () => {
  const [admin, gadgets] = await Promise.all([newProject(), installGadgets(kube)]);
  await setRule(admin, { kinds: gadgets.kinds }, { forSeconds: 2 });
  await gadgets.fail('brief');
  await gadgets.mend('brief');
  const failedAt = Date.now();
  await gadgets.fail('lasting');
  await untilHistory(admin, 'firing lasting');
  const [entry] = await alertEntries(admin);
  expect(Date.parse(entry?.occurredAt ?? '') - failedAt).toBeGreaterThanOrEqual(1900);
  expect(entry?.data).toMatchObject({ message: expect.stringContaining('it is jammed'), problems: [] });

  await setRule(admin, { kinds: gadgets.kinds });
  await gadgets.delete('lasting');
  await untilHistory(admin, 'firing lasting', 'resolved lasting');
  await gadgets.fail('lasting');
  await untilHistory(admin, 'firing lasting', 'resolved lasting', 'firing lasting');
  const recreated = { resource: { name: 'lasting' } };
  expect(await admin.data('{ project { alerts { nodes { resource { name } } } } }')).toEqual({
    project: { alerts: { nodes: [recreated, recreated] } },
  });
});

test('a changed rule keeps the alerts that still match, a deleted one resolves all, and old alerts are pruned', async () => {
  const [admin, gadgets] = await Promise.all([newProject(), installGadgets(kube)]);
  for (const name of ['kept', 'left']) await gadgets.fail(name);
  const id = await setRule(admin, { kinds: gadgets.kinds });
  await untilHistory(admin, 'firing kept', 'firing left');
  expect(await setRule(admin, { kinds: gadgets.kinds, text: 'kept' })).toBe(id);
  await untilHistory(admin, 'firing kept', 'firing left', 'resolved left');

  await inDatabase(
    gateway.dataDir,
    `update alerts set fired_at = '2001-01-01', resolved_at = resolved_at - interval '91 days' where rule_id = '${id}'`,
  );
  await gateway.shutDown();
  await gateway.start();
  await expect.poll(() => alertsOf(admin)).toEqual(['kept']);

  await admin.mutate('alertRuleDelete', { alertRule: id });
  await untilHistory(admin, 'firing kept', 'firing left', 'resolved left', 'resolved kept');
  expect(await admin.data('{ project { alertRules { totalCount } } }')).toEqual({
    project: { alertRules: { totalCount: 0 } },
  });
});

test('a cluster that stays out of reach is reported once, resolves nothing meanwhile, and is reported back', async () => {
  const proxy = await startProxy(cluster.port);
  onTestFinished(() => proxy.stop());
  const [admin, gadgets] = await Promise.all([newProject(`https://127.0.0.1:${proxy.port}`), installGadgets(kube)]);
  for (const name of ['broken', 'mended']) await gadgets.fail(name);
  await setRule(admin, { kinds: gadgets.kinds });
  const before = ['firing broken', 'firing mended'];
  await untilHistory(admin, ...before);

  proxy.refuse();
  await gadgets.mend('mended');
  await untilHistory(admin, ...before, 'unreachable');
  expect((await alertEntries(admin)).at(-1)).toMatchObject({
    namespace: null,
    data: { cluster: 'own', state: 'UNREACHABLE' },
  });
  const { warnings } = await admin.mutate<{ warnings: string[] }>(
    'alertRuleSet',
    { name: 'rule', filter: { kinds: gadgets.kinds } },
    'warnings',
  );
  expect(warnings).toEqual([expect.stringContaining('Cluster "own" is out of reach')]);

  // A gateway that starts during the outage has no mirror at all.
  await gateway.shutDown();
  const logged = gateway.logged.length;
  await gateway.start();
  await expect.poll(() => gateway.logged.slice(logged).join()).toContain('could not evaluate all of an alert rule');
  expect(await alertHistory(admin)).toEqual([...before, 'unreachable']);

  proxy.heal();
  await expect
    .poll(async () => (await alertHistory(admin)).slice(2).sort())
    .toEqual(['recovered', 'resolved mended', 'unreachable']);
  expect(await alertsOf(admin, '{state: FIRING}')).toEqual(['broken']);
});

test('a cluster without a rule is reported too, also if it rejects the credentials', async () => {
  const project = await createProject(gateway.admin, kubeconfigFor({ ...cluster, token: 'no-such-token' }));
  const admin = await gateway.key({ role: 'ADMIN', project });
  await untilHistory(admin, 'unreachable');
  expect(await alertEntries(admin)).toMatchObject([{ data: { state: 'UNAUTHORIZED' } }]);
  await admin.mutate('clusterUpdate', { cluster: 'own', kubeconfig: kubeconfigFor(cluster) });
  await untilHistory(admin, 'unreachable', 'recovered');
});

test('500 objects that fail at once each have an entry, and a few chat messages name them all as plain text', async () => {
  const [admin, gadgets] = await Promise.all([newProject(), installGadgets(kube)]);
  const chat = await addChat(admin);
  const names = Array.from({ length: 500 }, (_, index) => `gadget-${index}`);
  for (let from = 0; from < names.length; from += 25)
    await Promise.all(
      names
        .slice(from, from + 25)
        .map((name) => gadgets.fail(name, { message: '<!channel> see <https://a.example|this>' })),
    );
  const setAt = Date.now();
  await setRule(admin, { kinds: gadgets.kinds });
  const named = () =>
    chat()
      .join()
      .match(/gadget-\d+/g) ?? [];
  await expect.poll(() => named().length, { timeout: 100_000, interval: 200 }).toBe(500);
  expect(named().sort()).toEqual(names.sort());
  expect(await alertHistory(admin)).toHaveLength(500);
  // A message goes out at most once a second here, however slowly the entries are written.
  expect(chat().length).toBeLessThanOrEqual(2 + (Date.now() - setAt) / 1000);
  expect(chat()[0]).toContain('&lt;!channel&gt; see &lt;https:\u200b//a.example|this&gt;');
});

test("under a cluster's own RBAC, an alert and its entry are shown only to a person who may list all that they tell of", async () => {
  const admin = await newProject();
  const web = await newDeployment(admin);
  const issuer = await (await new StandInIssuer().start()).addTo(gateway.admin);
  onTestFinished(() => issuer.stop());
  const person = async (user: string, rules: Parameters<typeof bind>[2]) => {
    await issuer.grant(gateway.admin, { user, role: 'VIEWER', project: admin.project });
    await bind(kube, { kind: 'User', name: `${issuer.name}:${user}` }, rules, web.namespace);
    return gateway.client(await issuer.token({ sub: user }));
  };
  const [deployments, pods] = [rule('list', 'deployments', 'apps'), rule('list', 'pods')];
  const people = [
    await person('deployments', [deployments]),
    await person('pods', [pods]),
    await person('both', [deployments, pods]),
  ];
  await admin.mutate('clusterUpdate', { cluster: 'own', authorization: 'KUBERNETES' });
  await web.set(podStatus('crashing', 1));
  await setRule(admin, { kinds: ['Deployment', 'Pod'], namespaces: [web.namespace] });

  await expect.poll(() => Promise.all(people.map((each) => alertsOf(each)))).toEqual([[], [web.pod], ['web', web.pod]]);
  const histories = await Promise.all(people.map(alertHistory));
  expect(histories.map((each) => each.sort())).toEqual([
    [],
    [`firing ${web.pod}`],
    ['firing web', `firing ${web.pod}`],
  ]);

  // Only an Event says why this one does not start.
  await web.addPod('mounting');
  const { metadata } = await kube.get<KubeObject>(`${web.pods}/mounting`);
  await kube.post(`/api/v1/namespaces/${web.namespace}/events`, {
    metadata: { name: 'mount' },
    involvedObject: { kind: 'Pod', namespace: web.namespace, name: 'mounting', uid: metadata.uid },
    reason: 'FailedMount',
    message: 'MountVolume.SetUp failed for volume "data"',
  });
  await web.setStatus('mounting', podStatus('starting'));
  await setRule(admin, { kinds: ['Pod'], namespaces: [web.namespace], health: ['PROGRESSING'] }, { name: 'slow' });
  const readers = [...people, await person('events', [pods, rule('list', 'events')])];
  await expect
    .poll(() => Promise.all(readers.map((each) => alertsOf(each, '{rule: "slow"}'))))
    .toEqual([[], [], [], ['mounting']]);
});

describe('a rule', () => {
  test('is read back with its defaults, and with its clusters by id', async () => {
    const admin = await newProject();
    const { cluster: own } = await admin.data<{ cluster: { id: string } }>('{ cluster(id: "own") { id } }');
    const filter = { project: admin.project, kinds: ['cj'], clusters: ['own'], namespaces: ['none'], text: null };
    await gateway.admin.mutate('alertRuleSet', { name: 'jobs', filter });
    expect(
      await admin.data(
        '{ project { alertRules { nodes { name forSeconds filter { kinds clusters namespaces text health } } } } }',
      ),
    ).toEqual({
      project: {
        alertRules: {
          nodes: [
            {
              name: 'jobs',
              forSeconds: 60,
              filter: { kinds: ['cj'], clusters: [own.id], namespaces: ['none'], text: null, health: ['DEGRADED'] },
            },
          ],
        },
      },
    });
  });

  test('that could not work is refused with the cause, and nothing is stored', async () => {
    const admin = await newProject();
    const many = Array.from({ length: 201 }, (_, index) => `n${index}`);
    const cases: [filter: object, more: object, error: RegExp][] = [
      [{ kinds: ['Deploymnet'] }, {}, /^INVALID_INPUT: filter.kinds: no cluster has a kind "Deploymnet"/],
      [{ kinds: [] }, {}, /^INVALID_INPUT: filter.kinds: the list is empty/],
      [{ health: [] }, {}, /^INVALID_INPUT: filter.health: the list is empty/],
      [{ labelSelector: 'a in (' }, {}, /^INVALID_INPUT: filter.labelSelector/],
      [{ text: 'a\0' }, {}, /^INVALID_INPUT: filter.text: it holds a control character/],
      [{ clusters: ['lab'] }, {}, /^NOT_FOUND: there is no cluster "lab"/],
      [{ project: 'default' }, { project: admin.project }, /^INVALID_INPUT: filter.project/],
      [{ namespaces: many }, {}, /^LIMIT_EXCEEDED: a rule's kinds times its namespaces may come to 200/],
      [{}, { forSeconds: -1 }, /^INVALID_INPUT: forSeconds: expected 0 to 86400/],
      [{}, { name: '' }, /^INVALID_INPUT: name/],
    ];
    for (const [filter, more, error] of cases)
      expect(
        await admin.failure('alertRuleSet', { name: 'bad', filter: { kinds: ['cj'], ...filter }, ...more }),
      ).toMatch(error);
    expect(await admin.data('{ project { alertRules { totalCount } } }')).toEqual({
      project: { alertRules: { totalCount: 0 } },
    });
  });

  test("past a project's fifty is refused, while one of those can still be changed", async () => {
    const admin = await newProject();
    await admin.mutate('clusterRemove', { cluster: 'own' });
    const set = (name: string) => admin.failure('alertRuleSet', { name, filter: { kinds: ['Pod'] } });
    const outcomes = await Promise.all(Array.from({ length: 51 }, (_, index) => set(`rule-${index}`)));
    expect(outcomes.filter((each) => each !== 'OK')).toEqual(['LIMIT_EXCEEDED: a project has at most 50 alert rules']);
    expect(await set(`rule-${outcomes.indexOf('OK')}`)).toBe('OK');
  });
});

test("the manual's examples of alerts and webhooks run", async () => {
  const [admin, receiver] = [await newProject(cluster.server, 'demo'), await startReceiver()];
  const examples = allExamples().filter(({ place }) => /^docs\/(alerts|activity)\.md/.test(place));
  expect(examples.length).toBeGreaterThan(5);
  for (const { place, text } of examples)
    expect(await errorsOf(admin, text.replaceAll('https://hooks.invalid', receiver.url)), place).toEqual([]);
});

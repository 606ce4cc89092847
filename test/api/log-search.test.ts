import { describe, expect, test } from 'vitest';
import { useGateway } from '../harness/fixture.ts';
import { StandInIssuer } from '../harness/issuer.ts';
import { ownedBy, useLoggingPods } from '../harness/logging-pods.ts';
import { bind, rule } from '../harness/rbac.ts';
import { LOG_SEARCH, LOGS, numbered, searchLogs, tail, textsOf } from '../harness/tail.ts';
import { Workloads } from '../harness/workloads.ts';

const { gateway, kube } = useGateway();
const { gateway: strict } = useGateway({ FAIRLEAD_MAX_LOG_SEARCH_BYTES: '200000' }, { logSearchMs: 3000 });
const loggingPods = useLoggingPods(kube);

const at = (second: number) => `2026-01-01T00:00:${String(second).padStart(2, '0')}.000000000Z`;
const search = (variables: Record<string, unknown>) => searchLogs(gateway.admin, variables);

describe('where it looks', () => {
  test('finds a line that is far older than any tail', async () => {
    const { namespace, running } = await loggingPods();
    await running('web', ['the needle', ...numbered(1, 20_000)]);
    expect(await search({ namespace, pod: 'web', pattern: 'needle' })).toMatchObject({
      lines: [{ text: 'the needle', pod: 'web', container: 'main' }],
      matchCount: 1,
      truncated: false,
      warnings: [],
    });
  });

  test("merges a workload's pods, their init containers and their previous runs in time order", async () => {
    const { namespace, pending, running } = await loggingPods();
    const workloads = new Workloads(kube, gateway.admin, namespace);
    await workloads.run('Job', 'task', workloads.podSpec(), { managedBy: 'example.com/nobody' });
    const owned = ownedBy(await kube.get(workloads.path('Job', 'task')));
    const first = await pending('first', { ...owned, initContainers: ['migrate'], containers: ['main', 'unstarted'] });
    const [migrate, main] = [first.container('migrate'), first.container()];
    await migrate.start();
    migrate.write('hit 1', { time: at(1) });
    await migrate.exit(0);
    await main.start();
    main.write(['hit 3', 'miss', 'hit 4'], { time: at(3) });
    await main.start();
    main.write('hit 6', { time: at(6) });
    const second = await running('second', [], owned);
    for (const each of [2, 5, 7]) second.write(`hit ${each}`, { time: at(each) });
    await running('stranger', ['hit 0']);

    const variables = { namespace, workload: 'job/task', pattern: 'hit' };
    expect(await search(variables)).toMatchObject({ texts: numbered(1, 7, 'hit'), truncated: false });
    expect((await search({ ...variables, container: 'migrate' })).texts).toEqual(['hit 1']);
    expect((await search({ ...variables, since: at(3), until: at(6) })).texts).toEqual(numbered(3, 5, 'hit'));
  });

  test('gives each line of a crash loop once, whatever state the container is in', async () => {
    const { namespace, running } = await loggingPods();
    const web = await running('web', ['run 1']);
    const found = async () => {
      const { texts, warnings } = await search({ namespace, pod: 'web' });
      return [...texts, ...warnings];
    };
    await web.start();
    web.write('run 2');
    expect(await found()).toEqual(['run 1', 'run 2']);
    await web.exit(1);
    expect(await found()).toEqual(['run 2']);
    await web.exit(1, { backOff: true });
    expect(await found()).toEqual(['run 2']);
  });

  test('names a log that cannot be read, and searches the others', async () => {
    const { namespace, running } = await loggingPods();
    const options = { labels: { app: 'web' } };
    (await running('broken', ['hidden'], options)).failWith(500);
    await running('sound', ['found'], options);
    expect(await search({ namespace, labelSelector: 'app=web' })).toMatchObject({
      texts: ['found'],
      truncated: true,
      warnings: [expect.stringContaining('the log of broken/main cannot be read')],
    });
  });
});

describe('patterns', () => {
  const LINES = ['a.*b', 'axxb', 'A.*B', 'AXXB', 'ÉCHEC', 'other'];
  test.each([
    ['a.*b', {}, ['a.*b']],
    ['a.*b', { ignoreCase: true }, ['a.*b', 'A.*B']],
    ['^a.*b$', { regex: true }, ['a.*b', 'axxb']],
    ['ax+b|échec', { regex: true, ignoreCase: true }, ['axxb', 'AXXB', 'ÉCHEC']],
    ['échec', { ignoreCase: true }, ['ÉCHEC']],
  ])(
    '%s with %j picks the same lines in a search, in a stream, and for a late subscriber',
    async (pattern, options, expected) => {
      const { namespace, running } = await loggingPods();
      const web = await running('web', LINES);
      const variables = { namespace, pod: 'web', ...options };
      expect((await search({ ...variables, pattern })).texts).toEqual(expected);
      const early = await tail(gateway.admin, { ...variables, grep: pattern });
      web.write(LINES);
      await expect.poll(() => textsOf(early)).toEqual([...expected, ...expected]);
      expect(textsOf(await tail(gateway.admin, { ...variables, grep: pattern }))).toEqual([...expected, ...expected]);
    },
  );

  test('streams that differ only in an option share neither lines nor cursors', async () => {
    const { namespace, running } = await loggingPods();
    await running('web', LINES);
    const variables = { namespace, pod: 'web', grep: 'a.*b' };
    const plain = await tail(gateway.admin, variables);
    const other = await tail(gateway.admin, { ...variables, regex: true, after: plain.last?.cursor });
    expect([other.batches[0]?.reset, textsOf(other)]).toEqual([true, ['a.*b', 'axxb']]);
  });

  test('an expression that would backtrack for years comes to an end, and says if it saw only part of a line', async () => {
    const { namespace, running } = await loggingPods();
    const web = await running('web', [`${'a'.repeat(10_000)}!`, 'aaa']);
    const variables = { namespace, pod: 'web', pattern: '^(a+)+$', regex: true };
    expect(await search(variables)).toMatchObject({ texts: ['aaa'], truncated: false });
    web.write('b'.repeat(20_000));
    expect((await search(variables)).warnings).toEqual([expect.stringContaining('only the first 16384 characters')]);
  });
});

describe('limits', () => {
  test('gives the last matches, and says how many there are', async () => {
    const { namespace, running } = await loggingPods();
    const web = await running('web', numbered(1, 3000));
    await web.start();
    web.write(numbered(3001, 3040));
    expect(await search({ namespace, pod: 'web' })).toMatchObject({
      texts: numbered(2941, 3040),
      matchCount: 3040,
      truncated: true,
      warnings: [expect.stringContaining('the last 100 of 3040 matches')],
    });
    expect(await search({ namespace, pod: 'web', last: 3040 })).toMatchObject({
      texts: numbered(1, 3040),
      truncated: false,
    });
  });

  test('keeps 16 MB of matches, the latest', async () => {
    const { namespace, running } = await loggingPods();
    await running('web', numbered(1, 20, 'x'.repeat(900_000)));
    const { texts, truncated } = await search({ namespace, pod: 'web' });
    expect([texts.map((text) => text.slice(899_999)), truncated]).toEqual([numbered(4, 20, 'x'), true]);
  });

  test('stops at its bytes, which a later `since` or an earlier `until` saves', async () => {
    const { namespace, running } = await loggingPods();
    const web = await running('web');
    web.write('hit early', { time: at(1) });
    web.write(numbered(1, 50_000), { time: at(10) });
    web.write('hit late', { time: at(20) });
    const variables = { namespace, pod: 'web', pattern: 'hit' };
    expect(await searchLogs(strict.admin, variables)).toMatchObject({
      texts: ['hit early'],
      warnings: [expect.stringContaining('200000 bytes (FAIRLEAD_MAX_LOG_SEARCH_BYTES): give a later `since`')],
    });
    expect(await searchLogs(strict.admin, { ...variables, since: at(15) })).toMatchObject({
      texts: ['hit late'],
      truncated: false,
    });
    expect(await searchLogs(strict.admin, { ...variables, until: at(5) })).toMatchObject({
      texts: ['hit early'],
      truncated: false,
    });
  });

  test('stops at its time, with what the other kubelets gave', async () => {
    const { namespace, running } = await loggingPods();
    const options = { labels: { app: 'web' } };
    await running('quick', ['found'], options);
    const { answer } = (await running('stuck', [], options)).startUnreported();
    const found = await searchLogs(strict.admin, { namespace, labelSelector: 'app=web' }).finally(answer);
    expect(found).toMatchObject({
      texts: ['found'],
      truncated: true,
      warnings: [expect.stringContaining('after 3 s')],
    });
  });
});

test('says what is wrong with a search, and never quotes its pattern', async () => {
  const { namespace, running } = await loggingPods();
  await running('web');
  const refusals: [object, RegExp][] = [
    [{ pod: null }, /^INVALID_INPUT pod: give exactly one/],
    [{ pod: 'nobody' }, /^NOT_FOUND there is no Pod "nobody"/],
    [{ container: 'other' }, /^INVALID_INPUT container: .* only main$/],
    [{ since: at(2), until: at(1) }, /^INVALID_INPUT until/],
    [{ last: -1 }, /^INVALID_INPUT last/],
    [{ last: 10_001 }, /^LIMIT_EXCEEDED/],
    [{ pattern: '(hunter2', regex: true }, /^INVALID_INPUT pattern: missing closing \)\. The syntax is RE2's[^2]*$/],
    [{ pattern: 'a'.repeat(501), regex: true }, /^LIMIT_EXCEEDED pattern: .* 500 characters/],
    [{ pattern: 'a{900}', regex: true }, /^LIMIT_EXCEEDED pattern: .* 500 instructions/],
  ];
  for (const [variables, expected] of refusals) {
    const [error] = (await gateway.admin.request(LOG_SEARCH, { namespace, pod: 'web', ...variables })).errors ?? [];
    expect(`${error?.extensions?.code} ${error?.message}`).toMatch(expected);
  }
  const stream = gateway.admin.subscribe(LOGS, { namespace, pod: 'web', grep: '(?=a)', regex: true });
  const live = gateway.admin.subscribe(LOG_SEARCH.replace(') {', ') @live {'), { namespace, pod: 'web' });
  expect([await stream.outcome(), await live.outcome()]).toEqual(['INVALID_INPUT', 'INVALID_INPUT']);
  expect(live.errors[0]?.message).toContain('the subscription `logs`');
});

test("under the cluster's RBAC, a person who may list pods still needs their logs", async ({ onTestFinished }) => {
  const { namespace, running } = await loggingPods();
  await running('web', ['private']);
  const issuer = await (await new StandInIssuer().start()).addTo(gateway.admin);
  onTestFinished(() => issuer.stop());
  await gateway.admin.mutate('clusterUpdate', { cluster: 'lab', authorization: 'KUBERNETES' });
  await issuer.grant(gateway.admin, { user: 'ada', role: 'VIEWER' });
  const [ada, subject] = [
    gateway.client(await issuer.token({ sub: 'ada' })),
    { kind: 'User', name: `${issuer.name}:ada` } as const,
  ];
  const answer = async () => JSON.stringify(await ada.request(LOG_SEARCH, { namespace, pod: 'web' }));
  await bind(kube, subject, [rule('get,list', 'pods')], namespace);
  await expect.poll(answer).toMatch(/cannot get resource .*pods\/log.*FORBIDDEN/);
  await bind(kube, subject, [rule('get', 'pods/log')], namespace);
  await expect.poll(answer).toContain('"text":"private"');
});

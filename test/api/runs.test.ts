import { describe, expect, onTestFinished, test } from 'vitest';
import { uniqueName } from '../../lab/kube.ts';
import { STREAM_TRANSPORTS } from '../harness/client.ts';
import { useGateway } from '../harness/fixture.ts';
import { TestGateway } from '../harness/gateway.ts';
import { inDatabase } from '../harness/postgres.ts';
import {
  follow,
  provisionTest,
  readRun,
  runMutation,
  settled,
  startRun,
  textOf,
  untilLogged,
} from '../harness/runs.ts';

const { gateway } = useGateway();
const start = (name: string, input: object) => startRun(gateway.admin, name, input);
const codeOf = (name: string, input: object) => gateway.admin.code(runMutation(name), { input });
const end = (run: string) => settled(gateway.admin, run);
const update = (infra: string, test: object, more = {}) => start('infraUpdate', { infra, spec: { test }, ...more });

async function ready(): Promise<string> {
  const { name, run } = await provisionTest(gateway.admin, { message: 'first' });
  expect((await end(run)).status).toBe('SUCCEEDED');
  return name;
}

async function ownGateway(settings: Record<string, string>): Promise<TestGateway> {
  const own = await new TestGateway(settings).start();
  onTestFinished(() => own.stop());
  return own;
}

describe('progress', () => {
  test.for(STREAM_TRANSPORTS)('over %s it follows a run to its end, and replays from any cursor', async (transport) => {
    const { run } = await provisionTest(gateway.admin, { seconds: 1 });
    const live = follow(gateway.admin, run, undefined, transport);
    expect(await live.outcome()).toBe('COMPLETE');
    const all = (await readRun(gateway.admin, run)).log.map(({ text }) => text);
    const textsOf = (batches: typeof live.batches) => batches.flatMap(({ lines }) => lines.map(({ text }) => text));
    expect(textsOf(live.batches)).toEqual(all);
    expect(live.batches.map(({ reset }) => reset)).toEqual(live.batches.map((_, index) => index === 0));
    expect(live.last?.run.status).toBe('SUCCEEDED');

    for (const [index, { cursor }] of live.batches.entries()) {
      const rest = follow(gateway.admin, run, cursor, transport);
      await rest.outcome();
      expect(rest.batches[0]).toMatchObject({ reset: false, run: { status: 'SUCCEEDED' } });
      expect([...textsOf(live.batches.slice(0, index + 1)), ...textsOf(rest.batches)]).toEqual(all);
    }
    for (const cursor of ['nonsense', `${run}:99999`, 'run_00:1']) {
      const replay = follow(gateway.admin, run, cursor, transport);
      await replay.outcome();
      expect([replay.batches[0]?.reset, textsOf(replay.batches)]).toEqual([true, all]);
    }
  });

  test('a run that does not exist is null, and NOT_FOUND to follow', async () => {
    expect(await gateway.admin.data('{ run(id: "run_0", waitSeconds: 600) { id } }')).toEqual({ run: null });
    expect(await follow(gateway.admin, 'run_0').outcome()).toBe('NOT_FOUND');
  });

  test('waitSeconds answers with the run as it is when the time is up, and log gives the last lines', async () => {
    const { run } = await provisionTest(gateway.admin, { seconds: 600 });
    await untilLogged(gateway.admin, run, 'wait: Creating');
    expect(
      await gateway.admin.data(`{ run(id: "${run}", waitSeconds: 1) { status log(last: 1) { step text } } }`),
    ).toEqual({
      run: { status: 'RUNNING', log: [{ step: 'apply', text: 'terraform_data.wait: Creating...' }] },
    });
    expect(await gateway.admin.code(`{ run(id: "${run}", waitSeconds: -1) { id } }`)).toBe('INVALID_INPUT');
    expect(await gateway.admin.code(`{ run(id: "${run}") { log(last: 10001) { text } } }`)).toBe('LIMIT_EXCEEDED');
    await end(await start('runCancel', { run }));
  });
});

describe('an idempotency key', () => {
  test('gives the same run to requests that race, and to one that comes after it has ended', async () => {
    const input = { name: uniqueName('once'), spec: { test: { seconds: 0 } }, idempotencyKey: uniqueName('key') };
    const [run = '', ...others] = await Promise.all(Array.from({ length: 15 }, () => start('infraProvision', input)));
    expect(others).toEqual(Array(14).fill(run));
    await end(run);
    expect(await start('infraProvision', { ...input, requireApproval: null })).toBe(run);

    const destroy = { infra: input.name, idempotencyKey: uniqueName('key') };
    const { id } = await end(await start('infraDestroy', destroy));
    expect(await start('infraDestroy', destroy)).toBe(id);
    expect(await codeOf('infraDestroy', { infra: input.name })).toBe('CONFLICT');
  });

  test('is a CONFLICT with other input or another mutation, and is free to another caller', async () => {
    const idempotencyKey = uniqueName('key');
    const { name, run } = await provisionTest(gateway.admin, {}, { idempotencyKey });
    const other = { name: uniqueName('other'), spec: { test: { seconds: 0 } }, idempotencyKey };
    expect(await codeOf('infraProvision', other)).toBe('CONFLICT');
    expect(await codeOf('infraUpdate', { infra: name, idempotencyKey })).toBe('CONFLICT');
    const theirs = await startRun(await gateway.key({ role: 'ADMIN' }), 'infraProvision', other);
    expect(theirs).not.toBe(run);
    await Promise.all([end(run), end(theirs)]);
  });
});

describe('order', () => {
  test('two updates at once go one after the other, and a slow target holds up no other', async () => {
    const name = await ready();
    const slow = await update(name, { seconds: 600 });
    const waiting = await Promise.all([update(name, { seconds: 0, message: 'second' }), update(name, { seconds: 0 })]);
    await untilLogged(gateway.admin, slow, 'wait: Creating');
    await ready();
    for (const run of waiting)
      expect(await readRun(gateway.admin, run)).toMatchObject({ status: 'QUEUED', infra: { status: 'UPDATING' } });

    await start('runCancel', { run: slow });
    expect((await Promise.all(waiting.map(end))).map(({ status }) => status)).toEqual(['SUCCEEDED', 'SUCCEEDED']);
    type Times = { startedAt: string; finishedAt: string };
    const { infra } = await gateway.admin.data<{
      infra: { status: string; outputs: object; runs: { nodes: Times[] } };
    }>(`{ infra(id: "${name}") { status outputs runs { nodes { startedAt finishedAt } } } }`);
    expect(infra).toMatchObject({ status: 'READY', outputs: { message: 'second' } });
    const times = infra.runs.nodes.reverse().flatMap(({ startedAt, finishedAt }) => [startedAt, finishedAt]);
    expect(times).toHaveLength(8);
    expect(times).toEqual(times.toSorted());
  });

  test('a run that was queued behind a destroy fails, and the name is free again', async () => {
    const name = await ready();
    const destroy = await start('infraDestroy', { infra: name, requireApproval: true });
    const late = await update(name, { message: 'late' });
    await end(destroy);
    await start('runApprove', { run: destroy });
    expect(await end(late)).toMatchObject({
      error: 'an earlier run has destroyed the infra',
      infra: { status: 'DESTROYED' },
    });
    await end(await start('infraProvision', { name, spec: { test: { seconds: 0, message: 'anew' } } }));
    expect(await gateway.admin.data(`{ infra(id: "default/${name}") { outputs } }`)).toEqual({
      infra: { outputs: { message: 'anew' } },
    });
  });
});

describe('approval', () => {
  test('it shows the plan, applies nothing until then, and takes only the digest of that plan', async () => {
    const name = await ready();
    const run = await update(name, { message: 'second' }, { requireApproval: true });
    const { status, plan, infra } = await end(run);
    expect({ status, plan, infra }).toMatchObject({
      status: 'AWAITING_APPROVAL',
      plan: { add: 0, change: 1, destroy: 0, text: expect.stringContaining('"first" -> "second"') },
      infra: { status: 'UPDATING', spec: { message: 'first' } },
    });
    expect(
      await inDatabase(
        gateway.dataDir,
        `select from graphile_worker.jobs where key = 'run ${run}' and run_at <= now()`,
      ),
    ).toEqual([]);
    expect(await codeOf('runApprove', { run, planDigest: 'another' })).toBe('CONFLICT');
    await start('runApprove', { run, planDigest: plan?.digest });
    const applied = await end(run);
    expect(applied).toMatchObject({ status: 'SUCCEEDED', plan, infra: { outputs: { message: 'second' } } });
    expect(textOf(applied).match(/Plan: /g)).toHaveLength(1);
    expect(await codeOf('runApprove', { run })).toBe('OK');
  });

  test('a plan fails as stale if the state has changed since, as after a restore', async () => {
    const name = await ready();
    const [old] = await inDatabase(gateway.dataDir, `select state from infras where name = '${name}'`);
    await end(await update(name, { message: 'second' }));
    const run = await update(name, { message: 'third' }, { requireApproval: true });
    await end(run);
    await inDatabase(gateway.dataDir, `update infras set state = '${old?.state}' where name = '${name}'`);
    await start('runApprove', { run });
    expect(await end(run)).toMatchObject({ status: 'FAILED', problems: [{ code: 'PLAN_STALE' }] });
  });

  test('a plan that nobody approves in time fails as stale, and lets the next run go', async () => {
    const { admin } = await ownGateway({ FAIRLEAD_APPROVAL_SECONDS: '1' });
    const { name, run } = await provisionTest(admin, {}, { requireApproval: true });
    expect((await settled(admin, await startRun(admin, 'infraUpdate', { infra: name }))).status).toBe('SUCCEEDED');
    expect(await readRun(admin, run)).toMatchObject({ status: 'FAILED', problems: [{ code: 'PLAN_STALE' }] });
    expect(await admin.code(runMutation('runApprove'), { input: { run } })).toBe('CONFLICT');
  });
});

test('a cancel ends a run that is queued or awaits approval with nothing changed, and leaves one that has ended', async () => {
  const name = await ready();
  const paused = await update(name, { message: 'paused' }, { requireApproval: true });
  const queued = await update(name, { message: 'queued' });
  await end(paused);
  await start('runCancel', { run: queued });
  expect(await readRun(gateway.admin, queued)).toMatchObject({ status: 'CANCELLED', infra: { status: 'UPDATING' } });
  await start('runCancel', { run: paused });
  const first = { status: 'READY', spec: { message: 'first' }, outputs: { message: 'first' } };
  expect(await readRun(gateway.admin, paused)).toMatchObject({ status: 'CANCELLED', infra: first });
  const { id } = await end(await update(name, {}));
  expect((await readRun(gateway.admin, await start('runCancel', { run: id }))).status).toBe('SUCCEEDED');
});

test('a cancel as the run starts ends it, and an empty infra is destroyed without OpenTofu', async () => {
  const { name, run } = await provisionTest(gateway.admin, { seconds: 600 });
  await start('runCancel', { run });
  expect((await end(run)).status).toBe('CANCELLED');
  const gone = await end(await start('infraDestroy', { infra: name }));
  expect([gone.infra.status, textOf(gone)]).toEqual(['DESTROYED', 'Nothing is left to destroy']);
});

test('a run that passes its deadline is stopped, and says so', async () => {
  const { admin } = await ownGateway({ FAIRLEAD_INFRA_TIMEOUT_SECONDS: '3' });
  const failed = await settled(admin, (await provisionTest(admin, { seconds: 600 })).run);
  expect(failed).toMatchObject({ status: 'FAILED', error: 'the run did not finish within its 3 s' });
  expect(failed.problems).toMatchObject([{ code: 'DEADLINE_EXCEEDED' }]);
});

test('the end of a run is an activity entry in the name of whoever started it', async () => {
  const key = await gateway.key({ role: 'ADMIN' });
  const { name, run } = await provisionTest(key);
  await end(run);
  const { project } = await key.data<{ project: { activity: { nodes: unknown[] } } }>(
    `{ project { activity(filter: {actor: "${key.keyId}"}) { nodes { type outcome data } } } }`,
  );
  expect(project.activity.nodes).toEqual([
    { type: 'run.succeeded', outcome: 'OK', data: { run, kind: 'infra', name } },
    { type: 'infra.provisionRequested', outcome: 'OK', data: { run, infra: name } },
  ]);
});

test('bad input starts nothing', async () => {
  const [name, test] = [await ready(), { test: {} }];
  const other = uniqueName('bad');
  const refusals = [
    ['CONFLICT', 'infraProvision', { name, spec: test }],
    ['INVALID_INPUT', 'infraProvision', { name: other, spec: { test: { seconds: -1 } } }],
    ['INVALID_INPUT', 'infraProvision', { name: other, spec: { ecr: { region: 'us-east-1' } } }],
    ['INVALID_INPUT', 'infraProvision', { name: other, spec: { ...test, ecr: { region: 'us-east-1' } } }],
    ['INVALID_INPUT', 'infraProvision', { name: other, spec: test, idempotencyKey: '' }],
    ['NOT_FOUND', 'infraProvision', { name: other, spec: test, runOn: 'nowhere' }],
    ['UNAVAILABLE', 'infraProvision', { name: other, spec: test, runOn: 'lab' }],
    ['INVALID_INPUT', 'infraUpdate', { infra: name, spec: { ecr: { region: 'us-east-1' } } }],
    ['NOT_FOUND', 'infraDestroy', { infra: other }],
  ] as const;
  for (const [code, mutation, input] of refusals)
    expect(await codeOf(mutation, input), JSON.stringify(input)).toBe(code);
  const left = await gateway.admin.data(
    `{ a: infra(id: "${other}") { id } b: infra(id: "${name}") { runs { totalCount } } }`,
  );
  expect(left).toEqual({ a: null, b: { runs: { totalCount: 1 } } });
});

test("old runs are pruned with their logs, but for each target's last ten successes, last inventory, and what those use", async () => {
  const own = await ownGateway({ FAIRLEAD_RUN_DAYS: '7' });
  const { run } = await provisionTest(own.admin);
  await settled(own.admin, run);
  const copy = (id: string, target: string, status: string, days: number, uses = '') =>
    `insert into runs (id, project_id, kind, target, name, status, actor_id, actor_name, input, details, uses, timeout_seconds, finished_at)
     select '${id}', project_id, kind, '${target}', name, '${status}', '', '', '', details, '{${uses}}', 1, now() - interval '${days} days'
     from runs where id = '${run}'`;
  const builds = Array.from({ length: 12 }, (_, at) => copy(`build-${at}`, 'build', 'SUCCEEDED', 9));
  const deploys = Array.from({ length: 11 }, (_, at) =>
    copy(`deploy-${at}`, 'deploy', 'SUCCEEDED', 8, `build-${Math.min(at, 1)}`),
  );
  const failures = [copy('old-failure', 'deploy', 'FAILED', 8), copy('new-failure', 'deploy', 'FAILED', 6)];
  failures.push(copy('older-inventory', 'deploy', 'FAILED', 8), copy('last-inventory', 'deploy', 'FAILED', 8));
  failures.push(`update runs set details = '{"inventory": []}' where id like '%-inventory'`);
  const aged = `update runs set status = 'FAILED', finished_at = now() - interval '8 days' where id = '${run}'`;
  await inDatabase(own.dataDir, [...builds, ...deploys, ...failures, aged].join(';'));
  await own.shutDown();
  await own.start();
  const kept = async () => (await inDatabase(own.dataDir, 'select id from runs order by number')).map(({ id }) => id);
  const from = (prefix: string, last: number) => Array.from({ length: last }, (_, at) => `${prefix}-${at + 1}`);
  await expect.poll(kept).toEqual([...from('build', 11), ...from('deploy', 10), 'new-failure', 'last-inventory']);
  expect(await inDatabase(own.dataDir, 'select from run_lines')).toEqual([]);
});

test("a runner's routes take only a runner's token", async () => {
  for (const headers of [{}, gateway.admin.headers]) {
    const response = await fetch(`${gateway.url}/runner/order`, { method: 'POST', headers, body: '{}' });
    expect(response.status).toBe(401);
  }
});

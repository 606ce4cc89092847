import { on } from 'node:events';
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, inject, onTestFinished, test, vi } from 'vitest';
import { Kube, kubeconfigFor, uniqueName } from '../../lab/kube.ts';
import { startProxy } from '../../lab/proxy.ts';
import type { StandInExec } from '../../lab/stand-in-exec.ts';
import { packaged } from '../../src/lib/package-root.ts';
import { endsWithin } from '../../src/lib/wait.ts';
import type { Client } from '../harness/client.ts';
import { TestGateway } from '../harness/gateway.ts';
import { StandInIssuer } from '../harness/issuer.ts';
import { useLoggingPods } from '../harness/logging-pods.ts';
import { dump, inDatabase, startSharedPostgres } from '../harness/postgres.ts';
import { bind, rule } from '../harness/rbac.ts';
import { TestTerminal, ticketFor } from '../harness/terminal.ts';

// Tickets come from one replica, and are used on the other unless a test says otherwise.
const cluster = inject('cluster');
const kube = new Kube(cluster);
const database = await startSharedPostgres();
const settings = { ...database.settings, FAIRLEAD_MAX_TERMINALS: '3' };
const [one, two] = [new TestGateway(settings), new TestGateway(settings)];
const issuer = new StandInIssuer();
const loggingPods = useLoggingPods(kube);

beforeAll(async () => {
  await Promise.all([one.start(), two.start(), issuer.start()]);
  await one.register('lab', kubeconfigFor(cluster));
  await issuer.addTo(one.admin);
});
afterAll(async () => {
  await Promise.all([one.stop(), two.stop(), issuer.stop()]);
  await database.stop();
});

/** A running pod whose image has `programs`. Its `execs` are those that were not just a try of a shell. */
async function podWith(programs = ['bash', 'sh']) {
  const { namespace, running } = await loggingPods();
  const container = await running('web');
  const execs: StandInExec[] = [];
  container.onExec = (exec) => {
    const [program = '', , script] = exec.command;
    if (!programs.includes(program)) exec.refuse(`exec: "${program}": executable file not found in $PATH`);
    else if (script === 'exit 0') exec.exit(0);
    else execs.push(exec);
  };
  const target = { namespace, pod: 'web' };
  const attach = async (client: Client, input: object = {}, gateway = two) => {
    const index = execs.length;
    const terminal = await TestTerminal.connect(gateway, await ticketFor(client, { ...target, ...input }));
    return { terminal, exec: await vi.waitUntil(() => execs[index], { timeout: 30_000 }) };
  };
  return { namespace, target, container, execs, attach };
}

async function startReplica(more: Record<string, string> = {}, timings = {}): Promise<TestGateway> {
  const replica = await new TestGateway({ ...settings, ...more }, timings).start();
  onTestFinished(() => replica.stop());
  return replica;
}

async function entriesIn(namespace: string) {
  type Entries = { project: { activity: { nodes: { type: string; outcome: string; data: object }[] } } };
  const { project } = await one.admin.data<Entries>(
    `{ project(id: "default") { activity(filter: {namespace: "${namespace}"}) { nodes { type outcome data actor { id } } } } }`,
  );
  return project.activity.nodes.reverse();
}

const endOf = async (path: string) => (await TestTerminal.connect(two, path)).ended;
const failed = (close: number, code: string, words: string) => ({
  close,
  error: { code, message: expect.stringContaining(words) },
});

describe('a terminal', () => {
  test('carries bytes both ways and sizes, ends with the exit code, and is recorded without what was typed', async () => {
    const { namespace, target, execs } = await podWith();
    const key = await one.key({ role: 'DEVELOPER', namespaces: [namespace] });
    const path = await ticketFor(key, target);
    const stored = await dump(database.dataDir);
    const terminal = await TestTerminal.connect(two, path);
    // All of this is sent before a shell has been found.
    const everyByte = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
    terminal.ws.send(JSON.stringify({ cols: 120, rows: 40 }));
    for (const keys of [everyByte, ...'hunter2']) terminal.type(keys);
    const exec = await vi.waitUntil(() => execs[0], { timeout: 30_000 });
    await expect.poll(() => exec.input).toEqual(Buffer.concat([everyByte, Buffer.from('hunter2')]));
    expect(exec).toMatchObject({ command: ['bash'], hasTty: true, sizes: ['120x40'] });
    expect(await two.metric('fairlead_terminals')).toBe(1);

    await exec.print(everyByte);
    exec.exit(7);
    expect([await terminal.ended, terminal.bytes]).toEqual([{ close: 1000, exitCode: 7 }, everyByte]);
    const [actor, data] = [{ id: key.keyId }, { cluster: 'lab', pod: 'web', container: 'main' }];
    await expect
      .poll(() => entriesIn(namespace))
      .toEqual([
        { type: 'terminal.opened', outcome: 'OK', actor, data },
        { type: 'terminal.closed', outcome: 'OK', actor, data: { ...data, exitCode: 7, seconds: expect.any(Number) } },
      ]);
    const kept = [stored, await dump(database.dataDir), ...one.logged, ...two.logged].join();
    expect(
      ['hunter2', String(path.split('=')[1]), String(key.token)].filter((secret) => kept.includes(secret)),
    ).toEqual([]);
  });

  test("opens with the manual's mutation", async () => {
    const { namespace, container } = await podWith();
    container.onExec = (exec) => exec.exit(0);
    const [, example = ''] = /```\n(mutation.*?)```/s.exec(readFileSync(packaged('docs/terminal.md'), 'utf8')) ?? [];
    const operation = example.replace('"demo"', '"lab"').replace('"demo"', `"${namespace}"`).replace('web-…', 'web');
    const { terminalOpen } = await one.admin.data<{ terminalOpen: { path: string } }>(operation);
    expect(await endOf(terminalOpen.path)).toEqual({ close: 1000, exitCode: 0 });
  });

  test('falls back on sh, runs a command as it was given, and says what an image lacks', async () => {
    const { attach } = await podWith(['sh', 'psql']);
    const command = ['psql', '&command=x y', ''];
    expect((await attach(one.admin)).exec.command).toEqual(['sh']);
    expect((await attach(one.admin, { command })).exec.command).toEqual(command);
    const { target } = await podWith([]);
    expect(await endOf(await ticketFor(one.admin, target))).toEqual(
      failed(4400, 'INVALID_INPUT', 'has neither bash nor sh'),
    );
    expect(await endOf(await ticketFor(one.admin, { ...target, command: ['top'] }))).toEqual(
      failed(4400, 'INVALID_INPUT', 'not in the PATH'),
    );
  });

  test('is refused for what cannot run, before there is a ticket', async () => {
    const { target, container } = await podWith();
    const failure = (input: object, client = one.admin) =>
      client.failure('terminalOpen', { cluster: 'lab', ...target, ...input });
    expect(await failure({ pod: 'nobody' })).toMatch(/^NOT_FOUND/);
    expect(await failure({ container: 'other' })).toMatch(/^INVALID_INPUT: container: .* only main/);
    expect(await failure({ command: [] })).toMatch(/^INVALID_INPUT: command: must start with a program/);
    expect(await failure({}, await one.key({ role: 'DEVELOPER', mutations: ['podExec'] }))).toMatch(
      /^FORBIDDEN: .*confined/,
    );
    const path = await ticketFor(one.admin, target);
    await container.exit(1, { backOff: true });
    expect(await failure({})).toMatch(/^CONFLICT: .*CrashLoopBackOff/);
    expect(await endOf(path)).toEqual(failed(4400, 'CONFLICT', 'is not running'));
  });

  test.each(['hunter2', '{"cols": 0, "rows": 24}', '{"cols": 80}'])(
    'ends on the text frame %s, and does not quote it',
    async (text) => {
      const { terminal, exec } = await (await podWith()).attach(one.admin);
      terminal.ws.send(text);
      const message = 'a text frame must be {"cols": 80, "rows": 24}: send keystrokes as binary frames';
      expect(await terminal.ended).toEqual({ close: 4400, error: { code: 'INVALID_INPUT', message } });
      await expect.poll(() => exec.isOpen).toBe(false);
    },
  );

  test('hangs up on the pod when its user leaves or sends too large a frame, and tells them when the pod does', async () => {
    const { attach, namespace } = await podWith();
    const [left, large, cut] = [await attach(one.admin), await attach(one.admin), await attach(one.admin)];
    left.terminal.ws.terminate();
    large.terminal.type(Buffer.alloc(2 ** 20 + 1));
    cut.exec.socket.terminate();
    expect([await large.terminal.ended, await cut.terminal.ended]).toEqual([
      { close: 1009 },
      failed(1013, 'UNAVAILABLE', 'broke'),
    ]);
    await expect.poll(() => [left.exec.isOpen, large.exec.isOpen]).toEqual([false, false]);
    const outcomes = async () =>
      (await entriesIn(namespace))
        .slice(3)
        .map(({ outcome }) => outcome)
        .sort();
    await expect.poll(outcomes).toEqual(['FAILED', 'FAILED', 'OK']);
  });

  test('is limited for each caller, at the mutation and at the socket', async () => {
    const { target, attach } = await podWith();
    const key = await two.key({ role: 'DEVELOPER' });
    const spare = await ticketFor(key, target);
    const [first] = [await attach(key), await attach(key), await attach(key)];
    expect(await key.failure('terminalOpen', { cluster: 'lab', ...target })).toMatch(/^LIMIT_EXCEEDED: .* 3 terminals/);
    expect(await endOf(spare)).toEqual(failed(1013, 'LIMIT_EXCEEDED', 'FAIRLEAD_MAX_TERMINALS'));
    expect((await attach(two.admin)).exec.isOpen).toBe(true);
    first.exec.exit(0);
    await first.terminal.ended;
    expect((await attach(key)).exec.isOpen).toBe(true);
  });

  test('ends with 1001 when its replica stops, which is recorded', async () => {
    const [{ attach, namespace }, replica] = [await podWith(), await new TestGateway(settings).start()];
    const { terminal } = await attach(one.admin, {}, replica).finally(() => replica.stop());
    expect(await terminal.ended).toEqual(failed(1001, 'UNAVAILABLE', 'the gateway is stopping'));
    expect((await entriesIn(namespace)).at(-1)).toMatchObject({
      type: 'terminal.closed',
      data: { error: 'UNAVAILABLE' },
    });
  });
});

describe('a ticket', () => {
  const UNKNOWN = failed(4403, 'UNAUTHENTICATED', 'the ticket is unknown, used or expired');

  test('works once, though it is presented to both replicas at the same time', async () => {
    const { target, container } = await podWith();
    container.onExec = (exec) => exec.exit(0);
    const path = await ticketFor(one.admin, target);
    const terminals = await Promise.all([one, two, one, two].map((replica) => TestTerminal.connect(replica, path)));
    const ends = await Promise.all(terminals.map(({ ended }) => ended));
    expect(ends.sort((a, b) => a.close - b.close)).toEqual([{ close: 1000, exitCode: 0 }, UNKNOWN, UNKNOWN, UNKNOWN]);
    expect([await endOf('/terminal'), (await fetch(two.url + path)).status]).toEqual([UNKNOWN, 426]);
  });

  test('lasts 30 s, and is useless and deleted after its time', async () => {
    const { target } = await podWith();
    const count = async (where: string) =>
      (await inDatabase(database.dataDir, `select from terminal_tickets where ${where}`)).length;
    const path = await ticketFor((await startReplica({}, { ticketMs: 100 })).admin, target);
    await expect.poll(() => count('expires_at > now()')).toBe(0);
    expect(await endOf(path)).toEqual(UNKNOWN);
    await ticketFor(one.admin, target);
    const justMade = `expires_at - interval '30 s' - (select max(occurred_at) from activity) between '-5 s' and '5 s'`;
    expect([await count('true'), await count(justMade)]).toEqual([1, 1]);
  });

  test('is one of at most 100 that a caller has not used', async () => {
    const [{ target }, key] = [await podWith(), await one.key({ role: 'DEVELOPER' })];
    await inDatabase(
      database.dataDir,
      `insert into terminal_tickets select n, '${key.keyId}', '', now() + '1 h' from generate_series(1, 99) n`,
    );
    const open = () => key.failure('terminalOpen', { cluster: 'lab', ...target });
    expect([await open(), await open()]).toEqual([
      'OK',
      expect.stringMatching(/^LIMIT_EXCEEDED: .* 100 unused tickets/),
    ]);
  });
});

describe('a terminal and a ticket both end', () => {
  async function person(...grants: object[]) {
    const user = uniqueName('user');
    const ids: string[] = [];
    for (const grant of grants) ids.push(await issuer.grant(one.admin, { user, ...grant }));
    const client = one.client(await issuer.token({ sub: user }));
    const grantsOnOther = () => two.client(client.token).data('{ viewer { grants { id } } }');
    await expect.poll(grantsOnOther).toEqual({ viewer: { grants: ids.map((id) => ({ id })) } });
    return { user, ids, client };
  }

  /** Opens a terminal and takes a spare ticket. Neither may outlive `revoke`. */
  async function expectEnd(
    pod: Awaited<ReturnType<typeof podWith>>,
    client: Client,
    input: object,
    revoke: (use: () => Promise<void>) => Promise<unknown>,
    end: object,
  ) {
    const { terminal, exec } = await pod.attach(client, input);
    const spare = await ticketFor(client, { ...pod.target, ...input });
    await revoke(async () => {
      terminal.type('still here');
      await expect.poll(() => exec.input.toString()).toBe('still here');
    });
    expect([await terminal.ended, await endOf(spare)]).toMatchObject([end, { close: 4403 }]);
    await expect.poll(() => exec.isOpen).toBe(false);
    expect(pod.execs).toHaveLength(1);
  }

  test('when the key is revoked on another replica', async () => {
    const [pod, key] = [await podWith(), await one.key({ role: 'DEVELOPER' })];
    const revoke = () => one.admin.mutate('apiKeyRevoke', { apiKey: key.keyId });
    await expectEnd(pod, key, {}, revoke, failed(4403, 'UNAUTHENTICATED', 'revoked'));
    const denied = { type: 'terminal.closed', outcome: 'DENIED', actor: { id: key.keyId } };
    await expect.poll(async () => (await entriesIn(pod.namespace)).slice(2)).toMatchObject([denied, denied]);
  });

  test("when a person's token expires", async () => {
    const [pod, { user }] = [await podWith(), await person({ role: 'DEVELOPER' })];
    const client = one.client(await issuer.token({ sub: user, exp: Math.floor(Date.now() / 1000) + 10 }));
    await expectEnd(pod, client, {}, (use) => use(), failed(4403, 'UNAUTHENTICATED', 'expired'));
  });

  test('when the last grant with both the role and the namespace goes, and not before', async () => {
    const pod = await podWith();
    const here = { role: 'DEVELOPER', namespaces: [pod.namespace] };
    const { client, ids } = await person(
      { role: 'DEVELOPER' },
      here,
      { role: 'VIEWER' },
      { ...here, namespaces: ['elsewhere'] },
    );
    const revoke = async (use: () => Promise<void>) => {
      await two.admin.mutate('grantDelete', { grant: ids[0] });
      await use();
      await one.admin.mutate('grantDelete', { grant: ids[1] });
    };
    await expectEnd(pod, client, {}, revoke, failed(4403, 'FORBIDDEN', 'takes the DEVELOPER role'));
  });

  test('when the cluster begins to decide by its own RBAC', async () => {
    const [pod, name] = [await podWith(), uniqueName('changing')];
    await one.register(name, kubeconfigFor(cluster));
    const revoke = () => one.admin.mutate('clusterUpdate', { cluster: name, authorization: 'KUBERNETES' });
    await expectEnd(
      pod,
      (await person({ role: 'DEVELOPER' })).client,
      { cluster: name },
      revoke,
      failed(4403, 'UNAUTHENTICATED', 'changed'),
    );
  });

  test("when the person's RoleBinding is removed", async () => {
    const [pod, name] = [await podWith(), uniqueName('reviewed')];
    await one.admin.mutate('clusterRegister', {
      name,
      kubeconfig: kubeconfigFor(cluster),
      authorization: 'KUBERNETES',
    });
    const { user, client } = await person({ role: 'DEVELOPER' });
    const allow = (verbs: string, resources: string) =>
      bind(
        kube,
        { kind: 'User', name: `${issuer.name}:${user}` },
        [{ ...rule(verbs, resources), resourceNames: ['web'] }],
        pod.namespace,
      );
    const input = { cluster: name, ...pod.target };
    await allow('get', 'pods');
    const { binding } = await allow('create', 'pods/exec');
    await expect.poll(() => client.failure('terminalOpen', input)).toBe('OK');
    // The gateway reviews only `create`, so this refusal shows that the WebSocket is impersonated.
    expect(await endOf(await ticketFor(client, input))).toEqual(
      failed(4403, 'FORBIDDEN', `User "${issuer.name}:${user}" cannot get`),
    );
    await allow('get', 'pods/exec');
    const tried = async () =>
      (await endOf(await ticketFor(client, { ...input, command: ['sh', '-c', 'exit 0'] }))).exitCode;
    await expect.poll(tried).toBe(0);
    await expectEnd(pod, client, input, () => kube.delete(binding), failed(4403, 'FORBIDDEN', 'create pods/exec'));
  });
});

describe('links', () => {
  test('an idle terminal keeps both of its links busy and stays open, and ends once the one to the cluster is dead', async () => {
    const [{ attach }, name, proxy] = [await podWith(), uniqueName('far'), await startProxy(cluster.port)];
    onTestFinished(() => proxy.stop());
    await one.register(name, kubeconfigFor({ ...cluster, server: `https://127.0.0.1:${proxy.port}` }));
    const replica = await startReplica({ FAIRLEAD_HEARTBEAT_SECONDS: '1', FAIRLEAD_CLUSTER_TIMEOUT_SECONDS: '2.5' });
    const { terminal, exec } = await attach(one.admin, { cluster: name }, replica);
    let pings = 0;
    for await (const _ of on(terminal.ws, 'ping', { close: ['close'] }))
      if (++pings > 4 && exec.emptyMessages > 4) break;
    terminal.type('awake');
    await expect.poll(() => exec.input.toString()).toBe('awake');
    proxy.silence();
    expect(await terminal.ended).toEqual(failed(1013, 'UNAVAILABLE', 'broke'));
  });

  /** Writes until one write has stayed blocked for a while, and gives the number of bytes. A gateway that buffers never blocks. */
  async function writeUntilBlocked(write: (bytes: Buffer) => Promise<unknown>): Promise<number> {
    const chunk = Buffer.alloc(2 ** 15, 'y\n');
    for (let bytes = chunk.length; bytes < 2 ** 28; bytes += chunk.length)
      if (!(await endsWithin(write(chunk), 1000))) return bytes;
    throw new Error('256 MiB were taken, and nobody has read them');
  }

  test('a client that does not read blocks the program, and then gets all of its output', async () => {
    const { terminal, exec } = await (await podWith()).attach(one.admin);
    terminal.ws.pause();
    const written = await writeUntilBlocked((bytes) => exec.print(bytes));
    terminal.type('\x03');
    await expect.poll(() => exec.input.toString()).toBe('\x03');
    exec.exit(130);
    terminal.ws.resume();
    expect([await terminal.ended, terminal.bytes.length]).toEqual([{ close: 1000, exitCode: 130 }, written]);
  });

  test('a client that does not read is cut off from the pod by a revocation all the same', async () => {
    const key = await one.key({ role: 'DEVELOPER' });
    const { terminal, exec } = await (await podWith()).attach(key);
    terminal.ws.pause();
    await writeUntilBlocked((bytes) => exec.print(bytes));
    await one.admin.mutate('apiKeyRevoke', { apiKey: key.keyId });
    await expect.poll(() => exec.isOpen).toBe(false);
    terminal.ws.resume();
    expect(await terminal.ended).toEqual(failed(4403, 'UNAUTHENTICATED', 'revoked'));
  });

  test('a program that does not read blocks the client, and then gets all of its input', async () => {
    const { terminal, exec } = await (await podWith()).attach(one.admin);
    exec.socket.pause();
    const written = await writeUntilBlocked((bytes) => new Promise((sent) => terminal.ws.send(bytes, sent)));
    exec.socket.resume();
    await expect.poll(() => exec.input.length).toBe(written);
  });
});

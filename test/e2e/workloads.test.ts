import { beforeAll, describe, expect, inject, onTestFinished, test, vi } from 'vitest';
import { startApiServerProxies } from '../harness/api-server-proxies.ts';
import { useGateway } from '../harness/fixture.ts';
import { clusterEntry, configOf, yamlOf } from '../harness/kubeconfigs.ts';
import { Workloads } from '../harness/workloads.ts';

const { gateway, kube, cluster } = useGateway();
const { gateway: mortal } = useGateway({ FAIRLEAD_DRAIN_SECONDS: '0.1' });
const node = inject('node');

const SECRET = 'hunter2';
const SLOWLY = { interval: 500 };
const IDLE = 'trap exit TERM; sleep 9999 & wait';
const sh = (script: string) => ({ command: ['sh', '-c', script] });
const newNamespace = async ({ admin } = gateway) =>
  new Workloads(kube, admin, await kube.createNamespace('real'), node.image);

describe.concurrent('jobStop', () => {
  const STOPPED = { status: 'Failed', health: { message: 'it was stopped' }, problems: [{ code: 'STOPPED' }] };

  /** One container does the work and holds the script, since an emulated node starts each one slowly. */
  async function startJob(at: Workloads, script: string, spec: { parallelism?: number; completions?: number } = {}) {
    const install = `cd /tmp; printf '#!/bin/sh\\nkill -USR1 1\\n' > signal.sh; chmod +x signal.sh`;
    const work = `${install}; ${script}; echo working; while :; do sleep 9999 & wait; done`;
    await at.run('Job', 'job', at.podSpec({ name: 'sidecar', workingDir: '/tmp', ...sh(work) }), spec);
    return working(at, spec.parallelism);
  }

  async function working(at: Workloads, count = 1): Promise<string[]> {
    const isReady = async () => (await at.job('job')).status?.ready === count;
    const havePrinted = async () => (await logs(at)).every((log) => log === 'working\n');
    await vi.waitUntil(async () => (await isReady()) && havePrinted(), { ...SLOWLY, timeout: 180_000 });
    return (await at.pods('job')).map(({ name }) => name);
  }

  async function logs(at: Workloads): Promise<string[]> {
    const pods = await at.pods('job');
    const read = ({ name, container }: (typeof pods)[number]) =>
      kube.text(`${at.path('Pod', name)}/log`, { query: { container } });
    return Promise.all(pods.map(read));
  }

  test('lets a sidecar end the work, so that the Job completes; a second call changes nothing', async ({ expect }) => {
    const at = await newNamespace();
    const until = (file: string) => `until [ -e ${file} ]; do sleep 1; done`;
    const shared = { image: at.image, workingDir: '/work', volumeMounts: [{ name: 'work', mountPath: '/work' }] };
    const install = `printf '#!/bin/sh\\ntouch stop\\n' > signal.sh; chmod +x signal.sh`;
    const containers = [
      { name: 'main', ...shared, ...sh(`${until('signal.sh')}; echo working; ${until('stop')}; echo saved`) },
      { name: 'sidecar', ...shared, ...sh(`${install}; ${until('stop')}`) },
    ];
    await at.run('Job', 'job', at.podSpec({}, { containers, volumes: [{ name: 'work', emptyDir: {} }] }));
    const signalledPods = await working(at);

    const job = { status: 'Complete', health: { state: 'HEALTHY', message: 'it has completed' }, problems: [] };
    const input = { name: 'job', gracePeriodSeconds: 120 };
    expect(await at.act('jobStop', input)).toEqual({ job, signalledPods, warnings: [] });
    const stopped = await at.job('job');
    expect(await at.act('jobStop', input)).toEqual({ job, signalledPods: [], warnings: [] });
    expect(await at.job('job')).toEqual(stopped);
    expect(await logs(at)).toEqual(['working\nsaved\n']);
  });

  test('ends a pod that ignores the signal once the grace period is over, and keeps its log', async ({ expect }) => {
    const at = await newNamespace();
    const signalledPods = await startJob(at, 'trap "echo ignored" USR1');
    const calledAt = Date.now();
    const result = await at.act('jobStop', { name: 'job', gracePeriodSeconds: 15 });
    expect(result).toMatchObject({ job: STOPPED, signalledPods, warnings: [] });
    expect(Date.now() - calledAt).toBeGreaterThan(15_000);
    expect(await logs(at)).toEqual(['working\nignored\n']);
    expect(await at.problems('Pod', signalledPods[0] ?? '')).toEqual(['STOPPED: it was stopped with jobStop']);
    expect(await at.podsMade('job')).toBe(1);
  });

  // Alone, because a node that is busy with the others reports the failure so late that the gateway must race the controller.
  test.sequential('signals every pod, lets the slow one finish after another has failed, and starts no more', async ({
    expect,
  }) => {
    const at = await newNamespace();
    const leave = '[ $JOB_COMPLETION_INDEX = 0 ] || sleep 12; echo saved; exit 3';
    const spec = { parallelism: 2, completions: 5, completionMode: 'Indexed', backoffLimit: 0 };
    const signalledPods = await startJob(at, `trap '${leave}' USR1`, spec);
    const result = await at.act('jobStop', { name: 'job', gracePeriodSeconds: 120 });
    expect(result).toMatchObject({ job: STOPPED, signalledPods, warnings: [] });
    expect(await logs(at)).toEqual(['working\nsaved\n', 'working\nsaved\n']);
    // test/api/job-stop.test.ts forces both orders of that race.
    expect(await at.podsStarted()).toEqual(signalledPods);
  });

  test.for([
    ['has no sidecar', 'main', []],
    ['has no script in its sidecar', 'sidecar', [expect.stringMatching(/^.\/signal.sh did not run .*does not exist/)]],
  ] as const)('sends SIGTERM at once to a pod that %s, and keeps its log', async ([, name, warnings], { expect }) => {
    const at = await newNamespace();
    const container = { name, ...sh('trap "echo terminated; exit 1" TERM; echo working; sleep 9999 & wait') };
    const pod = at.podSpec(container, { restartPolicy: 'OnFailure', terminationGracePeriodSeconds: 30 });
    await at.run('Job', 'job', pod, { ttlSecondsAfterFinished: 0 });
    const pods = await working(at);
    const calledAt = Date.now();
    const result = await at.act('jobStop', { name: 'job', gracePeriodSeconds: 300 });
    expect(result).toMatchObject({ job: STOPPED, signalledPods: [], warnings });
    expect(Date.now() - calledAt).toBeLessThan(300_000);
    expect(await logs(at)).toEqual(['working\nterminated\n']);
    expect(await at.podsStarted()).toEqual(pods);
  });

  test('ends a Job that has no pods yet, twice', async ({ expect }) => {
    const at = await newNamespace();
    await at.run('Job', 'job', at.podSpec(), { suspend: true });
    for (const _ of [1, 2]) expect(await at.act('jobStop', { name: 'job' })).toMatchObject({ job: STOPPED });
    expect(await at.podsMade('job')).toBe(0);
  });

  test('is finished by a second call after the gateway has gone half-way, which signals no pod again', async ({
    expect,
  }) => {
    const at = await newNamespace(mortal);
    const [pod = ''] = await startJob(at, 'trap "echo ignored" USR1');
    const first = at.act('jobStop', { name: 'job', gracePeriodSeconds: 300 }).catch(() => 'cut off');
    await expect.poll(() => kube.get(at.path('Pod', pod))).toHaveProperty('spec.activeDeadlineSeconds');
    await mortal.shutDown();
    expect(await first).toMatch(/^(cut off|UNAVAILABLE)/);
    await mortal.start();
    const result = await at.act('jobStop', { name: 'job', gracePeriodSeconds: 1 });
    expect(result).toMatchObject({ job: STOPPED, signalledPods: [], warnings: [] });
    expect(await logs(at)).toEqual(['working\nignored\n']);
    expect(await at.podsMade('job')).toBe(1);
  });
});

describe.concurrent('problems', () => {
  const probe = { httpGet: { path: `/up?token=${SECRET}`, port: 80 }, periodSeconds: 2, timeoutSeconds: 20 };
  const fromKey = { env: [{ name: 'A', valueFrom: { configMapKeyRef: { name: 'kube-root-ca.crt', key: 'a' } } }] };
  const failing = sh(`echo ${SECRET} > /dev/termination-log; exit 3`);

  // biome-ignore format: a line for each problem
  test.for<[string, 'Deployment' | 'Job', container: object, pod: object, expected: RegExp[]]>([
    ['a crash loop', 'Deployment', failing, {}, [/^CRASH_LOOP: container "main" keeps exiting with code 3$/]],
    ['a failing liveness probe', 'Deployment', { ...sh(IDLE), livenessProbe: { ...probe, failureThreshold: 1 } }, {}, [/^PROBE_FAILING: .* killed for failing its liveness probe \(GET \/up on port 80\): the connection is refused$/]],
    ['a failing readiness probe', 'Deployment', { ...sh(`httpd -h /tmp; ${IDLE}`), readinessProbe: probe }, {}, [/^PROBE_FAILING: .* readiness probe \(GET \/up on port 80\): it answers 404$/]],
    ['too little memory', 'Deployment', { ...sh('exec dd if=/dev/zero of=/dev/null bs=200M'), resources: { limits: { memory: '32Mi' } } }, {}, [/^OUT_OF_MEMORY: .* with a limit of 32Mi$/]],
    ['a program that does not exist', 'Deployment', { command: [`serve -p ${SECRET}`] }, {}, [/^CANNOT_START: container "main" cannot start: its program is not in the PATH of the image$/]],
    ['a missing key', 'Deployment', fromKey, {}, [/^MISSING_CONFIG: container "main" needs key "a" of ConfigMap "kube-root-ca.crt"/]],
    ['a missing Secret', 'Deployment', { envFrom: [{ secretRef: { name: 'db' } }] }, {}, [/^MISSING_CONFIG: container "main" needs Secret "db"/]],
    ['a pod that fits no node', 'Deployment', { resources: { requests: { cpu: '64' } } }, {}, [/^UNSCHEDULABLE: no node can take the pod: 0\/1 nodes are available: 1 Insufficient cpu\.$/]],
    ['a missing claim', 'Deployment', {}, { volumes: [{ name: 'v', persistentVolumeClaim: { claimName: 'data' } }] }, [/^VOLUME_UNBOUND: volume claim "data" does not exist$/]],
    ['a failed container', 'Job', failing, {}, [/^CONTAINER_FAILED: container "main" exited with code 3$/, /^JOB_FAILED: .*backoff limit$/]],
    ['a passed deadline', 'Job', sh(IDLE), { activeDeadlineSeconds: 1 }, [/^DEADLINE_EXCEEDED: the pod ran past its deadline of 1 s$/, /^JOB_FAILED/]],
  ])('names %s of a %s', async ([, kind, container, pod, expected], { expect }) => {
    const at = await newNamespace();
    await at.run(kind, 'app', at.podSpec(container, pod), kind === 'Job' ? { backoffLimit: 0 } : {});
    await expect.poll(() => at.problems(kind, 'app'), SLOWLY).toEqual(expected.map((each) => expect.stringMatching(each)));
    await kube.delete(at.path(kind, 'app'));
  });

  test('names a quota', async ({ expect }) => {
    const at = await newNamespace();
    await at.create('ResourceQuota', 'none', { hard: { pods: '0' } });
    await expect.poll(() => kube.get(at.path('ResourceQuota', 'none'))).toHaveProperty('status.used');
    await at.run('Deployment', 'app');
    const quota = /^QUOTA_EXCEEDED: its pods are refused: exceeded quota: none/;
    await expect.poll(() => at.problems('Deployment', 'app')).toEqual([expect.stringMatching(quota)]);
  });

  test('names a bad image once for all replicas, with its cause', async ({ expect }) => {
    const at = await newNamespace();
    const image = node.image.replace(/:1$/, ':typo');
    await at.run('Deployment', 'app', at.podSpec({ image }), { replicas: 2 });
    // The cause is what the node met last: after the lab's registry, it tries its own loopback.
    const problem = expect.stringMatching(`^IMAGE_PULL: container "main" cannot pull ${image}: failed to do request`);
    const states = async () => {
      const pods = await at.pods('app');
      const read = ({ name }: { name: string }) => kube.text(at.path('Pod', name));
      return (await Promise.all(pods.map(read))).map((pod) => pod.includes('ImagePullBackOff'));
    };
    await expect.poll(() => at.problems('Deployment', 'app'), SLOWLY).toEqual([problem]);
    await expect.poll(states, SLOWLY).toEqual([true, true]);
    expect(await at.problems('Deployment', 'app')).toEqual([problem]);
  });

  test("names a volume's missing ConfigMap until it exists, though its Event stays", async ({ expect }) => {
    const at = await newNamespace();
    const container = { ...sh(IDLE), volumeMounts: [{ name: 'conf', mountPath: '/conf' }] };
    await at.run('Deployment', 'app', at.podSpec(container, { volumes: [{ name: 'conf', configMap: { name: 'c' } }] }));
    const problem = 'MISSING_CONFIG: volume "conf" needs ConfigMap "c", which does not exist';
    await expect.poll(() => at.problems('Deployment', 'app'), SLOWLY).toEqual([problem]);
    await kube.post(at.path('ConfigMap'), { metadata: { name: 'c' } });
    await expect.poll(() => at.health('Deployment', 'app'), SLOWLY).toMatchObject({ state: 'HEALTHY' });
    expect(await at.problems('Deployment', 'app')).toEqual([]);
  });
});

describe('podExec', () => {
  let at: Workloads;
  const exec = (command: string[], more = {}) => at.act('podExec', { pod: 'shell', command, ...more });
  const ENDED = { exitCode: 0, stdout: '', stderr: '', timedOut: false, truncated: false };

  beforeAll(async () => {
    at = await newNamespace();
    await at.create('Pod', 'shell', at.podSpec(sh(IDLE)));
  });

  test('gives both streams and the exit code', async () => {
    await expect.poll(() => at.health('Pod', 'shell'), SLOWLY).toMatchObject({ state: 'HEALTHY' });
    const result = await exec(['sh', '-c', 'echo out; echo err >&2; exit 7']);
    expect(result).toEqual({ ...ENDED, exitCode: 7, stdout: 'out\n', stderr: 'err\n' });
  });

  test('passes each word as it is, through no shell', async () => {
    const words = ['$HOME; id', '', 'a&b=c+d%20#', 'é😀\n'];
    expect(await exec(['printf', '[%s]', ...words])).toEqual({ ...ENDED, stdout: `[${words.join('][')}]` });
  });

  test.for(['httpProxy', 'socksProxy'] as const)("goes through the kubeconfig's %s", async (proxy) => {
    const proxies = await startApiServerProxies(cluster);
    onTestFinished(proxies.stop);
    // Only the proxy leads from this address to the API server.
    const entry = clusterEntry({ server: new URL(proxies.rancher.server).origin, ca: cluster.ca });
    const lab = { cluster: { ...entry, 'proxy-url': proxies[proxy] }, user: { token: cluster.token } };
    await gateway.register(proxy, yamlOf(configOf({ lab })));
    expect(await exec(['echo', 'hi'], { cluster: proxy })).toEqual({ ...ENDED, stdout: 'hi\n' });
  });

  test('feeds stdin to its end', async () => {
    expect(await exec(['wc', '-c'], { stdin: 'x'.repeat(200_000) })).toEqual({ ...ENDED, stdout: '200000\n' });
    expect(await exec(['cat'], { stdin: '' })).toEqual(ENDED);
  });

  test('gives what was printed when the time runs out', async () => {
    const result = await exec(['sh', '-c', 'echo begun; sleep 999'], { timeoutSeconds: 8 });
    expect(result).toEqual({ ...ENDED, exitCode: null, stdout: 'begun\n', timedOut: true });
  });

  test('keeps the first MiB in whole characters, and still gives the exit code', async () => {
    const result = await exec(['sh', '-c', 'head -c 1048575 /dev/zero | tr "\\0" x; echo é and more; exit 2']);
    expect(result).toEqual({ ...ENDED, exitCode: 2, stdout: 'x'.repeat(1048575), truncated: true });
  });

  test('hangs up on a flood', async () => {
    const result = await exec(['cat', '/dev/zero'], { timeoutSeconds: 300 });
    expect(result).toMatchObject({ exitCode: null, timedOut: false, truncated: true });
  });

  test('says that a command line in one word is no program, and records none of its arguments', async () => {
    expect(await exec([`login -p ${SECRET}`])).toMatch(/^INVALID_INPUT: command: .*not in the PATH.*"sh", "-c"/);
    const history = await gateway.admin.data('{ project { activity(first: 1) { nodes { type data } } } }');
    const data = { cluster: 'lab', pod: 'shell', container: 'main', program: 'login', error: 'INVALID_INPUT' };
    expect(history).toEqual({ project: { activity: { nodes: [{ type: 'pod.executed', data }] } } });
    expect(gateway.logged.join()).not.toContain(SECRET);
  });
});

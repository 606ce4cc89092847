import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { listenOnLoopback } from '../../lab/ports.ts';
import { startProxy } from '../../lab/proxy.ts';
import { startStandInKubelet } from '../../lab/stand-in-kubelet.ts';
import { packaged } from '../../src/lib/package-root.ts';
import { findProgram } from '../../src/lib/programs.ts';
import { Deployer, READY } from '../harness/deploys.ts';
import { useGateway } from '../harness/fixture.ts';
import { StandInIssuer } from '../harness/issuer.ts';

const { gateway, kube } = useGateway({ FAIRLEAD_PATIENCE_SECONDS: '1' });

/** A new namespace, and the script with a key for that alone. */
async function partner(role: 'DEVELOPER' | 'VIEWER' = 'DEVELOPER') {
  const namespace = await kube.createNamespace('partner');
  const labels = { 'pod-security.kubernetes.io/enforce': 'baseline' };
  await kube.patch(`/api/v1/namespaces/${namespace}`, { metadata: { labels } });
  const key = await gateway.key({ role, clusters: ['lab'], namespaces: [namespace] });
  function deploy(args: string[], env: Record<string, string> = {}, into = namespace) {
    const child = spawn(packaged('examples/ci-deploy.sh'), ['lab', into, ...args], {
      env: { PATH: process.env.PATH, FAIRLEAD_URL: gateway.url, FAIRLEAD_TOKEN: key.token, ...env },
    });
    onTestFinished(() => void child.kill());
    const output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr'] as const) {
      child[name].on('data', (chunk) => {
        output[name] += chunk;
      });
    }
    const ended = once(child, 'close').then(([code]) => ({ code: Number(code), ...output }));
    const begun = () => expect.poll(() => output.stdout + output.stderr).toMatch(/^Deploying \S+ as run_/);
    return Object.assign(ended, { output, begun });
  }
  return { at: new Deployer(kube, gateway.admin, namespace), key, deploy };
}

/** A PATH on which curl notes its arguments. */
function watchedCurl() {
  const folder = mkdtempSync(join(tmpdir(), 'fairlead-curl-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const script = `#!/bin/sh\nprintf '%s\\n' "$@" >>"$0.log"\nexec '${findProgram('curl')}' "$@"\n`;
  writeFileSync(join(folder, 'curl'), script, { mode: 0o755 });
  return { PATH: folder + delimiter + process.env.PATH, noted: () => readFileSync(join(folder, 'curl.log'), 'utf8') };
}

test('it waits through a restart of the gateway and succeeds, with the token in no argument or output', async () => {
  const { at, key, deploy } = await partner();
  const { PATH, noted } = watchedCurl();
  const running = deploy(['web', 'web:1', '8080'], { PATH });
  await running.begun();
  await gateway.shutDown();
  await expect.poll(() => running.output.stderr).toContain('trying again');
  await gateway.start();
  await at.report('web', READY);

  const { code, stdout, stderr } = await running;
  expect([code, ...stdout.trim().split('\n').slice(-2)]).toEqual([0, 'Deployment "web": rolled out', 'SUCCEEDED']);
  expect(await at.find('services', 'web')).toMatchObject({ spec: { ports: [{ port: 8080 }] } });
  expect(noted()).toContain('waitSeconds');
  expect(noted() + stdout + stderr).not.toContain(key.token);
});

test('a failure exits with 1 and the diagnosis, and the same key gives the same run again', async () => {
  const { at, deploy } = await partner();
  const kubelet = await startStandInKubelet(kube);
  onTestFinished(kubelet.stop);
  const env = { IDEMPOTENCY_KEY: 'job-7' };
  const running = deploy(['web', 'web:missing'], env);
  await running.begun();
  const waiting = { reason: 'ErrImagePull', message: 'manifest "web:missing" not found' };
  const container = { name: 'web', image: 'web:missing', imageID: '', ready: false, restartCount: 0 };
  const { metadata } = await at.newPod('web');
  await kube.post(`${at.path('pods', metadata?.name)}/binding`, {
    metadata: { name: metadata?.name },
    target: { name: kubelet.nodeName },
  });
  await at.report('web', { phase: 'Pending', containerStatuses: [{ ...container, state: { waiting } }] });

  const failed = await running;
  expect(failed).toMatchObject({ code: 1, stdout: expect.stringMatching(/\nFAILED\n$/) });
  expect(failed.stderr).toMatch(/\nIMAGE_PULL\n.*manifest "web:missing" not found.*\n.+/);
  expect(await deploy(['web', 'web:missing'], env)).toEqual(failed);
  expect((await deploy(['web', 'web:other'], env)).stderr).toMatch(/^ci-deploy: CONFLICT: /);
});

test('a refusal exits with 2 and one line, and deploys nothing', async () => {
  const [{ at, deploy }, viewer] = await Promise.all([partner(), partner('VIEWER')]);
  const closed = await startProxy(Number(new URL(gateway.url).port));
  onTestFinished(closed.stop);
  closed.refuse();
  const WEB = ['web', 'web:1'];
  for (const [running, reason] of [
    [deploy(WEB, {}, viewer.at.namespace), 'FORBIDDEN: '],
    [viewer.deploy(WEB), 'FORBIDDEN: '],
    [deploy(WEB, { FAIRLEAD_TOKEN: 'flk_unknown' }), 'UNAUTHENTICATED: '],
    [deploy(['Web!', 'web:1']), 'INVALID_INPUT: name'],
    [deploy(WEB, { FAIRLEAD_URL: `${gateway.url}/elsewhere` }), '.* answered with HTTP 404'],
    [deploy(WEB, { FAIRLEAD_TOKEN: '' }), 'usage: '],
    [deploy([...WEB, '80, "env": {}']), 'PORT and TIMEOUT_SECONDS take a positive number'],
    [deploy(['web', 'web:1\n']), 'an argument or IDEMPOTENCY_KEY holds a control character'],
  ] as const) {
    expect(await running).toEqual({ code: 2, stdout: '', stderr: expect.stringMatching(`^ci-deploy: ${reason}.*\n$`) });
  }
  const unreached = await deploy(WEB, { FAIRLEAD_URL: `http://127.0.0.1:${closed.port}`, RETRIES: '1' });
  expect([unreached.code, closed.connections]).toEqual([2, 2]);
  expect([await at.names('deployments'), await viewer.at.names('deployments')]).toEqual([[], []]);
});

test('quotes, backslashes and shell syntax in a value stay text', async () => {
  const { at, key, deploy } = await partner();
  const odd = 'web:1","dryRun":true,"x":"\\n\\$(id)`id`%s&';
  expect((await deploy(['web', odd])).stderr).toMatch(/^ci-deploy: INVALID_INPUT: apps.0.image: a tag is/);
  const running = deploy(['web', 'web:1'], { IDEMPOTENCY_KEY: odd });
  await running.begun();
  await at.report('web', READY);
  expect((await running).code).toBe(0);
  const other = { name: 'web', type: 'SERVICE', image: 'web:2' } as const;
  expect(await at.as(key).refusal([other], { idempotencyKey: odd })).toMatch(/^CONFLICT/);
});

test("the example workflow deploys with the job's own token, and only from the branch that is granted", async () => {
  const { at } = await partner();
  const issuer = await (await new StandInIssuer().start()).addTo(gateway.admin);
  const claims = { repository: 'example/shop', ref: 'refs/heads/main' };
  await issuer.grant(gateway.admin, { claims, role: 'DEVELOPER', namespaces: [at.namespace] });
  // Stands in for the runner's token service. The job's request token says which branch it is of.
  const service = createServer(({ url = '', headers }, response) => {
    const ref = `refs/heads/${headers.authorization?.replace('Bearer ', '')}`;
    const aud = new URL(url, issuer.url).searchParams.get('audience') ?? '';
    const signing = issuer.token({ ...claims, ref, aud, sub: `repo:example/shop:ref:${ref}` });
    void signing.then((value) => response.end(JSON.stringify({ count: 1, value }, null, 1)));
  });
  const ACTIONS_ID_TOKEN_REQUEST_URL = `http://127.0.0.1:${await listenOnLoopback(service)}/token?api-version=2.0`;
  onTestFinished(() => {
    service.close();
    issuer.stop();
  });
  const workflow = parse(readFileSync(packaged('examples/github-actions.yml'), 'utf8'));
  const step = workflow.jobs.deploy.steps.at(-1);
  const job = (branch: string) => {
    const ours = { FAIRLEAD_URL: gateway.url, CLUSTER: 'lab', NAMESPACE: at.namespace, IMAGE: 'web:1' };
    const runner = { PATH: process.env.PATH, ACTIONS_ID_TOKEN_REQUEST_URL, ACTIONS_ID_TOKEN_REQUEST_TOKEN: branch };
    return promisify(execFile)('sh', ['-c', step.run], {
      cwd: packaged('examples'),
      env: { ...step.env, ...ours, ...runner },
    });
  };

  await expect(job('feature')).rejects.toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no grant names you'),
  });
  const [{ stdout }] = await Promise.all([job('main'), at.report('web', READY)]);
  expect(stdout).toMatch(/\nSUCCEEDED\n$/);
  const history = `{ project { activity(filter: {namespace: "${at.namespace}", types: ["deploy.requested"]}) { nodes { actor { name } } } } }`;
  expect(await gateway.admin.data(history)).toEqual({
    project: { activity: { nodes: [{ actor: { name: 'repo:example/shop:ref:refs/heads/main' } }] } },
  });
});

import { expect, inject, test } from 'vitest';
import { useGateway } from '../harness/fixture.ts';
import { connectMcp } from '../harness/mcp.ts';
import { searchLogs } from '../harness/tail.ts';
import { Workloads } from '../harness/workloads.ts';

const { gateway, kube } = useGateway();

test("finds an init container's line and a crashed run's, which a diagnosis shows too", async () => {
  const at = new Workloads(kube, gateway.admin, await kube.createNamespace('search'), inject('node').image);
  const { namespace, image } = at;
  const crashOnce =
    '[ -e /work/ran ] || { touch /work/ran; echo "Step 2: fatal" >&2; exit 3; }; echo "step 3"; exec sleep 9999';
  const main = {
    command: ['sh', '-c', crashOnce],
    volumeMounts: [{ name: 'work', mountPath: '/work' }],
    readinessProbe: { tcpSocket: { port: 1 }, initialDelaySeconds: 9999 },
  };
  const initContainers = [{ name: 'migrate', image, command: ['sh', '-c', 'echo "step 1"; seq 1000'] }];
  await at.run('Deployment', 'web', at.podSpec(main, { initContainers, volumes: [{ name: 'work', emptyDir: {} }] }));

  const variables = { namespace, workload: 'deployment/web', pattern: '^step \\d', regex: true, ignoreCase: true };
  await expect
    .poll(() => searchLogs(gateway.admin, variables), { interval: 1000 })
    .toMatchObject({ texts: ['step 1', 'Step 2: fatal', 'step 3'], truncated: false });
  const { text } = await (await connectMcp(gateway.admin)).call('diagnose_namespace', { namespace });
  expect(text).toMatch(/Deployment web: .*\n- CRASH_LOOP: .* code 3\n.*\n.*\n {2}\| Step 2: fatal$/);
  await kube.delete(at.path('Deployment', 'web'));
});

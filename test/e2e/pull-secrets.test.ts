import type { V1Pod } from '@kubernetes/client-node';
import { afterAll, beforeAll, expect, inject, test } from 'vitest';
import { type LabRegistry, startRegistry } from '../../lab/registry.ts';
import { useGateway } from '../harness/fixture.ts';
import { connectRegistry, ensure, loginsIn, TestPolicy } from '../harness/pull-secrets.ts';

const { gateway, kube } = useGateway();
let registry: LabRegistry;

beforeAll(async () => {
  registry = await startRegistry(inject('node').sparePorts[2], { login: { username: 'robot', password: 'first' } });
  await registry.push('team/app', '1', { command: ['sleep', '9999'] });
});
afterAll(() => registry?.stop());

test('a pod that cannot pull runs once a policy is set, and new pods pull after the password changes', async () => {
  const namespace = await kube.createNamespace('private');
  const pods = `/api/v1/namespaces/${namespace}/pods`;
  // Always, so that the node asks the registry although it has the image.
  const containers = [{ name: 'app', image: `${registry.host}/team/app:1`, imagePullPolicy: 'Always' }];
  const start = (name: string, secret?: string) =>
    kube.post(pods, { metadata: { name }, spec: { containers, imagePullSecrets: [{ name: secret }] } });
  const stateOf = (name: string) =>
    expect.poll(
      async () => {
        const { state } = (await kube.get<V1Pod>(`${pods}/${name}`)).status?.containerStatuses?.[0] ?? {};
        return state?.running ? 'running' : (state?.waiting?.message ?? '');
      },
      { interval: 500 },
    );

  await start('early', 'pull');
  await stateOf('early').toMatch(/no basic auth credentials|401/);
  const url = `http://${registry.host}/team`;
  const registries = [await connectRegistry(gateway.admin, { url })];
  await new TestPolicy(gateway.admin).set({ registries, namespaces: [namespace] });
  await stateOf('early').toBe('running');

  const [ensured] = await ensure(gateway.admin, namespace, registries);
  await registry.setLogin({ username: 'robot', password: 'second' });
  await start('outdated', 'pull');
  await stateOf('outdated').toMatch(/401/);
  await gateway.admin.mutate('registryUpdate', { registry: registries[0], password: 'second', verify: true });
  for (const name of ['pull', ensured]) {
    await expect.poll(() => loginsIn(kube, namespace, name)).toEqual({ [`${registry.host}/team`]: 'robot:second' });
  }
  await Promise.all([start('by-policy', 'pull'), start('by-ensured', ensured)]);
  await stateOf('by-policy').toBe('running');
  await stateOf('by-ensured').toBe('running');
});

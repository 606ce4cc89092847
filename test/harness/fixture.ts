import { afterAll, beforeAll, inject } from 'vitest';
import { Kube, kubeconfigFor } from '../../lab/kube.ts';
import type { Timings } from '../../src/config.ts';
import { TestGateway } from './gateway.ts';
import { mirrorBarrier } from './mirror-barrier.ts';

/** For the tests of one file: a gateway of their own, in which the shared control plane is the cluster `lab`. */
export function useGateway(settings: Record<string, string> = {}, timings?: Partial<Timings>) {
  const cluster = inject('cluster');
  const gateway = new TestGateway(settings, timings);
  beforeAll(async () => {
    await gateway.start();
    await gateway.register('lab', kubeconfigFor(cluster));
  });
  afterAll(() => gateway.stop());
  return { gateway, cluster, kube: new Kube(cluster, mirrorBarrier(gateway)) };
}

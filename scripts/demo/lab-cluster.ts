import { writeFileSync } from 'node:fs';
import { startControlPlane } from '../../lab/control-plane.ts';
import { Kube, kubeconfigFor } from '../../lab/kube.ts';
import { startNode } from '../../lab/node.ts';
import { runnerSettings } from '../../lab/runner-image.ts';
import { Failure, reasonOf } from '../../src/lib/errors.ts';
import { CLUSTER, type DemoCluster } from './cluster.ts';
import type { Lifetime } from './lifetime.ts';
import { startMetrics } from './metrics.ts';
import type { Progress } from './progress.ts';
import { applySample, NAMESPACE, sampleRuns } from './sample.ts';

/** Starts a control plane and an emulated node, and writes the gateway's kubeconfig to the path `kubeconfig`. */
export async function startLabCluster(
  { kubeconfig, gatewayPort }: { kubeconfig: string; gatewayPort: number },
  lifetime: Lifetime,
  progress: Progress,
): Promise<DemoCluster> {
  const controlPlane = lifetime.keep(await startControlPlane({ name: CLUSTER, progress: progress.step }));
  writeFileSync(kubeconfig, kubeconfigFor({ ...controlPlane, name: CLUSTER, namespace: NAMESPACE }), { mode: 0o600 });
  const node = await startNode(controlPlane, progress.step).then(
    (started) => lifetime.keep(started),
    (error: unknown) => ({ image: undefined, failure: error instanceof Failure ? error.message : reasonOf(error) }),
  );
  lifetime.signal.throwIfAborted();
  return {
    namespace: NAMESPACE,
    settings: 'failure' in node ? {} : await runnerSettings(node, gatewayPort, progress.step),
    kubectlArgs: ['--kubeconfig', kubeconfig],
    async startSample() {
      const kube = new Kube(controlPlane);
      await applySample(kube, node.image);
      if ('failure' in node) {
        progress.say(`\nThe cluster has no node, so its pods stay Pending and have no logs. All else works.`);
        progress.say(`The node did not start: ${node.failure}`);
        progress.say('To use a cluster that you have, such as kind, run `npm run demo -- --context NAME`.');
        return;
      }
      lifetime.keep(await startMetrics(kube));
      if (!(await sampleRuns(kube, lifetime.signal)))
        progress.say('The sample app is slow to start, so its logs will be late.');
    },
  };
}

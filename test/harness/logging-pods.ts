import type { V1OwnerReference } from '@kubernetes/client-node';
import { afterAll, beforeAll } from 'vitest';
import type { Kube } from '../../lab/kube.ts';
import { type PodOptions, type StandInKubelet, startStandInKubelet } from '../../lab/stand-in-kubelet.ts';

type Options = Omit<PodOptions, 'namespace' | 'name'>;

/** For the tests of one file: pods on a stand-in kubelet, whose logs a test writes. Each call gives a new namespace. */
export function useLoggingPods(kube: Kube) {
  let kubelet: StandInKubelet;
  beforeAll(async () => {
    kubelet = await startStandInKubelet(kube);
  });
  afterAll(() => kubelet.stop());

  return async () => {
    const namespace = await kube.createNamespace('logs');
    /** A pod whose containers have not started. */
    const pending = (name: string, options?: Options) => kubelet.createPod({ namespace, name, ...options });
    /** A pod whose first container is running and has written `lines`. */
    const running = async (name: string, lines: string[] = [], options?: Options) => {
      const pod = await pending(name, options);
      const main = pod.container();
      await main.start();
      main.write(lines);
      return Object.assign(main, { pod });
    };
    return { namespace, pending, running };
  };
}

/** A reference that makes a pod the object's own, without inviting a controller to manage the pod. */
export function ownedBy(owner: { apiVersion: string; kind: string; metadata: { name: string; uid: string } }) {
  const { apiVersion, kind, metadata } = owner;
  const ownerReferences: V1OwnerReference[] = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }];
  return { ownerReferences };
}

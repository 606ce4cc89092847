import type { TestProject } from 'vitest/node';
import { startControlPlane } from '../../lab/control-plane.ts';
import type { Access } from '../../lab/kube.ts';

declare module 'vitest' {
  interface ProvidedContext {
    /** A control plane with controllers, which all of a suite's tests share. Each works in namespaces of its own. */
    cluster: Access & { port: number; folder: string };
  }
}

export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  const { server, port, token, ca, folder, hasControllers, stop } = await startControlPlane();
  project.provide('cluster', { server, port, token, ca, folder, hasControllers });
  return stop;
}

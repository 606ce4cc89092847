import type { TestProject } from 'vitest/node';
import { type LabNode, startNode } from '../../lab/node.ts';

declare module 'vitest' {
  interface ProvidedContext {
    /** A real node in the shared cluster. */
    node: Omit<LabNode, 'stop'>;
  }
}

export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  const { stop, ...node } = await startNode(project.getProvidedContext().cluster, console.error);
  project.provide('node', node);
  return stop;
}

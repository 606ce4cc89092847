import { readFileSync } from 'node:fs';
import type { V1Deployment } from '@kubernetes/client-node';
import { parseAllDocuments } from 'yaml';
import type { Kube } from '../../lab/kube.ts';
import { sleep } from '../../src/lib/wait.ts';

export const NAMESPACE = 'demo';

const START_TIMEOUT_MS = 120_000;

export function sampleManifests(image: string): string {
  const text = readFileSync(new URL('sample.yaml', import.meta.url), 'utf8');
  return text.replaceAll('image: busybox', `image: ${image}`);
}

/** Creates the sample app. `image` is the name under which the node finds busybox. */
export async function applySample(kube: Kube, image = 'busybox'): Promise<void> {
  await kube.post('/api/v1/namespaces', { metadata: { name: NAMESPACE } });
  for (const document of parseAllDocuments(sampleManifests(image))) {
    const object: { apiVersion: string; kind: string; metadata: { name: string } } = document.toJS();
    const api = object.apiVersion === 'v1' ? '/api/v1' : `/apis/${object.apiVersion}`;
    const path = `${api}/namespaces/${NAMESPACE}/${object.kind.toLowerCase()}s/${object.metadata.name}`;
    await kube.patch(path, object, 'apply');
  }
}

/** Waits for the Deployment's pods, and says whether they all run. */
export async function sampleRuns(kube: Kube, signal: AbortSignal): Promise<boolean> {
  const deadline = Date.now() + START_TIMEOUT_MS;
  while (Date.now() < deadline && !signal.aborted) {
    const { spec, status } = await kube.get<V1Deployment>(`/apis/apps/v1/namespaces/${NAMESPACE}/deployments/web`);
    if (status?.readyReplicas === spec?.replicas) return true;
    await sleep(250, signal);
  }
  return false;
}

import { z } from 'zod';
import { NodeBudget, readYaml } from '../../kube/manifests/yaml.ts';
import { valueAt } from '../../kube/objects.ts';
import { failedWith } from '../../lib/errors.ts';
import type { ObjectReference } from '../resources/object-set.ts';
import { UnreadableRelease } from './payload.ts';

const MAX_OBJECTS = 2000;
const MAX_YAML_NODES = 500_000;
/** The top-level fields that make up most of a manifest, each with all of its lines. */
const BULK = /^(?:spec|data|stringData|binaryData|rules):(?: *[\n#][\s\S]*?)(?=^[^\s#-]|^---|(?![\s\S]))/gm;

const name = z.string().min(1).max(253);
const named = z.object({
  apiVersion: name,
  kind: name,
  metadata: z.object({ name, namespace: z.string().max(63).nullish() }),
});

/** The objects that a release's manifest names. Those without a namespace are in the release's. */
export async function objectsIn(manifest: string, namespace: string): Promise<ObjectReference[]> {
  const references: ObjectReference[] = [];
  try {
    const source = { path: 'manifest', title: 'its manifest' };
    for await (const { value } of readYaml(manifest.replace(BULK, ''), source, new NodeBudget(MAX_YAML_NODES))) {
      const items = valueAt(value, ['items']);
      for (const object of Array.isArray(items) ? items : [value]) {
        const { apiVersion, kind, metadata } = named.safeParse(object).data ?? {};
        if (!apiVersion || !kind || !metadata) continue;
        const group = apiVersion.slice(0, Math.max(apiVersion.indexOf('/'), 0));
        references.push({ group, kind, namespace: metadata.namespace || namespace, name: metadata.name });
      }
    }
  } catch (error) {
    if (failedWith(error, 'LIMIT_EXCEEDED')) throw new UnreadableRelease('LIMIT_EXCEEDED', 'its manifest is too large');
    throw failedWith(error, 'INVALID_INPUT')
      ? new UnreadableRelease('INVALID_INPUT', 'its manifest is not YAML')
      : error;
  }
  if (references.length > MAX_OBJECTS)
    throw new UnreadableRelease('LIMIT_EXCEEDED', `it names more than ${MAX_OBJECTS} objects`);
  // A part of a text may keep the whole of it in memory, and a copy does not.
  return structuredClone(references);
}

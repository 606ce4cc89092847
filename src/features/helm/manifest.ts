import { z } from 'zod';
import { NodeBudget, readYaml } from '../../kube/manifests/yaml.ts';
import { valueAt } from '../../kube/objects.ts';
import { failedWith } from '../../lib/errors.ts';
import type { ObjectReference } from '../resources/object-set.ts';
import { UnreadableRelease } from './payload.ts';

const MAX_OBJECTS = 2000;
const [MAX_DOCUMENTS, MAX_YAML_NODES] = [10_000, 1_000_000];
/** In characters. Of a document that is longer than `whole`, only what names its object is parsed. */
const LENGTH = { whole: 32_000, max: 250_000 };
/** The top-level fields that name an object, each with all of its lines. */
const NAMING = /^(?:apiVersion|kind|metadata):[\s\S]*?(?=^[^\s#]|(?![\s\S]))/gm;

const name = z.string().min(1).max(253);
const named = z.object({
  apiVersion: name,
  kind: name,
  metadata: z.object({ name, namespace: z.string().max(63).nullish() }),
});

/** The objects that a release's manifest names. Those without a namespace are in the release's. */
export async function objectsIn(
  manifest: string,
  namespace: string,
  nextTurn: () => Promise<void>,
): Promise<ObjectReference[]> {
  const references: ObjectReference[] = [];
  try {
    for await (const value of documentsIn(manifest, nextTurn)) {
      const items = valueAt(value, ['items']);
      for (const object of Array.isArray(items) ? items : [value]) {
        const { apiVersion, kind, metadata } = named.safeParse(object).data ?? {};
        if (!apiVersion || !kind || !metadata) continue;
        const group = apiVersion.slice(0, Math.max(apiVersion.indexOf('/'), 0));
        references.push({ group, kind, namespace: metadata.namespace || namespace, name: metadata.name });
      }
    }
  } catch (error) {
    if (failedWith(error, 'LIMIT_EXCEEDED')) throw tooLarge();
    throw failedWith(error, 'INVALID_INPUT')
      ? new UnreadableRelease('INVALID_INPUT', 'its manifest is not YAML')
      : error;
  }
  if (references.length > MAX_OBJECTS)
    throw new UnreadableRelease('LIMIT_EXCEEDED', `it names more than ${MAX_OBJECTS} objects`);
  // A part of a text may keep the whole of it in memory, and a copy does not.
  return structuredClone(references);
}

async function* documentsIn(manifest: string, nextTurn: () => Promise<void>): AsyncGenerator<unknown> {
  const [source, budget] = [{ path: 'manifest', title: 'its manifest' }, new NodeBudget(MAX_YAML_NODES)];
  const texts = manifest.split(/^---(?=\s)/m, MAX_DOCUMENTS + 1);
  if (texts.length > MAX_DOCUMENTS) throw tooLarge();
  for (const whole of texts) {
    await nextTurn();
    const naming = whole.length > LENGTH.whole ? whole.match(NAMING) : null;
    // A List's objects are in `items`.
    const text = naming && !/^items:/m.test(whole) ? naming.join('') : whole;
    if (text.length > LENGTH.max) throw tooLarge();
    for await (const { value } of readYaml(text, source, budget)) yield value;
  }
}

function tooLarge(): UnreadableRelease {
  return new UnreadableRelease('LIMIT_EXCEEDED', 'its manifest is too large');
}

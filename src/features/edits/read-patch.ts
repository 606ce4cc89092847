import { z } from 'zod';
import type { PatchType } from '../../kube/client/writer.ts';
import { entriesAt, isFields, withAt } from '../../kube/manifests/manifest.ts';
import { base64, NOT_BASE64 } from '../../kube/manifests/read-manifests.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { maskIn } from '../../kube/secret-masks.ts';
import { invalid } from '../../lib/errors.ts';
import { stepsOf } from '../resources/json-pointer.ts';
import { unmasked, withoutMasks } from './secret-masks.ts';

const pointer = z.string().regex(/^(\/|$)/);
const operationSchema = z.union([
  z.object({ op: z.enum(['add', 'replace', 'test']), path: pointer, value: z.json() }),
  z.object({ op: z.enum(['copy', 'move']), path: pointer, from: pointer }),
  z.object({ op: z.literal('remove'), path: pointer }),
]);
type Operation = z.infer<typeof operationSchema>;
export type Patch = Operation[] | Record<string, unknown>;

/** The parts of a Secret that `test`, `copy` and `move` may name. Annotations may hold copies of its values. */
const READABLE = /^\/(type|immutable|metadata\/(name|namespace|uid|resourceVersion|(labels|finalizers)(\/.*)?))$/;

/** The labels and annotations of an object, and of its pod template. */
const TEXT_MAPS = [['metadata'], ['spec', 'template', 'metadata']].flatMap((metadata) => [
  [...metadata, 'labels'],
  [...metadata, 'annotations'],
]);

/** Checks a patch. No message quotes a value of it, since that may be a Secret's. */
export function readPatch(patch: unknown, type: PatchType | undefined, isSecret: boolean): Patch {
  const read = readForm(patch, type, isSecret);
  for (const part of partsOf(read)) checkValues(part, isSecret);
  return read;
}

/** The API server refuses these values too, but does not say where they are. */
function checkValues(part: unknown, isSecret: boolean): void {
  for (const map of isSecret ? [...TEXT_MAPS, ['data'], ['stringData']] : TEXT_MAPS) {
    for (const [key, value] of entriesAt(part, map)) {
      // A null removes its key, and `$` begins a directive of a strategic patch.
      if (value === null || key.startsWith('$') || maskIn(value)) continue;
      const fault = (message: string) => invalid('patch', `${[...map, key].join('.')}: ${message}`);
      if (typeof value !== 'string') throw fault('expected text: put it in quotes');
      if (map[0] === 'data' && !base64.safeParse(value).success) throw fault(NOT_BASE64);
    }
  }
}

function readForm(patch: unknown, type: PatchType | undefined, isSecret: boolean): Patch {
  if (type !== 'json') {
    if (isFields(patch) && isFields(patch.metadata === undefined ? {} : patch.metadata)) return patch;
    if (isFields(patch)) throw invalid('patch.metadata', 'expected an object');
    throw invalid(
      'patch',
      Array.isArray(patch) ? 'a list of operations needs `type: JSON`' : 'expected an object, and not its text',
    );
  }
  if (!Array.isArray(patch)) throw invalid('patch', 'a JSON Patch is a list of operations');
  return patch.map((each, index) => {
    const operation = operationSchema.safeParse(each).data;
    if (!operation)
      throw invalid(
        `patch.${index}`,
        'expected an `op` of RFC 6902, a `path` such as /spec/replicas, and its `value` or `from`',
      );
    const touched =
      'from' in operation ? [operation.from, operation.path] : operation.op === 'test' ? [operation.path] : [];
    if (isSecret && !touched.every((each) => READABLE.test(each)))
      throw invalid(
        `patch.${index}`,
        `\`${operation.op}\` could reveal a Secret's value, so it cannot name its data or annotations`,
      );
    return operation;
  });
}

/** A Secret's patch, with the live values in place of its masks. */
export function withLiveValues(patch: Patch, secret: KubeObject): Patch {
  if (!Array.isArray(patch)) return withoutMasks(patch, secret);
  return patch.flatMap((operation) => {
    if (!('value' in operation)) return operation;
    const value = unmasked(operation.value, stepsOf(operation.path), secret);
    return value === undefined ? [] : withAt(operation, ['value'], value);
  });
}

/** What a patch sets, as parts of an object. */
export function partsOf(patch: Patch): unknown[] {
  if (!Array.isArray(patch)) return [patch];
  return patch.flatMap((operation) => {
    if (!('value' in operation)) return [];
    return [operation.path === '' ? operation.value : withAt({}, stepsOf(operation.path), operation.value)];
  });
}

export function namesStatus(patch: Patch): boolean {
  if (!Array.isArray(patch)) return patch.status !== undefined;
  return patch.some(({ op, path }) => op !== 'test' && stepsOf(path)[0] === 'status');
}

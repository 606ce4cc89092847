import type { V1Secret } from '@kubernetes/client-node';
import type { KubeObject, Stored } from '../objects.ts';

const MASK = '***';

/** Annotations in which tools keep a copy of the whole object, maybe with values that it no longer has. */
const COPIES = new Set([
  'kubectl.kubernetes.io/last-applied-configuration',
  'kapp.k14s.io/original',
  'objectset.rio.cattle.io/applied',
  'banzaicloud.com/last-applied',
]);

/** Shorter values, such as `true`, turn up in annotations by chance. */
const MIN_SECRET_LENGTH = 12;

/** Drops managedFields, most of an object's weight, and masks a Secret's values and their copies. */
export function trim<T extends KubeObject>(object: T): T {
  // Not `delete`, which would turn every object's metadata into a slow and larger dictionary.
  const { managedFields: _, ...metadata } = object.metadata;
  const trimmed = { ...object, metadata };
  if (object.kind === 'Secret' && object.apiVersion === 'v1') maskSecret(trimmed);
  return trimmed;
}

function maskSecret(secret: Stored<V1Secret>): void {
  const values = Object.values(secret.data ?? {})
    .flatMap((encoded) => [encoded, Buffer.from(encoded, 'base64').toString()])
    .filter((value) => value.length >= MIN_SECRET_LENGTH);
  const isCopy = (key: string, text: string) => COPIES.has(key) || values.some((value) => text.includes(value));
  if (secret.data) secret.data = mask(secret.data, () => true);
  if (secret.metadata.annotations) secret.metadata.annotations = mask(secret.metadata.annotations, isCopy);
}

function mask(map: Record<string, string>, hides: (key: string, value: string) => boolean): Record<string, string> {
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [key, hides(key, value) ? MASK : value]));
}

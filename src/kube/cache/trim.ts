import querystring from 'node:querystring';
import type { V1Secret } from '@kubernetes/client-node';
import type { KubeObject, Stored } from '../objects.ts';
import { MASK } from '../secret-masks.ts';

/** Annotations in which tools keep a copy of the whole object, maybe with values that it no longer has. */
const COPIES = new Set([
  'kubectl.kubernetes.io/last-applied-configuration',
  'kapp.k14s.io/original',
  'objectset.rio.cattle.io/applied',
  'banzaicloud.com/last-applied',
]);

/** Shorter values, such as `true`, turn up in annotations by chance, so they count only beside their key. */
const MIN_SECRET_LENGTH = 12;
const COMPARED_LENGTH = 40;

/** Drops managedFields, most of an object's weight, and masks a Secret's values and their copies. */
export function trim<T extends KubeObject>(object: T): T {
  // Not `delete`, which would turn every object's metadata into a slow and larger dictionary.
  const { managedFields: _, ...metadata } = object.metadata;
  const trimmed = { ...object, metadata };
  if (object.kind === 'Secret' && object.apiVersion === 'v1') maskSecret(trimmed);
  return trimmed;
}

function maskSecret(secret: Stored<V1Secret>): void {
  const data = Object.entries(secret.data ?? {});
  const isCopy = (key: string, text: string) => COPIES.has(key) || holdsValue(text, data);
  if (secret.data) secret.data = mask(secret.data, () => true);
  if (secret.metadata.annotations) secret.metadata.annotations = mask(secret.metadata.annotations, isCopy);
}

/** Whether an annotation holds one of the values: whole or its beginning, and plain, escaped or in base64. */
function holdsValue(annotation: string, data: [key: string, encoded: string][]): boolean {
  const text = unescaped(annotation);
  return data.some(([key, encoded]) =>
    [encoded, Buffer.from(encoded, 'base64').toString()].some((whole) => {
      const value = whole.trim().slice(0, COMPARED_LENGTH);
      if (value === '' || (value.length < MIN_SECRET_LENGTH && !annotation.includes(key))) return false;
      return annotation.includes(value) || text.includes(unescaped(value) || value);
    }),
  );
}

/** A text without the escapes of JSON, YAML and URLs, and without the characters that those may add or change. */
function unescaped(text: string): string {
  return querystring
    .unescape(text)
    .replace(/\\+u([\da-f]{4})/gi, (_, code) => String.fromCharCode(Number.parseInt(code, 16)))
    .replace(/\\[bfnrt]|[\\\s'+]/g, '');
}

function mask(map: Record<string, string>, hides: (key: string, value: string) => boolean): Record<string, string> {
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [key, hides(key, value) ? MASK : value]));
}

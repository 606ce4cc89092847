import type { V1ObjectMeta, V1OwnerReference } from '@kubernetes/client-node';
import { heapSize } from '../lib/size.ts';

/** One of client-node's types as it is on the wire, where a time is a string. */
export type Wire<T> = T extends Date
  ? string
  : T extends (infer Item)[]
    ? Wire<Item>[]
    : T extends object
      ? { [Key in keyof T]: Wire<T[Key]> }
      : T;

export interface Metadata extends Wire<V1ObjectMeta> {
  name: string;
  uid: string;
  resourceVersion: string;
}

/** An object as the API server sent it. Mirrored objects are shared, so nothing may change one. */
export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
}

/** A stored object of one of client-node's types, as in `Stored<V1Pod>`. */
export type Stored<T> = KubeObject & Omit<Wire<T>, keyof KubeObject>;

export type WatchEvent<T> = { type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; object: T };

/** Sorts as the API server lists. */
export function objectKey(namespace: string | undefined, name: string): string {
  return namespace ? `${namespace}/${name}` : name;
}

export function keyOf({ metadata }: KubeObject): string {
  return objectKey(metadata.namespace, metadata.name);
}

const SIZES = new WeakMap<KubeObject, number>();

/** About how many bytes of heap a mirrored object takes. */
export function sizeOf(object: KubeObject): number {
  let size = SIZES.get(object);
  if (size === undefined) {
    size = heapSize(object);
    SIZES.set(object, size);
  }
  return size;
}

/** The owner that manages the object, or else its first. */
export function ownerOf({ metadata }: KubeObject): V1OwnerReference | undefined {
  return metadata.ownerReferences?.find((owner) => owner.controller) ?? metadata.ownerReferences?.[0];
}

export function hasCondition(object: { status?: { conditions?: { type: string; status: string }[] } }, type: string) {
  return object.status?.conditions?.some((each) => each.type === type && each.status === 'True') ?? false;
}

/** The value that `path` leads to through objects and lists, if there is one. */
export function valueAt(root: unknown, path: readonly string[]): unknown {
  let value = root;
  for (const step of path) {
    if (typeof value !== 'object' || value === null) return undefined;
    if (!Object.prototype.propertyIsEnumerable.call(value, step)) return undefined;
    value = Reflect.get(value, step);
  }
  return value;
}

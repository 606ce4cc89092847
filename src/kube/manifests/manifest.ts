import { valueAt } from '../objects.ts';

/** An object as its author wants it. Beyond its metadata it may hold anything. */
export interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: {
    name: string;
    namespace?: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
  };
}

export function groupOf({ apiVersion }: Pick<Manifest, 'apiVersion'>): string {
  return apiVersion.slice(0, Math.max(apiVersion.indexOf('/'), 0));
}

/** Its kind in any version, as in `Service` or `Deployment.apps`. */
export function typeOf(manifest: Pick<Manifest, 'apiVersion' | 'kind'>): string {
  const group = groupOf(manifest);
  return group ? `${manifest.kind}.${group}` : manifest.kind;
}

/** What a message calls it. */
export function titleOf({ kind, metadata }: Manifest): string {
  return `${kind} "${metadata.name}"`;
}

const TEMPLATE = ['spec', 'template', 'spec'];
const POD_SPECS = new Map([
  ['Pod', ['spec']],
  ['CronJob.batch', ['spec', 'jobTemplate', ...TEMPLATE]],
  ...['Deployment.apps', 'StatefulSet.apps', 'DaemonSet.apps', 'ReplicaSet.apps', 'Job.batch'].map(
    (type): [string, string[]] => [type, TEMPLATE],
  ),
]);

/** Where an object that runs pods has their spec. */
export function podSpecPath(manifest: Manifest): string[] | undefined {
  return POD_SPECS.get(typeOf(manifest));
}

export function isFields(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The entries of the map at `path`, or none if there is no map. */
export function entriesAt(root: unknown, path: readonly string[]): [key: string, value: unknown][] {
  const map = valueAt(root, path);
  return isFields(map) ? Object.entries(map) : [];
}

/** A copy with `value` at `path`. */
export function withAt<T extends object>(root: T, [key, ...rest]: readonly string[], value: unknown): T {
  if (key === undefined) return root;
  const inner = valueAt(root, [key]);
  return { ...root, [key]: rest.length === 0 ? value : withAt(isFields(inner) ? inner : {}, rest, value) };
}

/** A copy whose map at `path` has these entries too. */
export function mergedAt<T extends object>(root: T, path: readonly string[], entries: object): T {
  const map = valueAt(root, path);
  return withAt(root, path, { ...(isFields(map) && map), ...entries });
}

/** A copy whose map at `path` lacks these keys. */
export function withoutAt<T extends object>(root: T, path: readonly string[], keys: readonly string[]): T {
  const map = valueAt(root, path);
  if (!isFields(map)) return root;
  const kept = Object.fromEntries(Object.entries(map).filter(([key]) => !keys.includes(key)));
  // The caller names no key that its type needs.
  return path.length === 0 ? (kept as T) : withAt(root, path, kept);
}

/** Templates leave keys with no value, which to a built-in kind are not there. */
export function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isFields(value)) return value;
  const given = Object.entries(value).filter(([, each]) => each !== null);
  return Object.fromEntries(given.map(([key, each]) => [key, withoutNulls(each)]));
}

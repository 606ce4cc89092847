import { withoutSecrets } from '../../kube/client/secret-refusal.ts';
import type { Writer } from '../../kube/client/writer.ts';
import { KINDS } from '../../kube/kinds.ts';
import { type ErrorCode, failedWith, invalid, unless } from '../../lib/errors.ts';
import { isDnsSubdomain } from '../../lib/names.ts';
import type { AuditedMutation } from '../access/audited-mutation.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import {
  type ConfigMap,
  envGroupId,
  type GroupKind,
  type GroupName,
  type GroupObjects,
  labelsFor,
  type Secret,
} from './group.ts';
import type { Step } from './steps.ts';

/**
 * A group's two objects at the API server. Every write holds only if its object is still as it was read, and gives
 * false if it is not, so nothing is ever written over that was not looked at first.
 */
export class GroupClient {
  readonly id: string;
  readonly #name: string;
  readonly #writers: { ConfigMap: Writer<ConfigMap>; Secret: Writer<Secret> };

  constructor(audit: AuditedMutation, client: ClusterClient, { namespace, name }: GroupName) {
    this.#writers = {
      ConfigMap: client.writer(audit, KINDS.ConfigMap, namespace),
      Secret: client.writer(audit, KINDS.Secret, namespace),
    };
    if (!isDnsSubdomain(name)) {
      throw invalid('name', 'a group is named with 1 to 253 lower-case letters, digits, and inner hyphens and dots');
    }
    this.id = envGroupId(client.cluster.id, { namespace, name });
    this.#name = name;
  }

  /** With the Secret's values. */
  async read(): Promise<GroupObjects> {
    const [ConfigMap, Secret] = await Promise.all([
      unless(this.#writers.ConfigMap.getUntrimmed(this.#name), 'NOT_FOUND'),
      unless(this.#writers.Secret.getUntrimmed(this.#name), 'NOT_FOUND'),
    ]);
    return { ConfigMap, Secret };
  }

  write(objects: GroupObjects, { kind, moves }: Step, query?: { dryRun: 'All' }): Promise<boolean> {
    const writer = this.#writers[kind];
    const data = Object.fromEntries([...moves].map(([key, { to }]) => [key, to[kind] ?? null]));
    const resourceVersion = objects[kind]?.metadata.resourceVersion;
    if (resourceVersion) {
      return held(kind, writer.patch(this.#name, 'merge', { metadata: { resourceVersion }, data }, query), 'NOT_FOUND');
    }
    const metadata = { name: this.#name, labels: labelsFor(objects, this.#name) };
    return held(kind, writer.create({ metadata, data }, query));
  }

  /** Gives the Secret the labels that it would be made with. */
  label(objects: GroupObjects, { metadata: { resourceVersion } }: Secret): Promise<boolean> {
    const metadata = { resourceVersion, labels: labelsFor(objects, this.#name) };
    return held('Secret', this.#writers.Secret.patch(this.#name, 'merge', { metadata }), 'NOT_FOUND');
  }

  delete(kind: GroupKind, { metadata: { uid, resourceVersion } }: ConfigMap | Secret): Promise<boolean> {
    return held(kind, this.#writers[kind].delete(this.#name, { uid, resourceVersion }), 'NOT_FOUND');
  }

  /** Brings back a ConfigMap that was deleted. It gets a new uid. */
  restore({ metadata, data, binaryData, immutable }: ConfigMap): Promise<boolean> {
    const { name, labels, annotations, ownerReferences } = metadata;
    const copy = { metadata: { name, labels, annotations, ownerReferences }, data, binaryData, immutable };
    return held('ConfigMap', this.#writers.ConfigMap.create(copy));
  }
}

/** True if a write succeeded, false if it lost a race. A creation's NOT_FOUND is about the namespace, and is thrown. */
async function held(kind: GroupKind, write: Promise<unknown>, ...alsoRaces: ErrorCode[]): Promise<boolean> {
  try {
    await write;
    return true;
  } catch (error) {
    if (failedWith(error, 'CONFLICT', ...alsoRaces)) return false;
    throw kind === 'Secret' ? withoutSecrets(error, "the change to the group's Secret") : error;
  }
}

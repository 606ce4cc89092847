import { Failure } from '../../lib/errors.ts';
import type { AuditedMutation } from '../access/audited-mutation.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { type ConfigMap, GROUP_KINDS, type GroupName, kindsOf, owned } from './group.ts';
import { GroupClient } from './group-client.ts';
import { abridged } from './set.ts';
import { type NextWrite, type Transaction, tracked, transact } from './transaction.ts';
import { stillUsedBy } from './users.ts';

/** Deletes both objects, or whichever an interrupted change has left, even if a workload uses them. */
export async function deleteEnvGroup(
  audit: AuditedMutation,
  client: ClusterClient,
  address: GroupName,
): Promise<{ deletedId: string; warnings: string[] }> {
  const { namespace, name } = address;
  const group = new GroupClient(audit, client, address);
  const deletion = new Deletion(group);
  const left = await transact(group, deletion);
  if (!deletion.found) throw new Failure('NOT_FOUND', `namespace "${namespace}" has no env group "${name}"`);
  return {
    deletedId: group.id,
    warnings: abridged(await stillUsedBy(client, { namespace, name, kinds: kindsOf(left) })),
  };
}

/** Deletes a group. The Secret goes last, since its values cannot be read anywhere to set them again. */
class Deletion implements Transaction {
  found = false;
  /** The ConfigMap, once it has been deleted or may have been. */
  #deleted: ConfigMap | undefined;

  constructor(private readonly group: GroupClient) {}

  hasWritten(): boolean {
    return this.#deleted !== undefined;
  }

  readonly forward: NextWrite = (objects) => {
    const own = owned(objects);
    const { Secret } = own;
    // It may be the ConfigMap's label alone that makes the Secret the group's, and that is about to go.
    if (Secret && !owned({ Secret }).Secret) return () => this.group.label(objects, Secret);
    for (const kind of GROUP_KINDS) {
      const object = own[kind];
      this.found ||= object !== undefined;
      if (!object || object.metadata.deletionTimestamp) continue;
      return kind === 'Secret' ? () => this.group.delete(kind, object) : () => this.#deleteConfigMap(object);
    }
    return undefined;
  };

  readonly undo: NextWrite = ({ ConfigMap }) => {
    const deleted = this.#deleted;
    if (ConfigMap?.metadata.deletionTimestamp) throw new Failure('CONFLICT', 'the ConfigMap waits for its finalizers');
    return deleted && !ConfigMap ? () => this.group.restore(deleted) : undefined;
  };

  #deleteConfigMap(configMap: ConfigMap): Promise<boolean> {
    return tracked(this.group.delete('ConfigMap', configMap), () => {
      this.#deleted = configMap;
    });
  }
}

import { randomUUID } from 'node:crypto';
import { notify, type Sql } from '../../db/sql.ts';
import { ensuredSecrets } from '../../db/tables/pull-secrets.ts';
import { actionOn } from '../../kube/client/access-review.ts';
import { KINDS } from '../../kube/kinds.ts';
import { Failure } from '../../lib/errors.ts';
import type { Login } from '../../lib/login.ts';
import { kubeletKey } from '../../oci/address.ts';
import type { WriteContext } from '../access/audited-mutation.ts';
import { requireRole } from '../access/caller.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { Logins } from '../registries/logins.ts';
import type { Registries, Registry } from '../registries/registries.ts';
import { registryContent, type Secret } from './secret.ts';
import { putSecret, readSecret } from './write.ts';

export interface PullSecret {
  name: string;
  registry: Registry;
}

/** Makes a namespace's Secret for each registry. The cluster's reconciler renews them from then on. */
export class PullSecrets {
  constructor(
    private readonly sql: Sql,
    private readonly registries: Registries,
    private readonly logins: Logins,
  ) {}

  /** Ensures Secrets for the registries that the caller names, or else for all that it may use. */
  async ensureNamed(context: WriteContext, client: ClusterClient, input: { namespace: string; registries?: string[] }) {
    requireRole(context.caller, 'DEVELOPER');
    // Before any registry is asked for a login.
    await client.rbac?.require(actionOn('patch', KINDS.Secret, input.namespace));
    const { projectId } = client.cluster.record;
    const registries = await (input.registries
      ? this.registries.requireAll(context.caller, projectId, input.registries)
      : this.registries.all(context.caller, projectId));
    const secrets = await this.ensure(context, client, input.namespace, registries);
    context.note({ data: { secrets: secrets.map(({ name }) => name) } });
    return secrets;
  }

  /**
   * Makes or updates a Secret for each registry that has a login, and is safe to repeat. If one registry fails, so does
   * this, once the others have their Secrets.
   */
  async ensure(
    context: WriteContext,
    client: ClusterClient,
    namespace: string,
    registries: Registry[],
  ): Promise<PullSecret[]> {
    const writer = client.writer<Secret>(context, KINDS.Secret, namespace);
    const ensuring = registries.map(async (registry) => {
      const login = await this.#login(registry);
      if (!login) return [];
      const content = registryContent(registry.id, [[kubeletKey(registry), login]]);
      await putSecret(writer, content, await readSecret(writer, content.name));
      await this.#remember({ clusterId: client.cluster.id, namespace, registryId: registry.id });
      return { name: content.name, registry };
    });
    await Promise.allSettled(ensuring);
    return (await Promise.all(ensuring)).flat();
  }

  async #login(registry: Registry): Promise<Login | undefined> {
    try {
      return await this.logins.current(registry);
    } catch (error) {
      throw error instanceof Failure ? new Failure(error.code, `registry "${registry.name}": ${error.message}`) : error;
    }
  }

  /** Stores the Secret's row. Call it once the Secret exists: the reconciler deletes the row of a missing one. */
  async #remember(row: { clusterId: string; namespace: string; registryId: string }): Promise<void> {
    const { clusterId, namespace, registryId } = ensuredSecrets;
    const id = randomUUID();
    await this.sql
      .insert(ensuredSecrets)
      .values({ id, ...row })
      .onConflictDoUpdate({ target: [clusterId, namespace, registryId], set: { id } });
    await notify(this.sql, 'pull_secrets', row.clusterId);
  }
}

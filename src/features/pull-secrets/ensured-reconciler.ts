import type { NamespaceScope } from '../../data/selection.ts';
import { KINDS } from '../../kube/kinds.ts';
import { objectKey } from '../../kube/objects.ts';
import type { ReconcilerDependencies } from './policy-reconciler.ts';
import type { Ensured } from './repository.ts';
import { ownerIdOf, pullSecretName, registryContent } from './secret.ts';
import type { SourceResult } from './source-logins.ts';
import { WorkQueue } from './work-queue.ts';
import { putSecret, readSecret, removeSecret, secretWriter } from './write.ts';

/**
 * Keeps the Secrets that `pullSecretsEnsure` made in one cluster up to date, for as long as they exist. A mirror only
 * says when to look, so they are renewed even where the credentials may not watch Secrets.
 */
export class EnsuredReconciler {
  readonly #queue: WorkQueue;
  /** By the Secret's `namespace/name`. */
  #entries = new Map<string, { row: Ensured; verified?: string }>();

  constructor(private readonly deps: ReconcilerDependencies) {
    this.#queue = new WorkQueue(deps.term, (key) => this.#reconcile(key));
  }

  get namespaces(): string[] {
    return [...new Set([...this.#entries.values()].map(({ row }) => row.namespace))];
  }

  update(rows: Ensured[]): void {
    const before = this.#entries;
    this.#entries = new Map();
    for (const row of rows) {
      const key = objectKey(row.namespace, pullSecretName({ id: row.registryId }));
      const entry = before.get(key) ?? { row };
      if (!before.has(key) || entry.row.id !== row.id) this.#queue.add(key);
      this.#entries.set(key, Object.assign(entry, { row }));
    }
  }

  /** Queues the Secrets of one registry, of one namespace, or all. */
  requeueAll({ registryId, namespace }: { registryId?: string; namespace?: NamespaceScope }): void {
    for (const [key, { row }] of this.#entries) {
      const isSelected =
        (registryId ?? row.registryId) === row.registryId && (namespace ?? row.namespace) === row.namespace;
      if (isSelected) this.#queue.add(key);
    }
  }

  changed(key: string): void {
    if (this.#entries.has(key)) this.#queue.add(key);
  }

  async #reconcile(key: string): Promise<void> {
    const { term, watches, sources, repository } = this.deps;
    const entry = this.#entries.get(key);
    const known = entry && sources.result(entry.row.registryId);
    if (!entry || !known) return;
    const { row } = entry;
    const mirror = watches.objects(KINDS.Secret) ?? watches.objects(KINDS.Secret, row.namespace);
    if (entry.verified === stateOf(known, mirror?.get(key)?.metadata.resourceVersion)) return;

    const writer = secretWriter(term, row.namespace);
    const found = await readSecret(writer, pullSecretName({ id: row.registryId }));
    if (!found || ownerIdOf(found) !== row.registryId) return repository.forget(row);
    // Another replica may just have written a newer login than the one that is known here.
    const { auths, gone } = known.error ? known : await sources.read(row.registryId);
    if (gone) return removeSecret(writer, found).then(() => repository.forget(row));
    const isUsable = auths && (auths.expiresAt ?? Number.POSITIVE_INFINITY) > Date.now();
    const version = isUsable
      ? await putSecret(writer, registryContent(row.registryId, auths.entries), found)
      : found.metadata.resourceVersion;
    entry.verified = stateOf(known, version);
  }
}

/** All that decides whether a Secret needs another look. */
function stateOf({ auths, gone }: SourceResult, resourceVersion: string | undefined): string {
  return JSON.stringify([auths, gone, resourceVersion]);
}

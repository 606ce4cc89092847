import { isDeepStrictEqual } from 'node:util';
import type { Index } from '../../kube/cache/indexes.ts';
import { KINDS, type Kind } from '../../kube/kinds.ts';
import { type KubeObject, objectKey } from '../../kube/objects.ts';
import { failedWith } from '../../lib/errors.ts';
import { writeDockerConfig } from '../../oci/docker-config.ts';
import type { LeaderTerm } from '../clusters/leader-term.ts';
import { decide, namespaceMatcher, type Rule } from './namespace-selection.ts';
import { policyState } from './policy-status.ts';
import type { PolicyStatus, PolicyWithSources, PullSecretRepository } from './repository.ts';
import { type Content, ownerIdOf } from './secret.ts';
import { type LastGood, lastGood, merge, type SourceResult } from './source-logins.ts';
import type { Sources } from './sources.ts';
import type { Watches } from './watches.ts';
import { WorkQueue } from './work-queue.ts';
import { putSecret, readSecret, removeSecret, secretWriter } from './write.ts';

export interface ReconcilerDependencies {
  term: LeaderTerm;
  watches: Watches;
  sources: Sources;
  repository: PullSecretRepository;
}

/** The Secrets that one revision of a policy asks for, given one set of logins. */
interface DesiredState {
  rule: Rule;
  content: Content;
  expiresAt: number | undefined;
  /** By namespace, the resourceVersion at which the Secret had this content. A mirror holds no values to compare. */
  verified: Map<string, string>;
}

const byOwnerId: Index<KubeObject> = (secret) => [ownerIdOf(secret) ?? []].flat();

/** Reconciles one policy's Secrets, a namespace at a time, and stores its status whenever the queue is empty. */
export class PolicyReconciler {
  readonly #namespaces: WorkQueue;
  readonly #reviews: WorkQueue;
  readonly #managed: Set<string>;
  /** The changes to `#managed` that have not been stored. */
  readonly #unstored = new Map<string, boolean>();
  #logins: LastGood | undefined;
  #desired: DesiredState | undefined;
  #stored: PolicyStatus | undefined;

  constructor(
    private readonly deps: ReconcilerDependencies,
    private policy: PolicyWithSources,
    managed: string[],
  ) {
    this.#managed = new Set(managed);
    this.#logins = deps.repository.logins(policy);
    const reviewAtRest = () => this.#namespaces.isSettled && this.review();
    this.#namespaces = new WorkQueue(deps.term, (name) => this.#reconcile(name), reviewAtRest);
    this.#reviews = new WorkQueue(deps.term, () => this.#updateDesired().then(() => this.#storeStatus()));
    this.review();
  }

  /** The kinds that it has to follow in all namespaces. */
  get kinds(): Kind[] {
    const { deleted, spec } = this.policy;
    if (deleted) return this.#logins ? [KINDS.Secret] : [];
    return [KINDS.Secret, KINDS.Namespace, ...(spec.podSelectors.length > 0 ? [KINDS.Pod] : [])];
  }

  update(policy: PolicyWithSources): void {
    if (policy.revision === this.policy.revision && isDeepStrictEqual(policy.order, this.policy.order)) return;
    this.policy = policy;
    this.#desired = this.#stored = undefined;
    this.review();
  }

  /** Queues a check of the sources, and then of the status. */
  review(): void {
    this.#reviews.add(this.policy.name);
  }

  /** Queues every namespace. */
  requeueAll(): void {
    const { watches } = this.deps;
    for (const name of this.#managed) this.#namespaces.add(name);
    for (const { metadata } of watches.objects(KINDS.Namespace)?.values() ?? []) this.#namespaces.add(metadata.name);
    for (const { metadata } of watches.objects(KINDS.Secret)?.find(byOwnerId, this.policy.id) ?? []) {
      this.#namespaces.add(metadata.namespace ?? '');
    }
    this.review();
  }

  changed(kind: Kind, object: KubeObject): void {
    const { name, namespace = name } = object.metadata;
    const { id, spec } = this.policy;
    const matters =
      kind === KINDS.Secret ? name === spec.secretName || ownerIdOf(object) === id : this.kinds.includes(kind);
    if (matters) this.#namespaces.add(namespace);
  }

  /** The desired state. There is none until every source has been tried and the cluster's Secrets are known. */
  async #updateDesired(): Promise<void> {
    const { watches, sources, repository } = this.deps;
    const policy = this.policy;
    const { id: owner, order, spec, deleted } = policy;
    const results = order.map((source) => [source, sources.result(source)] as const);
    const areAllRead = results.every((each): each is [string, SourceResult] => each[1] !== undefined);
    if (!areAllRead || !watches.objects(KINDS.Secret) || this.kinds.length === 0) return;

    const logins = lastGood(results, this.#logins ?? {});
    const areNew = !isDeepStrictEqual(logins, this.#logins);
    if (areNew) await repository.storeLogins(policy, logins);
    this.#logins = logins;
    const { entries, expiresAt } = merge(order, logins);
    const config = writeDockerConfig(new Map(entries));
    if ((this.#desired?.content.config === config && !areNew) || policy !== this.policy) return;

    const { secretName, labels, annotations } = spec;
    this.#desired = {
      rule: { owner, secretName, chooses: deleted ? undefined : namespaceMatcher(spec), hasLogin: entries.length > 0 },
      content: { kind: 'policy', owner, name: secretName, config, labels, annotations },
      expiresAt,
      verified: new Map(),
    };
    this.#stored = undefined;
    this.requeueAll();
  }

  async #reconcile(name: string): Promise<void> {
    const { term, watches } = this.deps;
    const [desired, secrets] = [this.#desired, watches.objects(KINDS.Secret)];
    // Every namespace is queued again once both are there.
    if (!desired || !secrets) return;
    const known = { secrets, namespaces: watches.objects(KINDS.Namespace), pods: watches.objects(KINDS.Pod) };
    const { put, remove } = decide(desired.rule, name, known);
    let isInOrder = false;
    try {
      if (put) await this.#put(desired, name, secrets.get(objectKey(name, desired.content.name)));
      else desired.verified.delete(name);
      isInOrder = put;
      for (const secret of remove) await removeSecret(secretWriter(term, name), secret);
    } catch (error) {
      // The namespace is being deleted, as its mirror is about to show.
      const isGoing = failedWith(error, 'FORBIDDEN') && error.message.endsWith('is being terminated');
      if (!isGoing) throw error;
    } finally {
      this.#mark(name, isInOrder);
    }
  }

  async #put({ content, verified }: DesiredState, namespace: string, mirrored: KubeObject | undefined): Promise<void> {
    if (mirrored && mirrored.metadata.resourceVersion === verified.get(namespace)) return;
    const writer = secretWriter(this.deps.term, namespace);
    // The mirror's copy is enough to refuse someone else's Secret, whose values are none of the policy's business.
    const found = mirrored && ownerIdOf(mirrored) === content.owner ? await readSecret(writer, content.name) : mirrored;
    verified.set(namespace, await putSecret(writer, content, found));
  }

  #mark(name: string, isManaged: boolean): void {
    if (this.#managed.has(name) === isManaged) return;
    if (isManaged) this.#managed.add(name);
    else this.#managed.delete(name);
    this.#unstored.set(name, isManaged);
  }

  async #storeStatus(): Promise<void> {
    const { term, repository } = this.deps;
    const [policy, status] = [this.policy, this.#status()];
    if (!term.isLeader()) return;
    if (policy.deleted) {
      const isClear = !this.#logins || (this.#isSettled() && this.#namespaces.failures.length === 0);
      return isClear ? repository.purge(policy) : undefined;
    }
    if (!status || (this.#unstored.size === 0 && isDeepStrictEqual(status, this.#stored))) return;
    const changes = [...this.#unstored];
    if (!(await repository.storeStatus(term.client.cluster.record, policy, status, changes))) return;
    if (policy === this.policy) this.#stored = status;
    for (const [name, isManaged] of changes) if (this.#unstored.get(name) === isManaged) this.#unstored.delete(name);
  }

  #isSettled(): boolean {
    const { watches, sources } = this.deps;
    const isKnown = this.kinds.every((kind) => watches.objects(kind)) && this.#desired !== undefined;
    return isKnown && this.#namespaces.isSettled && this.policy.order.every((source) => sources.isCurrent(source));
  }

  #status(): PolicyStatus | undefined {
    const { watches, sources: all } = this.deps;
    const { expiresAt, rule } = this.#desired ?? {};
    const sources = this.policy.order.map((it) => ({ name: all.nameOf(it), error: all.result(it)?.error ?? null }));
    const isSettled = this.#isSettled();
    const state = policyState({
      outage: this.kinds.map((kind) => watches.outage(kind)).find(Boolean),
      isSettled,
      sources,
      hasLogin: rule?.hasLogin ?? false,
      failures: this.#namespaces.failures,
    });
    // Until a new token has reached every namespace, the old one's expiry stands.
    const validUntil = isSettled ? (expiresAt === undefined ? null : new Date(expiresAt)) : undefined;
    return state && { ...state, sources, validUntil };
  }
}

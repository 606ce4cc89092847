import { isDeepStrictEqual } from 'node:util';
import type { NotifyListener } from '../../db/notify-listener.ts';
import { KINDS, type Kind } from '../../kube/kinds.ts';
import { type KubeObject, keyOf } from '../../kube/objects.ts';
import { SYSTEM } from '../access/caller.ts';
import type { LeaderTerm } from '../clusters/leader-term.ts';
import type { Logins } from '../registries/logins.ts';
import type { Registries } from '../registries/registries.ts';
import { EnsuredReconciler } from './ensured-reconciler.ts';
import { PolicyReconciler, type ReconcilerDependencies } from './policy-reconciler.ts';
import type { PullSecretRepository } from './repository.ts';
import { Sources } from './sources.ts';
import { Watches, type WatchKey } from './watches.ts';

export interface ClusterDependencies {
  repository: PullSecretRepository;
  registries: Registries;
  logins: Logins;
  /** By cluster id. */
  notifyListener: NotifyListener;
}

/** Follows one cluster's rows and mirrors while this replica leads it, and passes each change to the reconcilers. */
export class ClusterReconciler {
  readonly #deps: ClusterDependencies & ReconcilerDependencies;
  readonly #policies = new Map<string, PolicyReconciler>();
  readonly #ensured: EnsuredReconciler;

  constructor(
    readonly term: LeaderTerm,
    deps: ClusterDependencies,
  ) {
    const watches = new Watches(term.client, {
      changed: (...change) => this.#changed(...change),
      stateChanged: (key) => this.#watchChanged(key),
    });
    const sources = new Sources({ ...deps, term, watches }, (source) => this.#sourceRead(source));
    this.#deps = { ...deps, term, watches, sources };
    this.#ensured = new EnsuredReconciler(this.#deps);
    term.signal.addEventListener('abort', () => watches.set([]));
    void this.#follow();
  }

  /** Renews the tokens that are due. */
  tick(): void {
    this.#deps.sources.review();
  }

  async #follow(): Promise<void> {
    const { client, signal, log } = this.term;
    for await (const _ of this.#deps.notifyListener.wakeups(client.cluster.id, signal)) {
      await this.#load().catch((err) => this.term.isLeader() && log.warn({ err }, 'could not read the pull secrets'));
    }
  }

  async #load(): Promise<void> {
    const { repository, registries, sources } = this.#deps;
    const { id, projectId } = this.term.client.cluster.record;
    const [policies, ensured] = await Promise.all([repository.policies(id), repository.ensured(id)]);
    const managed = await Promise.all(
      policies.map((it) => (this.#policies.has(it.id) ? [] : repository.namespaces(it))),
    );
    // Last, so that a registry which the rows name and this lacks has been removed.
    const all = await registries.all(SYSTEM, projectId);

    sources.set([...policies.flatMap(({ order }) => order), ...ensured.map(({ registryId }) => registryId)], all);
    this.#ensured.update(ensured);
    for (const known of this.#policies.keys())
      if (!policies.some((it) => it.id === known)) this.#policies.delete(known);
    for (const [index, policy] of policies.entries()) {
      const reconciler =
        this.#policies.get(policy.id) ?? new PolicyReconciler(this.#deps, policy, managed[index] ?? []);
      this.#policies.set(policy.id, reconciler);
      reconciler.update(policy);
    }
    this.#updateWatches();
  }

  #updateWatches(): void {
    if (!this.term.isLeader()) return;
    const { watches } = this.#deps;
    const { namespaces } = this.#ensured;
    const wide = [...this.#policies.values()].flatMap(({ kinds }) => kinds);

    const narrow = wide.includes(KINDS.Secret) && !watches.isConfined ? [] : namespaces;
    watches.set([...wide.map((kind) => ({ kind })), ...narrow.map((namespace) => ({ kind: KINDS.Secret, namespace }))]);
  }

  #changed(kind: Kind, object: KubeObject, before: KubeObject | undefined, gone: boolean): void {
    // Most of a cluster's changes are to the status of its pods.
    if (kind === KINDS.Pod && before && !gone && isDeepStrictEqual(before.metadata.labels, object.metadata.labels))
      return;
    for (const policy of this.#policies.values()) policy.changed(kind, object);
    if (kind !== KINDS.Secret) return;
    this.#ensured.changed(keyOf(object));
    if (this.#deps.sources.has(keyOf(object))) this.#deps.sources.review();
  }

  #watchChanged({ kind, namespace }: WatchKey): void {
    const { watches, sources } = this.#deps;
    if (kind === KINDS.Secret && watches.objects(kind, namespace)) this.#ensured.requeueAll({ namespace: namespace });
    if (namespace !== undefined) return;
    sources.review();
    for (const policy of this.#policies.values()) {
      if (watches.objects(kind)) policy.requeueAll();
      else policy.review();
    }
    this.#updateWatches();
  }

  #sourceRead(source: string): void {
    this.#ensured.requeueAll({ registryId: source });
    for (const policy of this.#policies.values()) policy.review();
  }
}

import { isDeepStrictEqual } from 'node:util';
import { Semaphore } from 'async-mutex';
import { MultiMap } from '../kube/cache/indexes.ts';
import { type Action, review } from '../kube/client/access-review.ts';
import type { Transport } from '../kube/client/client.ts';
import type { Subject } from '../kube/client/impersonation.ts';
import { Failure, failedWith } from '../lib/errors.ts';
import type { Dependencies, ReadMode } from './dependencies.ts';
import { principalsOf, type RbacChange, RbacWatch } from './rbac-watch.ts';
import type { Reader } from './reader.ts';

interface Answer {
  asker: Asker;
  question: string;
  /** The only namespace whose roles and bindings bear on it, if there is just one. */
  namespace: string | undefined;
  load(): Promise<unknown>;
  value: Promise<unknown>;
  askedAt: number;
  dependents: Set<Dependencies>;
}

/** One subject's answers. Its reviews wait for each other, so that nobody can hold up everyone else's. */
interface Asker {
  subject: Subject;
  answers: Map<string, Answer>;
  reviews: Semaphore;
}

/** The API server's authorizer has a cache of its own, which may be behind the gateway's watch. */
const SECOND_LOOK_MS = 500;
const AT_ONCE = { forOne: 4, forAll: 32 };
const MAX_ANSWERS_EACH = 20_000;

const KEYS = new WeakMap<Subject, string>();

/**
 * What one cluster's RBAC allows people. An answer is kept until a role or binding that could bear on it changes, and for
 * less than `keepMs` in any case, since a webhook authorizer tells of no change. Work that has read it depends on it.
 */
export class AccessReviews {
  readonly #askers = new Map<string, Asker>();
  readonly #byPrincipal = new MultiMap<Asker>();
  readonly #reviews = new Semaphore(AT_ONCE.forAll);
  /** What has changed since the answers were last looked through. */
  #changes: RbacChange[] = [];
  #watching: { rbac: Promise<RbacWatch>; sweeper: NodeJS.Timeout } | undefined;

  /** `reader` has the gateway's own rights. */
  constructor(
    private readonly client: Transport,
    private readonly reader: Reader,
    private readonly keepMs: number,
  ) {}

  allows(subject: Subject, action: Action, mode: ReadMode): Promise<boolean> {
    const { verb, group, resource, subresource, namespace, name } = action;
    const question = JSON.stringify([verb, group, resource, subresource, namespace, name]);
    return this.#ask(subject, question, namespace, mode, ({ reviews }) =>
      reviews.runExclusive(() => this.#reviews.runExclusive(() => review(this.client, subject, action))),
    );
  }

  /** The namespaces in which a RoleBinding names the subject. */
  boundNamespaces(subject: Subject, mode: ReadMode): Promise<string[]> {
    return this.#ask(subject, 'namespaces', undefined, mode, async (_, rbac) => rbac.namespacesOf(subject));
  }

  #ask<T>(
    subject: Subject,
    question: string,
    namespace: string | undefined,
    { dependencies }: ReadMode,
    find: (asker: Asker, rbac: RbacWatch) => Promise<T>,
  ): Promise<T> {
    const asker = this.#askerFor(subject);
    let answer = asker.answers.get(question);
    if (!answer) {
      if (asker.answers.size >= MAX_ANSWERS_EACH)
        throw new Failure(
          'LIMIT_EXCEEDED',
          `a person may cause ${MAX_ANSWERS_EACH} access reviews a minute: ask for less`,
        );
      // The watch comes first, so that no change can slip in before the review.
      const load = () =>
        this.#watch()
          .then((rbac) => find(asker, rbac))
          .catch(explainRefusal);
      answer = { asker, question, namespace, load, value: load(), askedAt: Date.now(), dependents: new Set() };
      asker.answers.set(question, answer);
      this.#settle(answer, undefined);
    }
    dependencies?.join(answer.dependents, () => undefined);
    // Each question has one type of answer.
    return answer.value as Promise<T>;
  }

  #askerFor(subject: Subject): Asker {
    const key = KEYS.get(subject) ?? JSON.stringify([subject.user, subject.groups]);
    KEYS.set(subject, key);
    let asker = this.#askers.get(key);
    if (!asker) {
      asker = { subject, answers: new Map(), reviews: new Semaphore(AT_ONCE.forOne) };
      this.#askers.set(key, asker);
      this.#byPrincipal.add(principalsOf(subject), asker);
    }
    return asker;
  }

  /** Asks again if anything depends on the answer, and else forgets it. Whoever reads it meanwhile gets the new one. */
  #renew(answer: Answer): void {
    const before = answer.value;
    if (answer.dependents.size === 0) this.#forget(answer);
    else {
      [answer.value, answer.askedAt] = [answer.load(), Date.now()];
      this.#settle(answer, before);
    }
  }

  /** A failure is not kept. Those who met it poll, and those who had an answer before are told. */
  #settle(answer: Answer, before: Promise<unknown> | undefined): void {
    const { value } = answer;
    void Promise.allSettled([value, before]).then(([now, then]) => {
      if (now.status === 'rejected' && answer.value === value) this.#forget(answer);
      const differs = before !== undefined && !isDeepStrictEqual(now, then);
      for (const dependent of answer.dependents) {
        if (differs) dependent.invalidate();
        else if (now.status === 'rejected') dependent.poll();
      }
    });
  }

  #forget(answer: Answer): void {
    if (answer.asker.answers.get(answer.question) === answer) answer.asker.answers.delete(answer.question);
  }

  #watch(): Promise<RbacWatch> {
    if (this.#watching) return this.#watching.rbac;
    const noteChange = (change: RbacChange) => {
      if (this.#changes.push(change) === 1) queueMicrotask(() => this.#takeChanges());
    };
    const isCurrent = () => this.#watching?.rbac === rbac;
    const rbac: Promise<RbacWatch> = RbacWatch.open(this.reader, noteChange, () => {
      if (!isCurrent()) return;
      this.#stopWatching();
      for (const { answers } of this.#askers.values()) for (const answer of answers.values()) this.#renew(answer);
    });
    rbac.catch(() => isCurrent() && this.#stopWatching());
    this.#watching = { rbac, sweeper: setInterval(() => this.#sweep(), this.keepMs / 12).unref() };
    return rbac;
  }

  #stopWatching(): void {
    clearInterval(this.#watching?.sweeper);
    this.#watching?.rbac.then(
      (rbac) => rbac.close(),
      () => undefined,
    );
    this.#watching = undefined;
  }

  #takeChanges(): void {
    const changes = this.#changes;
    this.#changes = [];
    this.#renewAfter(changes);
    setTimeout(() => this.#renewAfter(changes), SECOND_LOOK_MS).unref();
  }

  #renewAfter(changes: RbacChange[]): void {
    const concerned = new Set<Answer>();
    for (const { principals, namespace } of changes) {
      for (const { answers } of new Set(principals.flatMap((each) => [...(this.#byPrincipal.get(each) ?? [])]))) {
        for (const answer of answers.values()) {
          if (!namespace || (answer.namespace ?? namespace) === namespace) concerned.add(answer);
        }
      }
    }
    for (const answer of concerned) this.#renew(answer);
  }

  #sweep(): void {
    const oldest = Date.now() - 0.8 * this.keepMs;
    for (const [key, asker] of this.#askers) {
      for (const answer of asker.answers.values()) if (answer.askedAt < oldest) this.#renew(answer);
      if (asker.answers.size > 0) continue;
      this.#askers.delete(key);
      this.#byPrincipal.delete(principalsOf(asker.subject), asker);
    }
    if (this.#askers.size === 0) this.#stopWatching();
  }
}

/** It is the gateway that has been refused, and that must not pass for the person's being refused. */
function explainRefusal(error: unknown): never {
  if (!failedWith(error, 'FORBIDDEN')) throw error;
  const needs = 'create subjectaccessreviews, and list and watch roles and bindings';
  throw new Failure(
    'UNAVAILABLE',
    `to apply the cluster's RBAC, the gateway's credentials must be allowed to ${needs}`,
  );
}

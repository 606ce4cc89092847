import { Dependencies } from '../../data/dependencies.ts';
import { reasonOf } from '../../lib/errors.ts';
import { sleep } from '../../lib/wait.ts';
import type { LeaderTerm } from '../clusters/leader-term.ts';
import type { Resource } from '../resources/resource.ts';
import type { Searcher } from '../search/search.ts';
import { type AlertState, step } from './alert-state.ts';
import { causeOf } from './cause.ts';
import type { AlertRepository } from './repository.ts';
import { RuleReading } from './rule-reading.ts';
import type { AlertRule } from './rules.ts';

export interface EvaluatorDependencies {
  repository: AlertRepository;
  searcher: Searcher;
  timings: { alertRoundMs: number; alertSettleMs: number };
}

/** Writing entries holds up the project's mutations, so a storm of alerts is written in parts. */
const ALERTS_PER_TRANSACTION = 50;

/** Evaluates one rule in one cluster, round after round, while this replica leads the cluster. */
export class RuleEvaluator {
  /** By key. Which of them are firing is stored. How long the others have matched is not, and starts again with a term. */
  readonly #states = new Map<string, AlertState>();
  /** Whether the firing states are those of the table. After a write that failed, nobody knows. */
  #isLoaded = false;
  /** Keeps the rule's search views and mirrors from one round to the next. */
  #held: Dependencies | undefined;
  #lastTrouble: string | undefined;

  constructor(
    private readonly deps: EvaluatorDependencies,
    private readonly term: LeaderTerm,
    private readonly ruleId: string,
    /** Undefined once the rule has been deleted, or leaves this cluster out. */
    public rule: AlertRule | undefined,
  ) {}

  /** Goes on until the term ends, or the rule has gone and its alerts are resolved. It calls `onEnd` as it stops. */
  async run(onEnd: () => void): Promise<void> {
    while (this.term.isLeader()) {
      await this.#round().catch((error) => {
        this.#isLoaded = false;
        this.#noteTrouble(error);
      });
      if (!this.rule && this.#isLoaded && this.#states.size === 0) break;
      await sleep(this.deps.timings.alertRoundMs, this.term.signal);
    }
    this.#held?.close();
    onEnd();
  }

  async #round(): Promise<void> {
    if (!this.#isLoaded) await this.#load();
    const [rule, { cluster, caller }] = [this.rule, this.term.client];
    if (!rule) {
      await this.#resolve([...this.#states.keys()], 'its rule no longer applies');
      return;
    }
    const dependencies = new Dependencies(() => undefined, { isRepeat: true });
    try {
      // Each project's rules are a tenant of their own, so they take their share of the thread and of the mirrors.
      const client = cluster.for({ ...caller, tenantId: `alerts ${rule.projectId}`, dependencies });
      await this.#evaluate(rule, await RuleReading.of(this.deps.searcher, client, rule.filter));
    } finally {
      this.#held?.close();
      this.#held = dependencies;
    }
  }

  async #load(): Promise<void> {
    const firing = new Set(await this.deps.repository.firingKeys(this.term.client.cluster.id, this.ruleId));
    const now = performance.now();
    for (const [key, state] of this.#states) state.isFiring = firing.has(key);
    for (const key of firing)
      if (!this.#states.has(key)) this.#states.set(key, { isFiring: true, since: now, matchedAt: now });
    this.#isLoaded = true;
  }

  async #evaluate(rule: AlertRule, reading: RuleReading): Promise<void> {
    const delays = { forMs: rule.forSeconds * 1000, settleMs: this.deps.timings.alertSettleMs };
    const [firing, resolving, now]: [Resource[], string[], number] = [[], [], performance.now()];
    for (const key of new Set([...reading.matches.keys(), ...this.#states.keys()])) {
      const { state, event } = step(this.#states.get(key), await reading.observe(key), now, delays);
      const match = reading.matches.get(key);
      if (event === 'FIRE' && match) firing.push(match);
      if (event === 'RESOLVE') resolving.push(key);
      else if (state) this.#states.set(key, state);
      else this.#states.delete(key);
    }
    this.#noteTrouble(reading.failures[0]);
    for (const part of this.#inParts(firing)) {
      const diagnose = async (resource: Resource) => ({
        resource,
        ...(await causeOf(reading.client.caller, resource)),
      });
      await this.deps.repository.fire(reading.client.cluster.record, rule, await Promise.all(part.map(diagnose)));
    }
    await this.#resolve(resolving, 'it no longer matches');
  }

  async #resolve(keys: string[], message: string): Promise<void> {
    const { cluster } = this.term.client;
    // A mirror takes a while to notice a link that has gone silent, so the cluster itself is asked.
    if (keys.length === 0 || (await cluster.status()).state !== 'CONNECTED') return;
    for (const part of this.#inParts(keys)) {
      await this.deps.repository.resolve(cluster.record, this.ruleId, part, message);
      for (const key of part) this.#states.delete(key);
    }
  }

  *#inParts<T>(items: T[]): Generator<T[]> {
    for (let from = 0; from < items.length && this.term.isLeader(); from += ALERTS_PER_TRANSACTION)
      yield items.slice(from, from + ALERTS_PER_TRANSACTION);
  }

  /** Logs a trouble when it begins, and not in every round. */
  #noteTrouble(err: unknown): void {
    const trouble = err === undefined ? undefined : reasonOf(err);
    if (trouble && trouble !== this.#lastTrouble && this.term.isLeader())
      this.term.log.warn({ err, rule: this.ruleId }, 'could not evaluate all of an alert rule');
    this.#lastTrouble = trouble;
  }
}

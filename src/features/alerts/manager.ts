import { setMaxListeners } from 'node:events';
import { NotifyListener } from '../../db/notify-listener.ts';
import { retryDatabaseOutages } from '../../db/outage.ts';
import { SYSTEM } from '../access/caller.ts';
import type { LeaderTerm } from '../clusters/leader-term.ts';
import { Leadership, type LeadershipDependencies } from '../clusters/leadership.ts';
import { monitorReachability, type ReachabilityDependencies } from './reachability.ts';
import { type EvaluatorDependencies, RuleEvaluator } from './rule-evaluator.ts';

/** In case a notification is lost. */
const RELOAD_MS = 30_000;

/** For each cluster that this replica leads, monitors its reach and runs an evaluator for each rule that covers it. */
export class AlertManager {
  /** By project id. */
  readonly #notifyListener = new NotifyListener();
  readonly #leadership: Leadership;

  constructor(private readonly deps: EvaluatorDependencies & ReachabilityDependencies & LeadershipDependencies) {
    this.#leadership = new Leadership(deps, {
      name: 'alerts',
      clusterIds: () => deps.clusters.visibleTo(SYSTEM).map(({ id }) => id),
      begin: (term) => {
        setMaxListeners(0, term.signal);
        void monitorReachability(deps, term);
        void this.#followRules(term);
        return {};
      },
    });
  }

  /** For `Database.listen`. Without an id, any project's rules may have changed. */
  readonly onNotify = async (projectId?: string): Promise<void> => {
    await this.#notifyListener.onNotify(projectId);
    this.#leadership.wake();
  };

  stop(): void {
    this.#leadership.stop();
  }

  async #followRules(term: LeaderTerm): Promise<void> {
    const evaluators = new Map<string, RuleEvaluator>();
    for await (const _ of this.#notifyListener.wakeups(term.client.cluster.record.projectId, term.signal, RELOAD_MS)) {
      await retryDatabaseOutages(term.signal, () => this.#load(term, evaluators)).catch(
        (err) => term.isLeader() && term.log.warn({ err }, 'could not read the alert rules'),
      );
    }
  }

  /** A rule that has gone keeps its evaluator until that has resolved its alerts. */
  async #load(term: LeaderTerm, evaluators: Map<string, RuleEvaluator>): Promise<void> {
    const [{ repository }, { record }] = [this.deps, term.client.cluster];
    const rules = new Map((await repository.rulesFor(record)).map((rule) => [rule.id, rule]));
    const withAlerts = await repository.firingRuleIds(record.id);
    for (const [id, evaluator] of evaluators) evaluator.rule = rules.get(id);
    for (const id of [...rules.keys(), ...withAlerts]) {
      if (evaluators.has(id) || !term.isLeader()) continue;
      const evaluator = new RuleEvaluator(this.deps, term, id, rules.get(id));
      evaluators.set(id, evaluator);
      void evaluator.run(() => evaluators.delete(id));
    }
  }
}

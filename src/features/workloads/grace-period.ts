import type { Problem } from '../../lib/problem.ts';
import { blocks } from './diagnosis.ts';

/**
 * Tells a stuck workload from one with a short fault, as when a registry fails once or a Secret comes a moment late.
 */
export class GracePeriod {
  readonly #ms: number;
  #blockedSince: number | undefined;

  constructor(ms: number) {
    this.#ms = ms;
  }

  /** Takes the workload's present problems, and says whether they have blocked it for longer than the grace period. */
  hasExpired(problems: Problem[]): boolean {
    this.#blockedSince = problems.some(blocks) ? (this.#blockedSince ?? Date.now()) : undefined;
    return this.#blockedSince !== undefined && Date.now() - this.#blockedSince >= this.#ms;
  }
}

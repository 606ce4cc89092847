import type { Problem } from '../../lib/problem.ts';
import { blocks } from './diagnosis.ts';

/** Tells a stuck workload from a short fault, such as a registry that fails once or a Secret that comes late. */
export class GracePeriod {
  #blockedSince: number | undefined;

  constructor(private readonly ms: number) {}

  /** Takes the workload's present problems, and says whether they have blocked it for longer than the grace period. */
  hasExpired(problems: Problem[]): boolean {
    this.#blockedSince = problems.some(blocks) ? (this.#blockedSince ?? Date.now()) : undefined;
    return this.#blockedSince !== undefined && Date.now() - this.#blockedSince >= this.ms;
  }
}

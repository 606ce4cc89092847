/** One reason why a workload, pod or run is not doing as asked, and what to do about it. */
export interface Problem {
  /** Stable, in upper snake case. */
  code: string;
  message: string;
  hint?: string;
  /** Of several pods with the same problem, one. */
  pod?: string;
  container?: string;
  /** In a run, set if it is about another namespace than the run's. */
  namespace?: string;
}

import type { Problem } from '../../lib/problem.ts';
import { type Event, lastSeen } from '../resources/relations.ts';

// A message names no pod and no count of restarts, so it stays the same while its cause does, and among replicas.
// It never quotes what a container, a probe or a hook has printed, or their arguments: any of those may be secret.

const MAX_QUOTE = 500;

/** Marks a problem that Kubernetes may yet mend by itself. */
export function transient(problem: Problem, when = true): Problem & { transient?: true } {
  return when ? { ...problem, transient: true } : problem;
}

/** Whether waiting will not mend it, so that a run may fail once it has lasted a while. */
export function blocks(problem: Problem): boolean {
  return !('transient' in problem);
}

/** Equal problems as one, which blocks if any of them does. */
export function merged(problems: Problem[]): Problem[] {
  const distinct = new Map<string, Problem>();
  for (const problem of problems) {
    const key = `${problem.code} ${problem.message}`;
    if (!distinct.has(key) || blocks(problem)) distinct.set(key, problem);
  }
  return [...distinct.values()];
}

/** Kubernetes' own words, less the login and the query of a URL, where a registry puts a signature. */
export function quote(text = ''): string {
  const line = text
    .replace(/(https?:\/\/)[^\s/"]*@/g, '$1')
    .replace(/(https?:\/\/[^\s"?]*)\?[^\s"]*/g, '$1')
    .replace(/rpc error: code = \w+ desc = /g, '')
    .replace(/\s+/g, ' ')
    .trim();
  return line.length > MAX_QUOTE ? `${line.slice(0, MAX_QUOTE)}…` : line;
}

export function timeOf(event: Event): number {
  return Date.parse(lastSeen(event));
}

/** The newest of the Events with one of these reasons. */
export function newest(events: Event[], ...reasons: string[]): Event | undefined {
  const matching = events.filter(({ reason = '' }) => reasons.includes(reason));
  return matching.sort((a, b) => timeOf(a) - timeOf(b)).at(-1);
}

/** The Events that were last seen at `time` or later. */
export function since(events: Event[], time: string | undefined): Event[] {
  return time ? events.filter((event) => timeOf(event) >= Date.parse(time)) : events;
}

export const STOPPED: Problem = { code: 'STOPPED', message: 'it was stopped with jobStop' };

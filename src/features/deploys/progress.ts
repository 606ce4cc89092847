import { linesOf } from '../runs/run.ts';
import type { DeployChange, DeployContext, DeployState } from './deploy.ts';

/** Saves a run's progress together with the change or line that goes with it, so that each is recorded once. */
export function record(
  { state, run, save }: DeployContext,
  progress: Partial<DeployState>,
  step: string,
  event?: DeployChange | string,
): Promise<void> {
  const isChange = typeof event === 'object';
  return save({
    state: state && { ...state, ...progress },
    details: isChange ? { changes: [...run.details.changes, event] } : {},
    lines: event ? linesOf(step, isChange ? describeChange(event) : event) : [],
  });
}

export function describeChange({ kind, name, action }: DeployChange): string {
  return `${kind} "${name}": ${action.toLowerCase()}`;
}

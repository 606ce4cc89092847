import type { Execution, ExecutionState } from './execution.ts';
import { element } from './page.ts';

const LABELS: Record<ExecutionState, string> = {
  waiting: 'Waiting for the answer',
  live: 'Live',
  reconnecting: 'Reconnecting',
  answered: '',
  ended: 'The stream has ended',
  stopped: 'Stopped',
};

/** Moves the bar above GraphiQL's result. */
export function mountStatusBar(onStop: () => void): void {
  document.querySelector('.graphiql-response')?.prepend(element('status'));
  element('stop').addEventListener('click', onStop);
}

export function showStatus(execution: Execution | undefined): void {
  const state = execution?.state ?? 'answered';
  const label = state === 'live' && !execution?.output.text ? 'Live, with nothing to show yet' : LABELS[state];
  // A screen reader announces each write.
  if (element('state').textContent !== label) element('state').textContent = label;
  element('status').dataset.state = state;
  element('status').hidden = !label;
  element('stop').hidden = !execution?.isRunning;
}

import { linesOf, type RunLine } from '../runs/run.ts';
import type { Change } from '../writes/change.ts';
import { titleOfChange } from '../writes/change.ts';
import { shownWarnings } from '../writes/warnings.ts';
import type { DeployContext, DeployDetails, DeployState, DeployWarning } from './deploy.ts';
import { visibleIn } from './namespaces.ts';

const MAX_WARNINGS = 100;
/** All of a run's changes are written again at each of its saves. */
const MAX_DIFFS_LENGTH = 1_000_000;
const LEFT_OUT = `[left out, since a run keeps ${MAX_DIFFS_LENGTH} characters of diffs]`;

/** What a step adds to the run's changes, warnings and log. */
export interface StepOutput {
  changes?: Change[];
  warnings?: DeployWarning[];
  lines?: RunLine[];
}

/** Saves a run's progress together with the output of its step, so that each is recorded once. */
export function record(
  context: DeployContext,
  progress: Partial<DeployState>,
  step: string,
  output: StepOutput,
): Promise<void> {
  const { state, run, save } = context;
  const { changes = [], lines = [] } = output;
  const { warnings, lines: told } = withWarnings(run.details, step, output.warnings ?? []);
  return save({
    state: state && { ...state, ...progress },
    details: { warnings, changes: withinLimit([...run.details.changes, ...changes]) },
    lines: [...changes.flatMap((change) => linesOfChange(step, change)), ...told, ...lines],
  });
}

export function linesOfChange(step: string, change: Change, note = ''): RunLine[] {
  return linesAbout(visibleIn(change), step, `${titleOfChange(change)}: ${change.action.toLowerCase()}${note}`);
}

export function linesAbout(namespace: string | undefined, step: string, ...texts: string[]): RunLine[] {
  return linesOf(step, ...texts).map((line) => ({ ...line, namespace }));
}

export function warningsOf(change: Change, texts: string[] = []): DeployWarning[] {
  return shownWarnings(change, texts).map((message) => ({ message, namespace: visibleIn(change) }));
}

/** The run's warnings with these added, and the lines for those that are new. A write repeats its dry run's. */
export function withWarnings({ warnings: known = [] }: DeployDetails, step: string, more: DeployWarning[]) {
  const all = [...new Map([...known, ...more].map((each) => [each.message, each])).values()];
  const overflow = { message: `there are more than ${MAX_WARNINGS} warnings, and the rest are left out` };
  const warnings = all.length > MAX_WARNINGS ? [...all.slice(0, MAX_WARNINGS), overflow] : all;
  const added: DeployWarning[] = warnings.slice(known.length);
  return {
    warnings,
    lines: added.flatMap(({ message, namespace }) => linesAbout(namespace, step, `Warning: ${message}`)),
  };
}

function withinLimit(changes: Change[]): Change[] {
  let length = 0;
  return changes.map((change) => {
    length += change.diff?.length ?? 0;
    return change.diff && length > MAX_DIFFS_LENGTH ? { ...change, diff: LEFT_OUT } : change;
  });
}

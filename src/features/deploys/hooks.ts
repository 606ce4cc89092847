import { compareText } from '../../lib/listing.ts';
import { type DeployDetails, type Item, isJob, type PreflightResult } from './deploy.ts';

// Helm's hooks, as `helm template` prints them among a chart's other objects.

type Phase = 'pre' | 'post';

const HOOK = 'helm.sh/hook';
const WEIGHT = 'helm.sh/hook-weight';
/** Helm 2 had `crd-install` for what is now an ordinary CRD. */
const APPLIED = /^((pre|post)-(install|upgrade)|crd-install)$/;

export function hookEventsOf({ manifest }: Pick<Item, 'manifest'>): string[] {
  const events = manifest.metadata.annotations?.[HOOK]?.toLowerCase().split(',') ?? [];
  return events.map((event) => event.trim()).filter(Boolean);
}

/** Whether it is a hook only for what a deploy never is: a test, a deletion or Helm's own rollback. */
export function isSkippedHook(item: Pick<Item, 'manifest'>): boolean {
  const events = hookEventsOf(item);
  return events.length > 0 && !events.some((event) => APPLIED.test(event));
}

/** Whether it is a hook for before or after an install or upgrade. */
export function isPhasedHook(item: Item): boolean {
  return hookEventsOf(item).some((event) => /^(pre|post)-(install|upgrade)$/.test(event));
}

/** Sets the hooks apart, each phase by weight and then name as in Helm. An app's own workload stays where it is. */
export function splitHooks(items: Item[]): Record<Phase | 'others', Item[]> {
  const isHook = (item: Item) => !item.runs && isPhasedHook(item);
  const weightOf = ({ manifest }: Item) => Number.parseInt(manifest.metadata.annotations?.[WEIGHT] ?? '', 10) || 0;
  const hooks = items
    .filter(isHook)
    .sort((a, b) => weightOf(a) - weightOf(b) || compareText(a.manifest.metadata.name, b.manifest.metadata.name));
  const others = items.filter((item) => !isHook(item));
  return {
    pre: hooks.flatMap((hook) => inPhase('pre', hook)),
    others,
    post: hooks.flatMap((hook) => inPhase('post', hook)),
  };
}

/** Why a run leaves an item out, if it does. Without `facts` it is not yet known whether the run is an install. */
export function reasonToSkip({ rollbackTo }: DeployDetails, item: Item, facts?: PreflightResult): string | undefined {
  if (rollbackTo && isJob(item.manifest)) return 'a rollback runs no Job';
  // A run that an earlier release began has no `isUpgrade`, and must count the same steps to its end.
  if (facts?.isUpgrade === undefined) return undefined;
  const reason = `it is a Helm hook for ${hookEventsOf(item).join(', ')}`;
  if (isSkippedHook(item)) return reason;
  const now = facts.isUpgrade ? 'upgrade' : 'install';
  return item.onlyOn && item.onlyOn !== now ? `${reason}, and this is an ${now}` : undefined;
}

/** A hook's Job is run in each phase that it names. Any other object is applied once, and may be there early. */
function inPhase(phase: Phase, hook: Item): Item[] {
  const events = hookEventsOf(hook);
  const [onInstall, onUpgrade] = ['install', 'upgrade'].map((event) => events.includes(`${phase}-${event}`));
  if (!onInstall && !onUpgrade) return [];
  const isRepeat = phase === 'post' && inPhase('pre', hook).length > 0;
  if (isJob(hook.manifest)) {
    const onlyOn = onInstall && onUpgrade ? undefined : onInstall ? 'install' : 'upgrade';
    return [{ ...hook, runs: { type: 'JOB', envGroups: [], isGenerated: false }, onlyOn, isRepeat }];
  }
  // Charts make a random password an install hook, so that an upgrade leaves it alone.
  const onlyOn = events.some((event) => event.endsWith('-upgrade')) ? undefined : 'install';
  const warning =
    hook.manifest.kind === 'Pod' ? "it is not waited for or run again, as only a hook's Job is" : hook.warning;
  return isRepeat ? [] : [{ ...hook, onlyOn, warning }];
}

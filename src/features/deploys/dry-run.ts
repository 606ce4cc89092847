import { mergedLocally } from '../../kube/apply/apply-object.ts';
import { ApiError } from '../../kube/client/api-error.ts';
import { retryClusterOutages } from '../../kube/client/outages.ts';
import { mergedAt, podSpecPath, withoutAt } from '../../kube/manifests/manifest.ts';
import { valueAt } from '../../kube/objects.ts';
import { Failure, failedWith, unless } from '../../lib/errors.ts';
import type { Problem } from '../../lib/problem.ts';
import { POD_SECURITY_LABEL } from '../clusters/scoped-key-rules.ts';
import { RunFailure } from '../runs/run.ts';
import { type Change, changeOf, type Write } from '../writes/change.ts';
import { isImmutable, withWriteErrors } from '../writes/errors.ts';
import { AT_ONCE, CREATE, FIELD_MANAGER, type Prepared, prepare, send, writerOf } from './apply.ts';
import {
  type DeployTarget,
  type DeployWarning,
  type Item,
  isJob,
  type PlannedChange,
  RUN_ANNOTATION,
} from './deploy.ts';
import { itemVisibleIn, namespaceAmong, namespaceOf } from './namespaces.ts';
import { plannedWrite } from './plan.ts';
import { warningsOf } from './progress.ts';

/** What trying one item gave: a change with the server's warnings, or an error. */
interface Trial {
  change?: Change;
  planned?: PlannedChange;
  texts?: string[];
  error?: unknown;
}

/** The changes of those items before the present one that are wanted, once they have been tried. */
type Earlier = (wanted: (item: Item) => boolean) => Promise<Change[]>;

const DRY = { dryRun: 'All' };
const MAX_PROBLEMS = 20;

/** Tries every item by server-side dry run, and gives what would change, with diffs if `isShown`. It fails with all that is wrong. */
export async function dryRunAll(target: DeployTarget, items: Item[], isShown: boolean, signal: AbortSignal) {
  const [changes, warnings, problems]: [Change[], DeployWarning[], Problem[]] = [[], [], []];
  const plan: PlannedChange[] = [];
  const trials = new Map<Item, Promise<Trial>>();
  const start = (index: number) => {
    const item = items[index];
    if (!item) return;
    const earlier: Earlier = async (wanted) =>
      (
        await Promise.all(
          items
            .slice(0, index)
            .filter(wanted)
            .map((each) => trials.get(each)),
        )
      ).flatMap((trial) => trial?.change ?? []);
    const work = async (): Promise<Trial> => {
      const prepared = await prepare(target, item);
      const write = await preview(target, item, prepared, earlier, isShown);
      const planned = plannedWrite(item, prepared, write.isReplacement);
      return { change: changeOf(write, isShown), planned, texts: write.warnings };
    };
    const trial = withWriteErrors(item, () => retryClusterOutages(signal, work));
    trials.set(
      item,
      trial.catch((error) => ({ error })),
    );
  };
  for (let index = 0; index < AT_ONCE - 1; index++) start(index);
  for (const [index, item] of items.entries()) {
    start(index + AT_ONCE - 1);
    const { change, planned, texts, error } = (await trials.get(item)) ?? {};
    if (change && planned) {
      plan.push(planned);
      changes.push(change);
      warnings.push(...warningsOf(change, texts));
      continue;
    }
    if (!(error instanceof Failure) || error instanceof RunFailure) throw error;
    problems.push({ code: error.code, message: error.message, namespace: itemVisibleIn(target, item) });
    // Each later item would wait out the same outage.
    if (error.code === 'UNAVAILABLE' || problems.length === MAX_PROBLEMS) break;
  }
  const [first, ...others] = problems;
  if (first)
    throw new RunFailure(others.length > 0 ? `${first.message} (and ${others.length} more)` : first.message, problems);
  return { changes, plan, warnings };
}

async function preview(
  target: DeployTarget,
  item: Item,
  prepared: Prepared,
  earlier: Earlier,
  isShown: boolean,
): Promise<Write> {
  const { live, body, unchanged, definition, kind } = prepared;
  const untried = () => ({ ...unchanged, after: live ? mergedLocally(live, body, FIELD_MANAGER) : body, sent: body });
  // The server cannot judge an object by a schema that it does not have yet.
  if (definition && (await earlier((each) => each === definition))[0]?.action !== 'UNCHANGED') return untried();
  try {
    return await (item.runs?.type === 'JOB' ? previewJob(prepared) : send(target, item, prepared, 'All'));
  } catch (error) {
    if (live && isJob(live) && isImmutable(error)) return previewJob(prepared);
    const namespace = namespaceOf(target, body);
    const isToBeMade =
      namespace === target.namespace ? !target.facts.hasNamespace : namespaceAmong(target.items, namespace);
    if (kind.namespaced && isToBeMade && failedWith(error, 'NOT_FOUND')) {
      const level =
        namespaceAmong(target.items, namespace)?.manifest.metadata.labels?.[POD_SECURITY_LABEL] ?? 'privileged';
      const warnings = await validateInDefaultNamespace(target, prepared);
      if (isShown && level !== 'privileged' && podSpecPath(body))
        warnings.push(`its pods cannot be checked against Pod Security "${level}" until the namespace exists`);
      return { ...untried(), warnings };
    }
    if (!(await awaitsOneOf(earlier, error))) throw error;
    return untried();
  }
}

/** Dry-runs a Job. A replacement goes under another name and ignores quota errors, as the old Job still counts. */
async function previewJob({ live, writer, body, unchanged }: Prepared): Promise<Write> {
  const { name } = unchanged;
  const trial = live
    ? mergedAt(withoutAt(body, ['metadata'], ['name']), ['metadata'], { generateName: `${name.slice(0, 57)}-` })
    : body;
  const tried = await writer.create(trial, { ...CREATE, ...DRY }).catch((error) => {
    if (live && error instanceof ApiError && error.message.includes('exceeded quota')) return body;
    throw error;
  });
  const after = mergedAt(tried, ['metadata'], { name, generateName: valueAt(body, ['metadata', 'generateName']) });
  const before = live && withoutAt(live, ['metadata', 'annotations'], [RUN_ANNOTATION]);
  return { ...unchanged, before, after, isReplacement: live !== undefined, warnings: [...writer.warnings] };
}

/**
 * In a namespace that is not there, the server checks an object's fields and stops short of their values. Those are
 * checked in one that is there, whose own rules and objects have no say: a taken name is noticed only after validation.
 * Returns the server's warnings.
 */
async function validateInDefaultNamespace(target: DeployTarget, { kind, body }: Prepared): Promise<string[]> {
  const writer = writerOf({ client: target.client, namespace: 'default' }, kind);
  const trial = writer.create(withoutAt(body, ['metadata'], ['namespace']), { ...CREATE, ...DRY });
  await unless(trial, 'CONFLICT', 'FORBIDDEN');
  return [...writer.warnings].filter((warning) => !warning.includes('PodSecurity'));
}

/** Whether the error is about a missing object that the deploy creates earlier, such as a Pod's ServiceAccount. */
async function awaitsOneOf(earlier: Earlier, error: unknown): Promise<boolean> {
  if (!(error instanceof Failure) || !failedWith(error, 'FORBIDDEN', 'NOT_FOUND')) return false;
  const [, quoted, bare] = /"([^"]+)" not found|with name (\S+) was found/.exec(error.message) ?? [];
  const namesakes = await earlier(({ manifest }) => manifest.metadata.name === (quoted ?? bare));
  return namesakes.some(({ action }) => action === 'CREATED');
}

import { ApiError } from '../../kube/client/api-error.ts';
import { retryClusterOutages } from '../../kube/client/outages.ts';
import { type Manifest, mergedAt, withoutAt } from '../../kube/manifests/manifest.ts';
import { Failure, failedWith, unless } from '../../lib/errors.ts';
import type { Problem } from '../../lib/problem.ts';
import { RunFailure } from '../runs/run.ts';
import { APPLY, CREATE, type Prepared, prepare, writerOf } from './apply.ts';
import { changeOf, type Write } from './change.ts';
import { type DeployChange, type DeployTarget, type Item, isClaim, isJob, RUN_ANNOTATION } from './deploy.ts';
import { isImmutable, withItemErrors } from './item-errors.ts';

const DRY = { dryRun: 'All' };
const MAX_PROBLEMS = 20;

/** Tries every item by server-side dry run, and gives what would change. It fails with all that is wrong. */
export async function dryRunAll(
  target: DeployTarget,
  items: Item[],
  withDiffs: boolean,
  signal: AbortSignal,
): Promise<DeployChange[]> {
  const changes = new Map<Item, DeployChange>();
  const problems: Problem[] = [];
  for (const item of items) {
    if (problems.length === MAX_PROBLEMS) break;
    try {
      const write = await withItemErrors(item, () => retryClusterOutages(signal, () => preview(target, item, changes)));
      changes.set(item, changeOf(write, withDiffs));
    } catch (error) {
      if (!failedWith(error, 'INVALID_INPUT', 'CONFLICT', 'FORBIDDEN', 'NOT_FOUND', 'LIMIT_EXCEEDED')) throw error;
      problems.push({ code: error.code, message: error.message });
    }
  }
  const [first, ...others] = problems;
  if (first)
    throw new RunFailure(others.length > 0 ? `${first.message} (and ${others.length} more)` : first.message, problems);
  return [...changes.values()];
}

async function preview(target: DeployTarget, item: Item, earlier: Map<Item, DeployChange>): Promise<Write> {
  const prepared = await prepare(target, item);
  const { live, writer, body, unchanged, definition, kind } = prepared;
  const untried = { ...unchanged, after: live ? overlaid(live, body) : body, sent: body };
  if (live && isClaim(live)) return unchanged;
  // The server cannot judge an object by a schema that it does not have yet.
  if (definition && earlier.get(definition)?.action !== 'UNCHANGED') return untried;
  try {
    if (item.runs?.type === 'JOB') return await previewJob(prepared);
    return { ...untried, after: await writer.patch(unchanged.name, 'apply', body, { ...APPLY, ...DRY }) };
  } catch (error) {
    if (live && isJob(live) && isImmutable(error)) return previewJob(prepared);
    if (kind.namespaced && !target.facts.hasNamespace && failedWith(error, 'NOT_FOUND'))
      await validateInDefaultNamespace(target, prepared);
    else if (!awaitsOneOf([...earlier.values()], error)) throw error;
    return untried;
  }
}

/** Dry-runs a Job. A replacement goes under another name and ignores quota errors, as the old Job still counts. */
async function previewJob({ live, writer, body, unchanged }: Prepared): Promise<Write> {
  const { name } = unchanged;
  const trial = live
    ? mergedAt(withoutAt(body, ['metadata'], ['name']), ['metadata'], { generateName: `${name}-` })
    : body;
  const tried = await writer.create(trial, { ...CREATE, ...DRY }).catch((error) => {
    if (live && error instanceof ApiError && error.message.includes('exceeded quota')) return body;
    throw error;
  });
  const after = mergedAt(withoutAt(tried, ['metadata'], ['generateName']), ['metadata'], { name });
  const before = live && withoutAt(live, ['metadata', 'annotations'], [RUN_ANNOTATION]);
  return { ...unchanged, before, after, isReplacement: live !== undefined };
}

/**
 * In a namespace that is not there, the server checks an object's fields and stops short of their values. Those are
 * checked in one that is there, whose own rules and objects have no say: a taken name is noticed only after validation.
 */
async function validateInDefaultNamespace({ client }: DeployTarget, { kind, body }: Prepared): Promise<void> {
  const writer = writerOf({ client, namespace: 'default' }, kind);
  await unless(
    writer.create(withoutAt(body, ['metadata'], ['namespace']), { ...CREATE, ...DRY }),
    'CONFLICT',
    'FORBIDDEN',
  );
}

/** Whether the error is about a missing object that the deploy creates earlier, such as a Pod's ServiceAccount. */
function awaitsOneOf(earlier: DeployChange[], error: unknown): boolean {
  if (!(error instanceof Failure) || !failedWith(error, 'FORBIDDEN', 'NOT_FOUND')) return false;
  const [, quoted, bare] = /"([^"]+)" not found|with name (\S+) was found/.exec(error.message) ?? [];
  return earlier.some(({ name, action }) => action === 'CREATED' && name === (quoted ?? bare));
}

/** Near enough to what an apply would leave, for an object that cannot be tried. */
function overlaid(live: Manifest, body: Manifest): Manifest {
  const { labels, annotations } = body.metadata;
  const { metadata } = live;
  return {
    ...live,
    ...body,
    metadata: {
      ...metadata,
      labels: { ...metadata.labels, ...labels },
      annotations: { ...metadata.annotations, ...annotations },
    },
  };
}

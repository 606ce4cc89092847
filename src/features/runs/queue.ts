import { and, eq, isNull } from 'drizzle-orm';
import { advisoryLock, type Sql } from '../../db/sql.ts';
import { runs } from '../../db/tables/runs.ts';
import { enqueue } from '../../db/workers.ts';
import { actionOn } from '../../kube/client/access-review.ts';
import { KINDS } from '../../kube/kinds.ts';
import { digest } from '../../lib/digest.ts';
import { Failure, invalid } from '../../lib/errors.ts';
import { newId } from '../../lib/ids.ts';
import { compareText } from '../../lib/listing.ts';
import { isPrintable } from '../../lib/names.ts';
import type { Sealer } from '../../lib/sealer.ts';
import type { AuditedMutation } from '../access/audited-mutation.ts';
import { holderOf, requireRole, requireUnscopedAdmin, seesNamespace } from '../access/caller.ts';
import type { Clusters } from '../clusters/clusters.ts';
import { type RunLimits, requireRoom } from './limits.ts';
import { appendLines } from './lines.ts';
import { linesOf, type Run, sealContext } from './run.ts';
import type { Runs } from './runs.ts';
import { type RunScheduler, subjectOf } from './scheduler.ts';

export interface RunRequest {
  projectId: string;
  /** The mutation's name. */
  mutation: string;
  /** Its whole input. */
  input: { idempotencyKey?: string };
}

export interface NewRun<Input, Details> extends Pick<Run, 'kind' | 'target' | 'name' | 'timeoutSeconds'> {
  /** A run without a cluster and a namespace concerns the whole project, and is hidden from keys with a scope. */
  clusterId?: string;
  namespace?: string;
  /** The kinds that its log, problems and changes may tell of. */
  mentions?: string[];
  input: Input;
  details: Details;
  uses?: string[];
  credentialId?: string;
  /** Called in the transaction that stores the run, with the target locked. It must use no other connection. */
  write?(tx: Sql): Promise<unknown>;
}

const MAX_KEY_LENGTH = 255;
const MAX_WAITING = 100;

/** What callers do to runs: submit, cancel and approve. */
export class RunQueue {
  constructor(
    private readonly sql: Sql,
    private readonly sealer: Sealer,
    private readonly runs: Runs,
    private readonly scheduler: RunScheduler,
    private readonly clusters: Clusters,
    private readonly limits: RunLimits,
  ) {}

  /** Stores the run that `draft` gives, with its job. If the idempotency key has a run, that is returned instead. */
  async submit<Input, Details extends object>(
    audit: AuditedMutation,
    request: RunRequest,
    draft: () => Promise<NewRun<Input, Details>>,
  ): Promise<Run<Details>> {
    const key = request.input.idempotencyKey;
    if (key !== undefined && (key === '' || key.length > MAX_KEY_LENGTH || !isPrintable(key))) {
      throw invalid('idempotencyKey', `expected 1 to ${MAX_KEY_LENGTH} printable characters`);
    }
    const earlier = (db: Sql) => this.#earlier(db, audit, request);
    const store = async () => {
      const drafted = await draft();
      return audit.commit(async (tx) => {
        if (key !== undefined) await advisoryLock(tx, `idempotency ${audit.caller.id} ${key}`);
        return (await earlier(tx)) ?? (await this.#store(tx, audit, request, drafted));
      });
    };
    // The same request gave a run of the same kind.
    return ((await earlier(this.sql)) ?? (await store())) as Run<Details>;
  }

  /** A run that is working is asked to stop, and ends once it has. One that has ended stays as it is. */
  async cancel(audit: AuditedMutation, id: string): Promise<Run> {
    const found = await this.#control(audit, id);
    const cluster = found.clusterId === null ? undefined : await this.clusters.find(audit.caller, found.clusterId);
    const changed = found.kind === 'drain' ? KINDS.Node : KINDS.Deployment;
    if (found.actorId !== audit.caller.id)
      await cluster?.for(audit.caller).rbac?.require(actionOn('patch', changed, found.namespace ?? undefined));
    return audit.commit(async (tx) => {
      const run = await this.scheduler.lock(tx, found);
      if (run.finishedAt || run.cancelRequestedAt) return run;
      await appendLines(tx, id, linesOf('cancel', `Cancelled by ${audit.caller.name}`));
      const asked = await this.scheduler.change(tx, run, { cancelRequestedAt: new Date() });
      return run.status === 'RUNNING' ? asked : this.scheduler.end(tx, asked, { status: 'CANCELLED' });
    });
  }

  /** Approving a run again changes nothing. */
  async approve(audit: AuditedMutation, id: string, planDigest: string | undefined): Promise<Run> {
    const found = await this.#control(audit, id);
    requireAwaitsApproval(found);
    await this.scheduler.kinds[found.kind].requireApprover?.(audit.caller, found);
    return audit.commit(async (tx) => {
      const run = await this.scheduler.lock(tx, found);
      requireAwaitsApproval(run);
      if (planDigest !== undefined && planDigest !== this.scheduler.kinds[run.kind].planDigest?.(run)) {
        throw new Failure('CONFLICT', "that digest is not of this run's plan: read the run again");
      }
      if (run.approvedAt) return run;
      await appendLines(tx, id, linesOf('approval', `Approved by ${audit.caller.name}`));
      await enqueue(tx, 'run', id);
      return this.scheduler.change(tx, run, { status: 'RUNNING', approvedAt: new Date(), deadline: null });
    });
  }

  /** Finds a run that the caller may cancel or approve, which takes the same role as starting it. */
  async #control(audit: AuditedMutation, id: string): Promise<Run> {
    const run = await this.runs.require(audit.caller, id);
    audit.note(subjectOf(run));
    if (run.namespace === null) requireUnscopedAdmin(audit.caller);
    else requireRole(audit.caller, 'DEVELOPER');
    const others = this.scheduler.kinds[run.kind].otherNamespaces?.(run) ?? [];
    if (!others.every((each) => seesNamespace(audit.caller, each)))
      throw new Failure(
        'FORBIDDEN',
        `the run also writes to a namespace outside the ${holderOf(audit.caller)}'s scope`,
      );
    return run;
  }

  /** The run with the request's idempotency key. Keys are per caller, so no partner can take or probe another's. */
  async #earlier(db: Sql, audit: AuditedMutation, request: RunRequest): Promise<Run | undefined> {
    const key = request.input.idempotencyKey;
    if (key === undefined) return undefined;
    const [run] = await db
      .select()
      .from(runs)
      .where(
        and(eq(runs.projectId, request.projectId), eq(runs.actorId, audit.caller.id), eq(runs.idempotencyKey, key)),
      );
    if (!run?.request) return undefined;
    if (this.sealer.open(sealContext('request', run.id), run.request) !== fingerprint(request)) {
      throw new Failure('CONFLICT', `that idempotency key belongs to run ${run.id}, which had other input`);
    }
    audit.note({ data: { run: run.id, repeated: true } });
    return run;
  }

  async #store(
    tx: Sql,
    audit: AuditedMutation,
    request: RunRequest,
    { write, input, ...draft }: NewRun<unknown, object>,
  ): Promise<Run> {
    await requireRoom(tx, audit.caller, draft, this.limits);
    await this.scheduler.lockTarget(tx, draft.target);
    if ((await tx.$count(runs, and(eq(runs.target, draft.target), isNull(runs.finishedAt)))) >= MAX_WAITING) {
      throw new Failure('LIMIT_EXCEEDED', `"${draft.name}" already has ${MAX_WAITING} unfinished runs: cancel some`);
    }
    await write?.(tx);
    const id = newId('Run');
    const { idempotencyKey } = request.input;
    const [run] = await tx
      .insert(runs)
      .values({
        ...draft,
        id,
        projectId: request.projectId,
        status: 'QUEUED',
        actorId: audit.caller.id,
        actorName: audit.caller.name,
        idempotencyKey,
        request: idempotencyKey && this.sealer.seal(sealContext('request', id), fingerprint(request)),
        input: this.sealer.sealJson(sealContext('input', id), input),
      })
      .returning();
    if (!run) throw new Error('an insert returned no row');
    await this.scheduler.admit(tx, run);
    audit.note({ mentions: run.mentions, data: { run: id } });
    return run;
  }
}

function requireAwaitsApproval({ status, approvedAt }: Run): void {
  if (status !== 'AWAITING_APPROVAL' && !approvedAt)
    throw new Failure('CONFLICT', `the run is ${status}, and does not await approval`);
}

/** The order of an object's keys, and whether a field is null or omitted, make no difference. */
function fingerprint({ mutation, input }: RunRequest): string {
  const tidy = (_: string, value: unknown) => {
    if (typeof value !== 'object' || value === null || Array.isArray(value)) return value ?? undefined;
    return Object.fromEntries(Object.entries(value).sort(([a], [b]) => compareText(a, b)));
  };
  return digest(JSON.stringify([mutation, input], tidy));
}

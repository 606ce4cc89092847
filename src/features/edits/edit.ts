import { isDeepStrictEqual } from 'node:util';
import { EDIT_MANAGERS } from '../../kube/apply/managed-fields.ts';
import { ApiError } from '../../kube/client/api-error.ts';
import type { Writer } from '../../kube/client/writer.ts';
import { KINDS, type Kind } from '../../kube/kinds.ts';
import type { Manifest } from '../../kube/manifests/manifest.ts';
import { type KubeObject, valueAt } from '../../kube/objects.ts';
import { Failure, invalid } from '../../lib/errors.ts';
import { retry } from '../../lib/retry.ts';
import type { AuditedMutation } from '../access/audited-mutation.ts';
import { requireRole, requireUnscopedAdmin } from '../access/caller.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { requireAllowedKind, requirePodSecurity } from '../clusters/scoped-key-rules.ts';
import type { Resource } from '../resources/resource.ts';
import { changeOf } from '../writes/change.ts';
import { DEPLOY_LABEL, owningDeploy } from '../writes/deploy-labels.ts';
import { requireAllowedObjects } from '../writes/permission.ts';
import { shownWarnings } from '../writes/warnings.ts';

export interface EditResult {
  /** Absent in a dry run. */
  resource?: Resource;
  /** Absent if nothing changes. */
  diff?: string;
  warnings: string[];
}

/** Patches and replacements have a field manager of their own, so that a later `resourceApply` does not remove their fields. */
export const UPDATE = { fieldManager: EDIT_MANAGERS.update, fieldValidation: 'Strict' };
const CONTENTION_MS = 10_000;
const MAX_PAUSE_MS = 100;
const STATUS_IGNORED = 'the edit has no effect on `status`, which for most kinds only their controller can set';

/** Another write came between reading an object and writing it. */
export class LostRace extends Failure {
  constructor() {
    super('CONFLICT', 'something else keeps changing it, so this change was not made');
  }
}

/** One caller's change to one object. */
export class Edit {
  readonly writer: Writer;

  /** It fails unless the caller may write such an object there. `path` is the argument that names the object. */
  constructor(
    audit: AuditedMutation,
    private readonly client: ClusterClient,
    private readonly target: { path: string; kind: Kind; namespace?: string; name: string; dryRun?: boolean },
  ) {
    const { path, kind, namespace, name } = target;
    // As for a deletion, a Namespace's entry is shown to its own readers.
    const readers = kind === KINDS.Namespace ? name : kind.namespaced ? namespace : undefined;
    audit.note({ namespace: readers, data: { kind: kind.kind, name } });
    this.writer = client.writer(audit, kind, kind.namespaced ? namespace : undefined);
    if (kind === KINDS.Node) requireUnscopedAdmin(audit.caller);
    if (!kind.namespaced && kind !== KINDS.Namespace) requireRole(audit.caller, 'ADMIN');
    requireAllowedKind(audit.caller, kind);
    if (!kind.verbs.includes('patch')) throw invalid(path, `${kind.plural} cannot be edited`);
  }

  /** Holds a caller for some namespaces to the rules of a deploy, for the object as it is or as it is to be. */
  async requireAllowed(object: Manifest): Promise<void> {
    const { kind, namespace = '' } = this.target;
    await requireAllowedObjects(this.client, kind, namespace, [object]);
    await requirePodSecurity(this.client, namespace);
  }

  /**
   * `before` and `sent` have a Secret's values, by which the diff tells which of them change. `setsStatus` says that the
   * caller has asked for another status.
   */
  result(
    write: { before?: Manifest; sent: Manifest; after: KubeObject; setsStatus: boolean },
    own: string[] = [],
  ): EditResult {
    const { kind, name, dryRun } = this.target;
    const { before, sent, after, setsStatus } = write;
    const changesStatus =
      before !== undefined && !isDeepStrictEqual(valueAt(before, ['status']), valueAt(after, ['status']));
    const change = changeOf({ kind, name, before, sent, after, changesStatus }, true, ['live', 'edited']);
    const ignored = setsStatus && !changesStatus ? [STATUS_IGNORED] : [];
    return {
      resource: dryRun ? undefined : { cluster: this.client.cluster, kind, object: after },
      diff: change.diff,
      warnings: [...own, ...ignored, ...shownWarnings(change, [...this.writer.warnings])],
    };
  }
}

/** A write holds only for the version of the object that was checked, so one that loses a race starts over. */
export function untilWritten<T>(attempt: () => Promise<T>): Promise<T> {
  const when = (error: unknown) => error instanceof LostRace;
  return retry(attempt, { when, maxMs: CONTENTION_MS, pauseMs: () => Math.random() * MAX_PAUSE_MS });
}

/** An edit may release an object from its deploy. To add one would let the deploy overwrite or prune it. */
export function refuseJoiningDeploy(before: Manifest, after: Manifest): void {
  const deploy = owningDeploy(after);
  if (!deploy || deploy === owningDeploy(before)) return;
  throw new Failure('INVALID_INPUT', `only a deploy sets the label ${DEPLOY_LABEL}: add the object to its manifests`);
}

/** Turns the conflict of a write that names a resourceVersion into a `LostRace`. */
export function asLostRace(error: unknown): never {
  throw error instanceof ApiError && error.status === 409 ? new LostRace() : error;
}

export function changedSinceRead(): Failure {
  return new Failure('CONFLICT', 'it has changed since that resourceVersion: read it again, and redo the edit');
}

import { Failure } from '../../lib/errors.ts';
import type { AuditedMutation } from '../access/audited-mutation.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { Resource } from '../resources/resource.ts';
import { type ChangeInput, type KeyChange, readChange } from './change.ts';
import {
  type EnvGroup,
  GROUP_KINDS,
  type GroupKind,
  type GroupName,
  type GroupObjects,
  groupOf,
  owned,
} from './group.ts';
import { GroupClient } from './group-client.ts';
import { type Step, slotsIn, stepsToSet, stepsToUndo } from './steps.ts';
import { type NextWrite, type Transaction, tracked, transact } from './transaction.ts';
import { restartUsers, usersOf, uses } from './users.ts';
import { versionOf } from './versions.ts';

export interface SetResult {
  envGroup: EnvGroup;
  restarted: Resource[];
  warnings: string[];
}

const MAX_WARNINGS = 100;

/** Creates the group or merges into it. */
export async function setEnvGroup(
  audit: AuditedMutation,
  client: ClusterClient,
  input: GroupName & ChangeInput & { restart?: boolean; createOnly?: boolean },
): Promise<SetResult> {
  const group = new GroupClient(audit, client, input);
  const { edits, warnings } = readChange(input);
  const keys = (to: KeyChange['to']) => [...edits].filter(([, edit]) => edit.to === to).map(([key]) => key);
  audit.note({ data: { variables: keys('plain'), secretKeys: keys('secret'), removed: keys('removed') } });

  // A caller who may not list the workloads is refused before anything is written.
  const candidates = input.restart ? await usersOf(client, { ...input, kinds: GROUP_KINDS }) : [];
  const merge = new Merge(group, edits, input.createOnly);
  const objects = await transact(group, merge);
  const envGroup = groupOf(client.cluster.id, objects);
  const version = versionOf(objects);
  if (!envGroup || !version) throw new Error('a finished change left no group');
  const users = merge.hasWritten() ? candidates.filter(({ object }) => uses(object, envGroup)) : [];
  const restarts = await restartUsers(audit, client, users, { name: envGroup.name, version });
  return {
    envGroup,
    restarted: restarts.restarted,
    warnings: abridged([...restarts.warnings, ...surprises(merge.before ?? {}, edits), ...warnings]),
  };
}

class Merge implements Transaction {
  /** The group's objects as they were first read. */
  before: GroupObjects | undefined;
  /** The writes that took effect, or may have. */
  readonly #done: Step[] = [];
  readonly #created = new Set<GroupKind>();

  constructor(
    private readonly group: GroupClient,
    private readonly edits: Map<string, KeyChange>,
    private readonly createOnly = false,
  ) {}

  hasWritten(): boolean {
    return this.#done.length > 0;
  }

  readonly forward: NextWrite = (objects) => {
    this.before ??= owned(objects);
    // Each look checks again, so that of two who create one name at once, one fails.
    const taken = this.createOnly && GROUP_KINDS.find((kind) => objects[kind] && !this.#created.has(kind));
    if (taken)
      throw new Failure('CONFLICT', `the name is taken: the ${taken} "${objects[taken]?.metadata.name}" exists`);
    const [step, ...later] = stepsToSet(objects, this.edits);
    return step && (async () => (await this.#dryRun(objects, later)) && this.#write(objects, step));
  };

  readonly undo: NextWrite = (objects) => {
    const [step] = stepsToUndo(objects, this.#done);
    if (step) return () => this.group.write(objects, step);
    const own = owned(objects);
    for (const kind of GROUP_KINDS) {
      const object = own[kind];
      if (!object || !this.#created.has(kind) || object.metadata.deletionTimestamp) continue;
      // Someone else may have finished the group meanwhile, and their pods need its Secret even if it is empty.
      const isAdopted = kind === 'Secret' && own.ConfigMap && !this.before?.ConfigMap;
      if (!isAdopted && Object.keys(object.data ?? {}).length === 0) return () => this.group.delete(kind, object);
    }
    return undefined;
  };

  /** Most refusals (RBAC, a quota, a policy) show in a dry run, before there is anything to take back. */
  async #dryRun(objects: GroupObjects, steps: Step[]): Promise<boolean> {
    if (this.hasWritten()) return true;
    for (const step of steps) if (!(await this.group.write(objects, step, { dryRun: 'All' }))) return false;
    return true;
  }

  #write(objects: GroupObjects, step: Step): Promise<boolean> {
    return tracked(this.group.write(objects, step), () => {
      this.#done.push(step);
      if (!objects[step.kind]) this.#created.add(step.kind);
    });
  }
}

function* surprises(before: GroupObjects, edits: Map<string, KeyChange>): Generator<string> {
  for (const [key, { to }] of edits) {
    const { ConfigMap, Secret } = slotsIn(before, key);
    if (to === 'plain' && Secret !== undefined) yield `${key} was secret and is now plain, so a VIEWER can read it`;
    if (to === 'removed' && (ConfigMap ?? Secret) === undefined) yield `remove: the group has no key ${key}`;
  }
}

export function abridged(warnings: string[]): string[] {
  const more = warnings.length - MAX_WARNINGS;
  return more > 0 ? [...warnings.slice(0, MAX_WARNINGS), `and ${more} more`] : warnings;
}

import type { AuditedMutation } from '../access/audited-mutation.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { type ChangeInput, type Edit, readChange } from './change.ts';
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

export interface SetResult {
  envGroup: EnvGroup;
  warnings: string[];
}

const MAX_WARNINGS = 100;

/** Creates the group or merges into it. */
export async function setEnvGroup(
  audit: AuditedMutation,
  client: ClusterClient,
  input: GroupName & ChangeInput,
): Promise<SetResult> {
  const group = new GroupClient(audit, client, input);
  const { edits, warnings } = readChange(input);
  const keys = (to: Edit['to']) => [...edits].filter(([, edit]) => edit.to === to).map(([key]) => key);
  audit.note({ data: { variables: keys('plain'), secretKeys: keys('secret'), removed: keys('removed') } });

  const merge = new Merge(group, edits);
  const objects = await transact(group, merge);
  const envGroup = groupOf(client.cluster.id, objects);
  if (!envGroup) throw new Error('a finished change left no group');
  return { envGroup, warnings: abridged([...surprises(merge.before ?? {}, edits), ...warnings]) };
}

class Merge implements Transaction {
  /** The group's objects as they were first read. */
  before: GroupObjects | undefined;
  /** The writes that took effect, or may have. */
  readonly #done: Step[] = [];
  readonly #created = new Set<GroupKind>();

  constructor(
    private readonly group: GroupClient,
    private readonly edits: Map<string, Edit>,
  ) {}

  hasWritten(): boolean {
    return this.#done.length > 0;
  }

  readonly forward: NextWrite = (objects) => {
    this.before ??= owned(objects);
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

function* surprises(before: GroupObjects, edits: Map<string, Edit>): Generator<string> {
  for (const [key, { to }] of edits) {
    const { ConfigMap, Secret } = slotsIn(before, key);
    if (to === 'plain' && Secret !== undefined) yield `${key} was secret and is now plain, so a VIEWER can read it`;
    if (to === 'removed' && (ConfigMap ?? Secret) === undefined) yield `remove: the group has no key ${key}`;
  }
}

function abridged(warnings: string[]): string[] {
  const more = warnings.length - MAX_WARNINGS;
  return more > 0 ? [...warnings.slice(0, MAX_WARNINGS), `and ${more} more`] : warnings;
}

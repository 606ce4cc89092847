import type { ObjectFragment, ProblemFragment } from '../operations.ts';
import { hrefOf } from '../route.ts';
import { Badge, toneOf } from './badge.tsx';
import { Empty } from './notice.tsx';

export function problemsOf(object: ObjectFragment): ProblemFragment[] {
  return ('problems' in object && object.problems) || [];
}

/**
 * A broken rollout is only PROGRESSING while its old pods serve, so its problems decide too.
 * A probe that does not pass yet is part of every start.
 */
export function stateOf(object: ObjectFragment): string | undefined {
  const state = object.health?.state;
  const isBroken = problemsOf(object).some(({ code }) => code !== 'PROBE_FAILING');
  return isBroken && state !== 'DEGRADED' ? 'FAILING' : state;
}

export function summaryOf(object: ObjectFragment): string {
  if ('restarts' in object) return object.restarts > 0 ? `${object.status} ↻${object.restarts}` : object.status;
  if ('status' in object) return object.status;
  if ('schedule' in object) return object.schedule;
  return 'desiredReplicas' in object ? `${object.readyReplicas ?? 0}/${object.desiredReplicas} ready` : '';
}

export function ObjectLink({ object }: { object: Pick<ObjectFragment, 'cluster' | 'namespace' | 'kind' | 'name'> }) {
  const { cluster, namespace, kind, name } = object;
  return <a href={hrefOf({ cluster: cluster?.id, namespace, kind, name })}>{name}</a>;
}

/** With `showNamespace`, each row names its cluster and namespace. */
export function ObjectList(props: { objects: ObjectFragment[]; empty: string; showNamespace?: boolean }) {
  if (props.objects.length === 0) return <Empty>{props.empty}</Empty>;
  return (
    <ul className="rows">
      {props.objects.map((object) => {
        const state = stateOf(object);
        const where = props.showNamespace && `${object.cluster?.name}/${object.namespace}`;
        const cause = state !== 'HEALTHY' && (problemsOf(object)[0]?.message ?? object.health?.message);
        return (
          <li key={object.id} data-tone={state && toneOf(state)}>
            <ObjectLink object={object} />
            <small>{[object.kind, summaryOf(object), where].filter(Boolean).join(' · ')}</small>
            <Badge state={state} />
            {cause && <p>{cause}</p>}
          </li>
        );
      })}
    </ul>
  );
}

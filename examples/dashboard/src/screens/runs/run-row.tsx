import type { ReactNode } from 'react';
import { Badge, toneOf } from '../../components/badge.tsx';
import { Time } from '../../components/format.tsx';
import type { RunFragment } from '../../operations.ts';
import { hrefOf, useRoute } from '../../route.ts';

export const isDryRun = (run: RunFragment) => 'dryRun' in run && run.dryRun;

/** What kind of run it is, where, by whom and when. */
export function RunSummary({ run }: { run: RunFragment }) {
  const kind = 'rollbackTo' in run && run.rollbackTo ? 'Rollback' : run.__typename.replace(/Run$/, '');
  return (
    <small>
      {[kind, 'cluster' in run && run.cluster?.name, 'namespace' in run && run.namespace, run.actor.name]
        .filter(Boolean)
        .join(' · ')}{' '}
      · <Time at={run.createdAt} />
    </small>
  );
}

/** A dry run that succeeded has changed nothing, so it is not green. */
export function RunStatus({ run }: { run: RunFragment }) {
  if (!isDryRun(run)) return <Badge state={run.status} />;
  return (
    <>
      <Badge state="DRY_RUN" />
      {run.status !== 'SUCCEEDED' && <Badge state={run.status} />}
    </>
  );
}

export function RunRow({ run, children }: { run: RunFragment; children?: ReactNode }) {
  const { cluster, namespace } = useRoute();
  return (
    <li data-tone={toneOf(run.status)}>
      <a href={hrefOf({ page: 'runs', cluster, namespace, run: run.id })}>{run.name}</a>
      <RunSummary run={run} />
      {children}
      <RunStatus run={run} />
      {'message' in run && run.message && <p>{run.message}</p>}
    </li>
  );
}

import { Failure } from '../../lib/errors.ts';
import { authoritiesOf, type Caller, hasRole, seesCluster, seesNamespace } from '../access/caller.ts';
import { grantsChanged, type Session } from '../access/session.ts';
import type { Cluster, ClusterClient } from '../clusters/cluster.ts';
import { abortWhenForbidden } from '../clusters/reviewed-stream.ts';
import { type ExecTarget, requireExec } from '../workloads/exec.ts';

/**
 * The client for a terminal, if the session may have one now. `terminal` is aborted with the reason as soon as it may
 * not: its token has ended, or a grant or the cluster's RBAC has changed. Other changes of grants leave it alone.
 */
export async function clientWhileAllowed(
  session: Session,
  cluster: Cluster,
  target: ExecTarget,
  terminal: AbortController,
): Promise<ClusterClient> {
  terminal.signal.throwIfAborted();
  const client = developerClient(session.caller, cluster, target);
  const ignoreEnd = session.onEnd(() => terminal.abort(session.failure));
  const ignoreChange = session.onChange(() => {
    try {
      // A terminal that was opened with the gateway's own rights cannot begin to impersonate.
      if (developerClient(session.caller, cluster, target).rbac && !client.rbac) throw grantsChanged();
    } catch (error) {
      terminal.abort(error);
    }
  });
  const ignoreBoth = () => {
    ignoreEnd();
    ignoreChange();
  };
  if (terminal.signal.aborted) ignoreBoth();
  else terminal.signal.addEventListener('abort', ignoreBoth);
  await abortWhenForbidden(client, (current) => requireExec(current, target), terminal);
  return client;
}

/** As for a mutation, one grant must have both the role and the scope. */
function developerClient(caller: Caller, cluster: Cluster, { namespace }: ExecTarget): ClusterClient {
  const grant = authoritiesOf(caller).find(
    (each) => hasRole(each, 'DEVELOPER') && seesCluster(each, cluster.record) && seesNamespace(each, namespace),
  );
  if (!grant)
    throw new Failure('FORBIDDEN', `a terminal takes the DEVELOPER role in "${namespace}", which you have lost`);
  return cluster.for({ ...caller, ...grant, grants: undefined });
}

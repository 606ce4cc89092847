import { useMutation } from 'urql';
import { Failure } from '../../components/notice.tsx';
import { useLiveQuery } from '../../gateway/use-live-query.ts';
import { ApproveDocument, CancelDocument, MayDecideDocument, type RunDetailQuery } from '../../operations.ts';

/** Approves or cancels a run. `can` needs the run's cluster and namespace, so it cannot be asked in the run's query. */
export function Decision({ run }: { run: NonNullable<RunDetailQuery['run']> }) {
  const { data } = useLiveQuery(MayDecideDocument, {
    cluster: 'cluster' in run ? run.cluster?.id : null,
    namespace: 'namespace' in run ? run.namespace : null,
  });
  const [approval, approve] = useMutation(ApproveDocument);
  const [cancellation, cancel] = useMutation(CancelDocument);
  const isWaiting = run.status === 'AWAITING_APPROVAL';
  // With the digest, the gateway approves only the plan that is on the screen.
  const planDigest = 'planDigest' in run ? run.planDigest : 'plan' in run ? run.plan?.digest : null;
  return (
    <div className="actions">
      {isWaiting && data?.viewer.mayApprove && (
        <button type="button" className="primary" onClick={() => approve({ input: { run: run.id, planDigest } })}>
          Approve
        </button>
      )}
      {data?.viewer.mayCancel && (
        <button type="button" onClick={() => cancel({ run: run.id })}>
          {isWaiting ? 'Reject' : 'Cancel'}
        </button>
      )}
      <Failure error={approval.error} />
      <Failure error={cancellation.error} />
    </div>
  );
}

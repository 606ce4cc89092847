import { useMutation } from 'urql';
import { Failure } from '../../components/notice.tsx';
import { type DetailFragment, RestartDocument, ScaleDocument, type WorkloadQuery } from '../../operations.ts';

const SCALABLE = ['Deployment', 'StatefulSet', 'ReplicaSet'];
const RESTARTABLE = ['Deployment', 'StatefulSet', 'DaemonSet'];

interface Props {
  cluster: string;
  object: DetailFragment;
  viewer: WorkloadQuery['viewer'];
}

/** The mutations' answers are not used, since the live query shows what they did. */
export function Actions({ cluster, object, viewer }: Props) {
  const [scaling, scale] = useMutation(ScaleDocument);
  const [restarting, restart] = useMutation(RestartDocument);
  const { kind, name, namespace } = object;
  if (!namespace || !('desiredReplicas' in object)) return null;
  const target = { cluster, namespace, kind, name };
  return (
    <div className="actions">
      {viewer.mayScale && SCALABLE.includes(kind) && (
        <form action={(form) => void scale({ input: { ...target, replicas: Number(form.get('replicas')) } })}>
          <input
            key={object.desiredReplicas}
            name="replicas"
            type="number"
            aria-label="Replicas"
            min={0}
            defaultValue={object.desiredReplicas ?? 0}
            required
          />
          <button type="submit">Scale</button>
        </form>
      )}
      {viewer.mayRestart && RESTARTABLE.includes(kind) && (
        <button type="button" onClick={() => confirm(`Replace all pods of ${name}?`) && restart({ input: target })}>
          Restart
        </button>
      )}
      <Failure error={scaling.error} />
      <Failure error={restarting.error} />
    </div>
  );
}

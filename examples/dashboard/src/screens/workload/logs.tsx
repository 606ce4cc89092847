import { append, type Line, Log } from '../../components/log.tsx';
import { Select } from '../../components/select.tsx';
import { useStream } from '../../gateway/use-stream.ts';
import { LogsDocument, type LogsSubscription, type PodDetailFragment } from '../../operations.ts';
import { navigate, useRoute } from '../../route.ts';
import { containersOf } from './pods.ts';

interface Props {
  cluster: string;
  namespace: string;
  kind: string;
  name: string;
  pods: PodDetailFragment[];
}

/** All containers are shown at first, since the one that crashes may be an init container or a sidecar. */
export function Logs({ cluster, namespace, kind, name, pods }: Props) {
  const route = useRoute();
  const { container } = route;
  const target = kind === 'Pod' ? { pod: name } : { workload: `${kind}/${name}` };
  const variables = { cluster, namespace, ...target, ...(container ? { container } : { allContainers: true }) };

  /** The part of a pod's name that differs from its workload's is enough to tell it by. */
  const sourceOf = (line: { pod: string | null; container: string | null }) =>
    [kind !== 'Pod' && line.pod?.replace(`${name}-`, ''), line.container].filter(Boolean).join('/');
  const appendBatch = (held: Line[], { lines, notices }: LogsSubscription['batch']) =>
    append(held, [
      ...lines.map((line) => ({ time: line.time, source: sourceOf(line), text: line.text })),
      ...notices.map((notice) => ({ source: sourceOf(notice), text: notice.message })),
    ]);

  const stream = useStream(LogsDocument, variables, [], appendBatch);
  const names = new Set(pods.flatMap(containersOf).map((each) => each.name));
  return (
    <Log stream={stream}>
      <Select
        label="Container"
        value={container ?? ''}
        options={[{ value: '', label: 'All containers' }, ...[...names].map((value) => ({ value }))]}
        onChange={(chosen) => navigate({ ...route, container: chosen }, { replace: true })}
      />
    </Log>
  );
}

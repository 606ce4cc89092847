import { lazy, Suspense, useState } from 'react';
import { useMutation } from 'urql';
import { Empty, Failure } from '../../components/notice.tsx';
import { Select } from '../../components/select.tsx';
import { OpenTerminalDocument, type PodDetailFragment } from '../../operations.ts';
import { containersOf } from './pods.ts';

// xterm.js is as large as the rest of the page, so it is loaded when a terminal is first opened.
const Xterm = lazy(async () => ({ default: (await import('./xterm.tsx')).Xterm }));

export function Terminal({
  cluster,
  namespace,
  pods,
}: {
  cluster: string;
  namespace: string;
  pods: PodDetailFragment[];
}) {
  const [{ data, error }, open] = useMutation(OpenTerminalDocument);
  const [chosen, choose] = useState<string>();
  const targets = pods.flatMap((pod) =>
    containersOf(pod)
      .filter(({ state }) => state === 'RUNNING')
      .map(({ name }) => ({ value: `${pod.name}/${name}`, pod: pod.name, container: name })),
  );
  const target = targets.find(({ value }) => value === chosen) ?? targets[0];
  const path = data?.terminalOpen?.path;
  return (
    <>
      {target && (
        <div className="toolbar">
          <Select label="Pod and container" value={target.value} options={targets} onChange={choose} />
          <button
            type="button"
            className="primary"
            onClick={() => open({ input: { cluster, namespace, pod: target.pod, container: target.container } })}
          >
            Open a shell
          </button>
          {path && <small>Shift+Tab leaves the terminal.</small>}
        </div>
      )}
      <Failure error={error} />
      <Suspense>
        {path ? (
          <Xterm key={path} path={path} />
        ) : (
          <Empty>{target ? 'No shell is open.' : 'No container is running.'}</Empty>
        )}
      </Suspense>
    </>
  );
}

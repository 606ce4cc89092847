import { type ReactNode, useState } from 'react';
import { readLink, writeLink } from './link.ts';
import { ClustersDocument, NamespacesDocument } from './operations.ts';
import { Runs } from './runs.tsx';
import { useLiveQuery } from './use-live-query.ts';
import { Workloads } from './workloads.tsx';

export function Dashboard({ onSignOut }: { onSignOut(): void }) {
  const { data, error } = useLiveQuery(ClustersDocument, {});
  const [cluster, clusterPicker] = usePicker('cluster', data?.clusters.nodes ?? []);
  const header = (namespacePicker?: ReactNode) => (
    <header className="top">
      <h1>Fairlead</h1>
      {clusterPicker}
      {namespacePicker}
      <span className="muted viewer">{data?.viewer.name}</span>
      <button type="button" onClick={onSignOut}>
        Sign out
      </button>
    </header>
  );
  if (cluster) return <Cluster key={cluster} cluster={cluster} header={header} />;
  return (
    <>
      {header()}
      <p className="empty">{data ? 'There is no cluster yet. Add one with clusterRegister.' : (error ?? 'Loading…')}</p>
    </>
  );
}

function Cluster({ cluster, header }: { cluster: string; header(namespacePicker: ReactNode): ReactNode }) {
  const { data, error } = useLiveQuery(NamespacesDocument, { cluster });
  const namespaces = data?.cluster?.namespaces?.nodes.map(({ name }) => ({ id: name, name }));
  const [namespace, picker] = usePicker('namespace', namespaces ?? []);
  return (
    <>
      {header(picker)}
      <main>
        {namespace ? (
          <Workloads key={namespace} cluster={cluster} namespace={namespace} />
        ) : (
          <p className="card empty whole">{error ?? (data ? 'This key sees no namespace.' : 'Loading…')}</p>
        )}
        <Runs cluster={cluster} />
      </main>
    </>
  );
}

/** A choice that the link remembers. It is the first option until there is another. */
function usePicker(label: string, options: { id: string; name: string }[]) {
  const [wanted, setWanted] = useState(() => readLink(label));
  const chosen = (options.find(({ id, name }) => id === wanted || name === wanted) ?? options[0])?.id;
  if (chosen && !wanted) setWanted(chosen);
  const choose = (id: string) => {
    writeLink(label, id);
    setWanted(id);
  };
  const picker = chosen && (
    <select aria-label={label} title={label} value={chosen} onChange={({ target }) => choose(target.value)}>
      {options.map(({ id, name }) => (
        <option key={id} value={id}>
          {name}
        </option>
      ))}
    </select>
  );
  return [chosen, picker] as const;
}

import type { DetailFragment, WorkloadQuery } from '../../operations.ts';
import { hrefOf, useRoute } from '../../route.ts';
import { Editor } from './editor.tsx';
import { Logs } from './logs.tsx';
import { podsOf } from './pods.ts';
import { Terminal } from './terminal.tsx';

interface Props {
  cluster: string;
  object: DetailFragment;
  viewer: WorkloadQuery['viewer'];
}

/** Logs, a terminal and the YAML, as tabs. A tab that is left is only hidden, so a shell or a draft stays. */
export function Tools({ cluster, object, viewer }: Props) {
  const route = useRoute();
  const { kind, name, namespace, yaml } = object;
  const pods = podsOf(object);
  const tabs = [
    pods && namespace && { id: 'logs', title: 'Logs', panel: <Logs {...{ cluster, namespace, kind, name, pods }} /> },
    pods &&
      namespace &&
      viewer.mayOpenTerminal && {
        id: 'terminal',
        title: 'Terminal',
        panel: <Terminal {...{ cluster, namespace, pods }} />,
      },
    {
      id: 'yaml',
      title: 'YAML',
      panel: <Editor cluster={cluster} yaml={yaml ?? ''} mayEdit={Boolean(viewer.mayEdit)} />,
    },
  ].flatMap((tab) => tab || []);
  const shown = tabs.find(({ id }) => id === route.tab) ?? tabs[0];
  return (
    <div className="card tools">
      <nav className="tabs" aria-label="Tools">
        {tabs.map((tab) => (
          <a key={tab.id} href={hrefOf({ ...route, tab: tab.id })} aria-current={tab === shown && 'page'}>
            {tab.title}
          </a>
        ))}
      </nav>
      {tabs.map((tab) => (
        <section key={tab.id} aria-label={tab.title} hidden={tab !== shown}>
          {tab.panel}
        </section>
      ))}
    </div>
  );
}
